"""Compiled loops of the search for a rule list."""
