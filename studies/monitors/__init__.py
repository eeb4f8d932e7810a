"""Live assessment of time-stamped snapshots."""
