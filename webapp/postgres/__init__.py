"""Django's PostgreSQL backend, with JSON kept exactly as it was written."""
