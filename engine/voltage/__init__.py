"""Voltage stability margins, and the samples and attributes that rules are learned from."""
