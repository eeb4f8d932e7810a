"""Locating a fault from what the substation's relay and the feeder's sensors recorded."""
