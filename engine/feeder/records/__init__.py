"""Relay records: from COMTRADE files to the phasors before and during a fault."""
