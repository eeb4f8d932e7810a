"""Fault events on feeders."""
