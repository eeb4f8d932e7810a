"""Whose turn it is. Teams share the workers equally, and a team's jobs share its part."""

from collections.abc import Callable
from datetime import datetime, timedelta

from django.db.models import Count, Exists, F, Max, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from studies.models import Chunk, Job
from studies.models.jobs import ACTIVE, ERRANDS

Jobs = Callable[[], QuerySet[Job]]

_REMEMBERED = timedelta(hours=1)
_PATIENCE = timedelta(seconds=1.5)


def jobs_with_work() -> QuerySet[Job]:
    waiting = Chunk.objects.filter(job=OuterRef("pk"), state=Chunk.Status.WAITING)
    return Job.objects.filter(Exists(waiting), status__in=ACTIVE).exclude(after__status__in=ACTIVE)


def unserved_jobs() -> QuerySet[Job]:
    """Those of teams that have nothing running."""
    served = Chunk.objects.filter(state=Chunk.Status.RUNNING).values("job__team")
    return jobs_with_work().exclude(team__in=served).exclude(pipeline__in=ERRANDS)


def waiting_errands() -> QuerySet[Job]:
    return jobs_with_work().filter(pipeline__in=ERRANDS)


def is_any_kept_waiting(jobs: QuerySet[Job]) -> bool:
    return jobs.alias(since=Coalesce("due_at", "queued_at")).filter(since__lt=timezone.now() - _PATIENCE).exists()


def next_job(jobs: QuerySet[Job]) -> int | None:
    """Of the teams with the fewest chunks running, the one that is due first; then its errand, or its job that is."""
    first_of: dict[int, int] = {}
    in_turn = jobs.alias(is_errand=Q(pipeline__in=ERRANDS)).order_by(
        "-is_errand", F("due_at").asc(nulls_first=True), "pk"
    )
    for job, team in in_turn.values_list("pk", "team"):
        first_of.setdefault(team, job)
    if len(first_of) < 2:
        return next(iter(first_of.values()), None)
    long_ago = timezone.now() - _REMEMBERED
    running = dict(Chunk.objects.filter(state=Chunk.Status.RUNNING).values_list("job__team").annotate(Count("pk")))
    due: dict[int, datetime] = dict(Job.objects.filter(due_at__gt=long_ago).values_list("team").annotate(Max("due_at")))
    return first_of[min(first_of, key=lambda team: (running.get(team, 0), due.get(team, long_ago)))]
