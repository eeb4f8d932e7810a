"""Remakes the pictures of the manual, by doing each guide's job in Chromium: `python -m pictures [AREA ...]`."""
