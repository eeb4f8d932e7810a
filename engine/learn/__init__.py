"""Attribute selection, learners, rules and validation. Nothing here knows about grids."""
