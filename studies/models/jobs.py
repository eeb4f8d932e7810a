"""Background work, as rows."""

import uuid
from typing import ClassVar

from django.db import models
from django.utils import timezone

from studies.models.storage import StoresFiles
from studies.teams.models import Team


class Status(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


ACTIVE = (Status.QUEUED, Status.RUNNING)
# The pipelines of the jobs that someone is waiting for.
BRIEF_ERRAND = "errand"
KEPT_ERRAND = "kept_errand"
ERRANDS = (BRIEF_ERRAND, KEPT_ERRAND)


class Job(StoresFiles):
    """One run of a pipeline: ordered stages, each split into chunks."""

    team = models.ForeignKey(Team, models.PROTECT, related_name="+")
    pipeline = models.CharField(max_length=50)
    after = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")
    """A job that must end before this one starts. An errand is also deleted with it."""
    key = models.UUIDField(default=uuid.uuid4, unique=True)
    """Names the job's folders in the file store."""
    status = models.CharField(max_length=10, choices=Status, default=Status.QUEUED, db_index=True)
    activity = models.CharField(max_length=100, blank=True)
    progress = models.FloatField(default=0)
    error = models.TextField(blank=True)
    cpu_seconds = models.FloatField(default=0)
    chunk_count = models.PositiveIntegerField(default=1)
    chunks_done = models.PositiveIntegerField(default=0)
    """Both are of the current stage."""
    facts = models.JSONField(default=dict)
    """Small results that stages leave for later stages and for the pages."""
    tables = models.JSONField(default=dict)
    """From each result table's name to its Parquet file."""
    resumable = models.BooleanField(default=False)
    """It failed through no fault of its input, and still has its chunks."""
    queued_at = models.DateTimeField(default=timezone.now)
    due_at = models.DateTimeField(null=True, db_index=True)
    """Its place in the queue. After a chunk, it lets others go first for as long as that chunk took."""
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"{self.pipeline} job {self.pk}"

    @property
    def is_active(self) -> bool:
        return self.status in ACTIVE

    @property
    def seconds(self) -> float | None:
        return ((self.finished_at or timezone.now()) - self.started_at).total_seconds() if self.started_at else None

    @property
    def seconds_left(self) -> float | None:
        if self.status != Status.RUNNING or self.progress < 0.03 or not self.seconds:
            return None
        return self.seconds * (1 - self.progress) / self.progress


class Chunk(models.Model):
    """A few seconds of a stage. A worker holds it under a lease, and commits only if its attempt is still the last."""

    class Status(models.TextChoices):
        WAITING = "waiting"
        RUNNING = "running"
        DONE = "done"

    job = models.ForeignKey(Job, models.CASCADE, related_name="chunks")
    stage = models.CharField(max_length=50)
    index = models.PositiveIntegerField()
    state = models.CharField(max_length=10, choices=Status, default=Status.WAITING)
    attempt = models.PositiveIntegerField(default=0)
    losses = models.PositiveIntegerField(default=0)
    """How many attempts were lost with their worker or its database."""
    worker = models.CharField(max_length=200, blank=True)
    started_at = models.DateTimeField(null=True)
    lease_until = models.DateTimeField(null=True)
    output = models.CharField(max_length=300, blank=True)

    class Meta:
        constraints: ClassVar = [models.UniqueConstraint(fields=["job", "stage", "index"], name="one_chunk_per_index")]
        indexes: ClassVar = [models.Index(fields=["state", "job", "index"])]

    def __str__(self) -> str:
        return f"{self.stage} {self.index} of job {self.job_id}"


class LogEntry(models.Model):
    job = models.ForeignKey(Job, models.CASCADE, related_name="log")
    time = models.DateTimeField(auto_now_add=True)
    message = models.TextField()

    class Meta:
        ordering = ("id",)

    def __str__(self) -> str:
        return self.message


class Worker(models.Model):
    """A worker process, which reports every few seconds."""

    class Mode(models.TextChoices):
        COMPILING = "compiling"
        READY = "ready"
        RELIEF = "relief"

    name = models.CharField(max_length=200, unique=True)
    state = models.CharField(max_length=10, choices=Mode, default=Mode.READY)
    memory_bytes = models.BigIntegerField(default=0)
    started_at = models.DateTimeField(default=timezone.now)
    seen_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.name
