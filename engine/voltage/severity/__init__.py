"""Contingency severity: the margin left after an outage, estimated from the state before it (Wehenkel)."""
