"""Compiled loops that fit the checks. Applying a check needs none of them."""
