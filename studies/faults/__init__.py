"""Fault events: what a relay recorded, where the locator put the fault, and where the crew found it."""
