"""Reads OpenDSS scripts without trusting them."""
