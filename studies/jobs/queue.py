"""Every change of a job's state. Each is one transaction, and a repeat of it changes nothing."""

import logging
from datetime import timedelta

from celery import current_app
from django.db import transaction
from django.db.models import Count, Exists, F, OuterRef, QuerySet
from django.utils import timezone
from kombu.exceptions import OperationalError

from studies import files
from studies.jobs.pipeline import PIPELINES, Stage, Step
from studies.models import Chunk, Job, LogEntry, Status, Worker
from studies.models.jobs import ACTIVE
from studies.teams.models import Team

LEASE = timedelta(seconds=30)
MOST_LOSSES = 3
WORK_TASK = "gridlore.work"

logger = logging.getLogger(__name__)


def ready_workers() -> QuerySet[Worker]:
    return Worker.objects.filter(seen_at__gt=timezone.now() - LEASE)


def wake(workers: int = 1) -> None:
    try:
        for _ in range(workers):
            current_app.send_task(WORK_TASK)
    except OperationalError:
        logger.warning("The broker cannot be reached. The sweeper will wake a worker later.")


def submit(team: Team, pipeline: str, after: Job | None = None) -> Job:
    """Call this in the transaction that creates the job's owner."""
    first = PIPELINES[pipeline][0]
    job = Job.objects.create(team=team, pipeline=pipeline, after=after, activity=first.activity)
    Chunk.objects.create(job=job, stage=first.name, index=0)
    transaction.on_commit(wake)
    return job


def jobs_with_work() -> QuerySet[Job]:
    waiting = Chunk.objects.filter(job=OuterRef("pk"), state=Chunk.State.WAITING)
    return Job.objects.filter(Exists(waiting), status__in=ACTIVE).exclude(after__status__in=ACTIVE)


def _fairest(jobs: list[tuple[int, int]]) -> int:
    """Of (job, team) pairs, longest unserved first, the first whose team has the fewest chunks running."""
    if len({team for _, team in jobs}) == 1:
        return jobs[0][0]
    running = dict(Chunk.objects.filter(state=Chunk.State.RUNNING).values_list("job__team").annotate(Count("pk")))
    return min(jobs, key=lambda job: running.get(job[1], 0))[0]


def claim(worker: str) -> Step | None:
    """Take the next chunk, if any is waiting."""
    while jobs := list(jobs_with_work().order_by(F("served_at").asc(nulls_first=True), "pk").values_list("pk", "team")):
        with transaction.atomic():
            job = Job.objects.select_for_update().filter(pk=_fairest(jobs), status__in=ACTIVE).first()
            if job is None or not (chunk := job.chunks.filter(state=Chunk.State.WAITING).order_by("index").first()):
                continue
            now = timezone.now()
            chunk.state, chunk.attempt, chunk.worker = Chunk.State.RUNNING, chunk.attempt + 1, worker
            chunk.started_at, chunk.lease_until = now, now + LEASE
            chunk.save(update_fields=["state", "attempt", "worker", "started_at", "lease_until"])
            job.status, job.served_at, job.started_at = Status.RUNNING, now, job.started_at or now
            job.save(update_fields=["status", "served_at", "started_at"])
            return Step(job, chunk)
    return None


def _held(chunk: Chunk) -> QuerySet[Chunk]:
    return Chunk.objects.filter(pk=chunk.pk, attempt=chunk.attempt, state=Chunk.State.RUNNING)


def is_wanted(chunk: Chunk) -> bool:
    return _held(chunk).filter(job__status=Status.RUNNING).exists()


def renew(chunk: Chunk) -> None:
    _held(chunk).update(lease_until=timezone.now() + LEASE)


@transaction.atomic
def commit(step: Step, cpu_seconds: float, error: str = "") -> bool:
    """Record an attempt. Returns whether its results were taken: not if it failed, or is no longer wanted."""
    job = Job.objects.select_for_update().filter(pk=step.job.pk).first()
    if job is None or not _held(step.chunk).update(state=Chunk.State.DONE, output=step.chunk.output):
        return False
    job.cpu_seconds += cpu_seconds
    taken = job.is_active and not error
    if taken:
        for write in step.writes:
            write()
        LogEntry.objects.bulk_create(LogEntry(job=job, message=message) for message in step.messages)
        job.facts |= step.facts
        job.tables |= step.tables
        _advance(job, step.chunk.stage)
    elif job.is_active:
        _end(job, Status.FAILED, error)
    else:
        job.chunks.filter(pk=step.chunk.pk).delete()
    job.save()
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


def _begin(job: Job, stage: Stage) -> None:
    job.activity, job.chunk_count, job.chunks_done = stage.activity, stage.count(job.facts), 0
    Chunk.objects.bulk_create(Chunk(job=job, stage=stage.name, index=index) for index in range(job.chunk_count))
    if job.chunk_count > 1:  # The committing worker goes on by itself.
        transaction.on_commit(lambda: wake(min(job.chunk_count, ready_workers().count()) - 1))


def _end(job: Job, status: Status, error: str = "") -> None:
    job.status, job.error, job.activity, job.finished_at = status, error, "", timezone.now()
    LogEntry.objects.create(job=job, message=f"{status.label}. {error}".strip())
    # Running chunks stay, so that the supervisor can see a worker that fails to let go.
    job.chunks.exclude(state=Chunk.State.RUNNING).delete()
    transaction.on_commit(lambda: files.delete_folder(files.scratch_folder(job)))


@transaction.atomic
def end(job_id: int, status: Status, error: str = "") -> None:
    """Cancel or fail a job from outside. One that has already ended stays as it is."""
    if job := Job.objects.select_for_update().filter(pk=job_id, status__in=ACTIVE).first():
        _end(job, status, error)
        job.save()


def release(chunks: QuerySet[Chunk], *, lost: bool) -> None:
    """Hand back running chunks whose worker is gone. One that keeps being lost fails its job."""
    for chunk in chunks.filter(state=Chunk.State.RUNNING):
        with transaction.atomic():
            job = Job.objects.select_for_update().filter(pk=chunk.job_id, status__in=ACTIVE).first()
            if job is None:
                _held(chunk).delete()
            elif _held(chunk).update(state=Chunk.State.WAITING, losses=chunk.losses + lost) and lost:
                LogEntry.objects.create(job=job, message="A worker stopped unexpectedly. Its work will be done again.")
                if chunk.losses + 1 >= MOST_LOSSES:
                    end(
                        job.pk,
                        Status.FAILED,
                        f"{job.activity} stopped its worker {MOST_LOSSES} times, for lack of memory or time.",
                    )


def sweep() -> None:
    """Recover from lost workers and lost messages."""
    release(Chunk.objects.filter(lease_until__lt=timezone.now()), lost=True)
    if jobs_with_work().exists():
        wake(ready_workers().exclude(name__in=Chunk.objects.filter(state=Chunk.State.RUNNING).values("worker")).count())
