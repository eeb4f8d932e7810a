"""What the server records about its own running."""

from datetime import timedelta

from django.db import models
from django.utils import timezone

_LONGEST_BACKUP = timedelta(hours=24)


class Backup(models.Model):
    """While one runs, no stored file is deleted."""

    started_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"backup of {self.started_at:%F %R}"

    @classmethod
    def running(cls) -> models.QuerySet["Backup"]:
        return cls.objects.filter(finished_at=None, started_at__gt=timezone.now() - _LONGEST_BACKUP)


class KeptAnswer(models.Model):
    """The answer to a POST that carried an idempotency key."""

    key = models.CharField(max_length=64, primary_key=True)
    """A hash of the caller's credential and key."""
    fingerprint = models.CharField(max_length=64)
    """A hash of the request's address and body."""
    status = models.PositiveSmallIntegerField(default=0)
    body = models.TextField()
    """Encrypted under the credential and key, since it may hold a new token or an invitation."""
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    def __str__(self) -> str:
        return self.key
