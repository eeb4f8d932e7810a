"""Gridlore's numerical library. It needs neither Django nor Celery, so it also serves in a notebook."""
