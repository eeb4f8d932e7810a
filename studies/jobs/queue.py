"""Every change of a job's state. Each is one transaction, and a repeat of it changes nothing."""

import logging
from datetime import timedelta
from typing import Any

from celery import current_app
from django.conf import settings
from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone
from kombu.exceptions import OperationalError

from studies.core import files, quotas
from studies.jobs import shares
from studies.jobs.pipeline import ON_SUCCESS, PIPELINES, Stage, Step
from studies.models import Chunk, Job, LogEntry, Status, Worker
from studies.models.jobs import ACTIVE
from studies.teams.models import Team

MAX_LOSSES = 3
WORK_TASK = "gridlore.work"
WORKER_DIED = "its worker stopped unexpectedly"
# What every commit changes. The facts can be long, and most chunks add none.
_COUNTERS = ("cpu_seconds", "stored_bytes", "due_at", "progress", "chunks_done")

logger = logging.getLogger(__name__)


def _lease() -> timedelta:
    return timedelta(seconds=settings.LEASE_SECONDS)


def live_workers() -> QuerySet[Worker]:
    return Worker.objects.filter(seen_at__gt=timezone.now() - _lease())


def ready_workers() -> QuerySet[Worker]:
    return live_workers().filter(state=Worker.Mode.READY)


def wake(workers: int = 1) -> None:
    try:
        for _ in range(workers):
            current_app.send_task(WORK_TASK, ignore_result=True)
    except OperationalError:
        logger.warning("The broker cannot be reached. The sweeper will wake a worker later.")


def wake_idle(most: int) -> None:
    busy = Chunk.objects.filter(state=Chunk.Status.RUNNING).values("worker")
    wake(min(most, ready_workers().exclude(name__in=busy).count()))


def enqueue(team: Team, pipeline: str, **fields: Any) -> Job:
    """Whatever the team's limits. Call this in a transaction."""
    first = PIPELINES[pipeline][0]
    job = Job.objects.create(team=team, pipeline=pipeline, **{"activity": first.activity} | fields)
    Chunk.objects.create(job=job, stage=first.name, index=0)
    transaction.on_commit(wake, robust=True)
    return job


def submit(team: Team, pipeline: str, after: Job | None = None) -> Job:
    """Call this in the transaction that creates the job's owner. Raises InputError if the team is at a limit."""
    quotas.check_queue(team)
    quotas.check_room(team)
    job = enqueue(team, pipeline, after=after)

    def count_uploads() -> None:
        if size := sum(map(files.size, files.uploads_of(job))):
            Job.objects.filter(pk=job.pk).update(stored_bytes=F("stored_bytes") + size)

    transaction.on_commit(count_uploads, robust=True)
    return job


def claim(worker: str, among: shares.Jobs = shares.jobs_with_work) -> Step | None:
    """Take the next chunk of those jobs, if any is waiting."""
    while job_id := shares.next_job(among()):
        with transaction.atomic():
            job = Job.objects.select_for_update().filter(pk=job_id, status__in=ACTIVE).first()
            if job is None or not (chunk := job.chunks.filter(state=Chunk.Status.WAITING).order_by("index").first()):
                continue
            now = timezone.now()
            chunk.state = Chunk.Status.RUNNING
            chunk.attempt = chunk.attempt + 1
            chunk.worker = worker
            chunk.started_at = now
            chunk.lease_until = now + _lease()
            chunk.save(update_fields=["state", "attempt", "worker", "started_at", "lease_until"])
            job.status = Status.RUNNING
            job.due_at = max(job.due_at or now, now)
            job.started_at = job.started_at or now
            job.save(update_fields=["status", "due_at", "started_at"])
            return Step(job, chunk)
    return None


def _held(chunk: Chunk) -> QuerySet[Chunk]:
    return Chunk.objects.filter(pk=chunk.pk, attempt=chunk.attempt, state=Chunk.Status.RUNNING)


def is_wanted(chunk: Chunk) -> bool:
    return _held(chunk).filter(job__status=Status.RUNNING).exists()


def renew(chunk: Chunk) -> None:
    _held(chunk).update(lease_until=timezone.now() + _lease())


def vouch_for(worker: str) -> None:
    """Renew the lease of a worker that is known to live, if it is late in doing so itself."""
    now = timezone.now()
    late = Worker.objects.filter(name=worker, seen_at__lt=now - _lease() / 3)
    if late.exists():
        late.update(seen_at=now)
        Chunk.objects.filter(worker=worker, state=Chunk.Status.RUNNING).update(lease_until=now + _lease())


@transaction.atomic
def commit(step: Step, cpu_seconds: float, error: str = "", *, resumable: bool = False) -> bool:
    """Record an attempt. Returns whether its results were taken: not if it failed, or is no longer wanted."""
    job = Job.objects.select_for_update().filter(pk=step.job.pk).first()
    if job is None:
        return False
    taken = job.is_active and not error
    outcome = {"state": Chunk.Status.DONE, "output": step.chunk.output} if taken else {"state": Chunk.Status.WAITING}
    if not _held(step.chunk).update(**outcome):
        return False
    now = timezone.now()
    job.cpu_seconds += cpu_seconds
    job.due_at = now + (now - (step.chunk.started_at or now))
    if taken:
        for write in step.writes:
            write()
        LogEntry.objects.bulk_create(LogEntry(job=job, message=message) for message in step.messages)
        job.facts |= step.facts
        job.tables |= step.tables
        job.stored_bytes += step.stored_bytes
        _advance(job, step.chunk.stage)
    elif job.is_active:
        _end(job, Status.FAILED, error, resumable=resumable)
    elif not job.resumable:
        job.chunks.filter(pk=step.chunk.pk).delete()
    within_stage = taken and job.is_active and job.chunks_done and not (step.facts or step.tables)
    job.save(update_fields=_COUNTERS if within_stage else None)
    return taken


def _advance(job: Job, stage_name: str) -> None:
    stages = PIPELINES[job.pipeline]
    position = [stage.name for stage in stages].index(stage_name)
    job.chunks_done += 1
    done = (
        sum(stage.weight for stage in stages[:position]) + stages[position].weight * job.chunks_done / job.chunk_count
    )
    job.progress = done / sum(stage.weight for stage in stages)
    if job.chunks_done < job.chunk_count:
        return
    if following := next((stage for stage in stages[position + 1 :] if stage.count(job.facts)), None):
        _begin(job, following)
    else:
        job.progress = 1
        _end(job, Status.SUCCEEDED)
        transaction.on_commit(lambda: [hook(job) for hook in ON_SUCCESS], robust=True)


def _begin(job: Job, stage: Stage) -> None:
    job.activity = stage.activity
    job.chunk_count = stage.count(job.facts)
    job.chunks_done = 0
    Chunk.objects.bulk_create(Chunk(job=job, stage=stage.name, index=index) for index in range(job.chunk_count))
    if job.chunk_count > 1:  # Else the committing worker goes on by itself.
        transaction.on_commit(lambda: wake_idle(job.chunk_count), robust=True)


def _end(job: Job, status: Status, error: str = "", *, resumable: bool = False) -> None:
    job.status = status
    job.error = error
    job.finished_at = timezone.now()
    job.resumable = resumable
    job.activity = ""
    LogEntry.objects.create(job=job, message=f"{status.label}. {error}".strip())
    if not resumable:
        _drop_chunks(job)


def _drop_chunks(job: Job) -> None:
    # Running chunks stay, so that the supervisor can see a worker that fails to let go.
    job.chunks.exclude(state=Chunk.Status.RUNNING).delete()
    transaction.on_commit(lambda: files.delete_folder(files.scratch_folder(job)), robust=True)


@transaction.atomic
def end(job_id: int, status: Status, error: str = "", *, resumable: bool = False) -> None:
    """Cancel or fail a job from outside. One that has already ended stays as it is."""
    if job := Job.objects.select_for_update().filter(pk=job_id, status__in=ACTIVE).first():
        _end(job, status, error, resumable=resumable)
        job.save()


@transaction.atomic
def resume(job_id: int) -> bool:
    """Queue a failed job again, with the chunks that it has finished. Returns whether it could be."""
    job = Job.objects.select_for_update().filter(pk=job_id, resumable=True).first()
    if job is None:
        return False
    quotas.check_queue(job.team)
    unfinished = job.chunks.exclude(state=Chunk.Status.DONE)
    now = timezone.now()
    unfinished.update(state=Chunk.Status.WAITING, losses=0)
    stage_name = unfinished.values_list("stage", flat=True)[0]
    job.activity = next(stage.activity for stage in PIPELINES[job.pipeline] if stage.name == stage_name)
    job.started_at = now - timedelta(seconds=job.seconds or 0)  # The pause is no part of the time that it takes.
    job.status = Status.QUEUED
    job.error = ""
    job.finished_at = None
    job.resumable = False
    job.queued_at = now
    job.save()
    LogEntry.objects.create(job=job, message=f"Resumed at {job.progress:.0%}.")
    transaction.on_commit(lambda: wake_idle(job.chunk_count), robust=True)
    return True


@transaction.atomic
def give_up(job_id: int) -> None:
    """Drop what a failed job has kept in order to be resumed."""
    if job := Job.objects.select_for_update().filter(pk=job_id, resumable=True).first():
        job.resumable = False
        job.save(update_fields=["resumable"])
        _drop_chunks(job)


def release(chunks: QuerySet[Chunk], cause: str = "") -> None:
    """Hand back running chunks. With a cause it counts as a loss, and a chunk that keeps being lost fails its job."""
    for chunk in chunks.filter(state=Chunk.Status.RUNNING):
        with transaction.atomic():
            job = Job.objects.select_for_update().filter(pk=chunk.job_id).first()
            losses = chunk.losses + bool(cause)
            if job is None or not (job.is_active or job.resumable):
                _held(chunk).delete()
            elif _held(chunk).update(state=Chunk.Status.WAITING, losses=losses) and cause and job.is_active:
                if losses < MAX_LOSSES:
                    LogEntry.objects.create(job=job, message=f"A part of the work will be done again, since {cause}.")
                else:
                    error = f"{job.activity} was tried {MAX_LOSSES} times. The last time, {cause}."
                    end(job.pk, Status.FAILED, error, resumable=True)


def sweep() -> None:
    """Recover from lost workers and lost messages."""
    release(Chunk.objects.filter(lease_until__lt=timezone.now()), WORKER_DIED)
    waiting = Chunk.objects.filter(state=Chunk.Status.WAITING, job__in=shares.jobs_with_work())
    if count := waiting.count():
        wake_idle(count)
