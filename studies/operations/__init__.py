"""Running a server: its state and metrics, backups, clean-up and idempotency keys."""
