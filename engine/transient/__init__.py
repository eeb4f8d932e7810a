"""Transient stability: dynamic data, the simulator and critical clearing times."""
