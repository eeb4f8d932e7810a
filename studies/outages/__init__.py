"""Saved contingency lists."""
