"""The job runner. The database is the truth; a Celery message only wakes a worker."""
