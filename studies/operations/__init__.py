"""Running a server: limits, backups, metrics."""
