"""Wires the apps together: settings, URLs, Celery and the `gridlore` command."""
