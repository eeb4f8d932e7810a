"""Replays: a table of past snapshots, assessed apart from a monitor's live data."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404

from engine.errors import InputError, name_some
from engine.measurements.readings import Snapshot
from engine.tables.snapshots import SnapshotTable
from studies.assessment import services as assessment
from studies.jobs.answers import body_of
from studies.jobs.errands import errand
from studies.monitors.assessing import assess_series, tags_for, why_idle
from studies.monitors.feeds import Stamped
from studies.monitors.models import Monitor, Replay, ReplayStep
from studies.monitors.times import read_times
from studies.teams import audit_log
from studies.teams.models import Role, User
from studies.teams.scope import require_role

MAX_REPLAYED = 20_000
REPLAYS_KEPT = 5


def replay_series(*, user: User, monitor: Monitor, upload: UploadedFile[bytes]) -> Replay:
    """Assess a table of past snapshots with the monitor's tags and the version now in force."""
    require_role(user, monitor.team, Role.PLANNER)
    if monitor.version is None:
        raise InputError(why_idle(monitor))
    tags = tags_for(monitor, monitor.version.model)
    names = [*(tag["tag"] for tag in tags), *assessment.known_measurements(monitor.version.model)]
    statuses = {tag["tag"] for tag in tags if tag["measurement"].endswith(".status")}
    nominal = assessment.nominal_measurements(monitor.version.model)
    words = {name for name in names if name in nominal} | {tag["tag"] for tag in tags if tag["measurement"] in nominal}
    table = assessment.read_upload(upload, names, statuses, words)
    times, values = read_series(upload.name or "The file", table)
    steps = assess_series(monitor, list(map(Stamped, times, values)))
    for step, origin in zip(steps, table.origins, strict=True):
        step["result"] |= origin
    with transaction.atomic():
        monitor.lock()
        replay = monitor.replays.create(
            team=monitor.team,
            created_by=user,
            name=(upload.name or "Replay")[:200],
            version=monitor.version.model.name,
            rows=len(steps),
            warnings=table.warnings,
        )
        ReplayStep.objects.bulk_create(ReplayStep(replay=replay, **fields) for fields in steps)
        for old in monitor.replays.all()[REPLAYS_KEPT:]:
            old.delete()
        audit_log.record(monitor.team, user, "replayed", replay, f"on the monitor {monitor}")
    return replay


@errand("Replaying the series")
def replay_upload(user: User, monitor: Monitor, uploads: Sequence[UploadedFile[bytes]]) -> HttpResponse:
    """Its answer is the replay's id."""
    return HttpResponse(str(replay_series(user=user, monitor=monitor, upload=uploads[0]).pk))


def replay_in(made: HttpResponseBase) -> Replay:
    return get_object_or_404(Replay, pk=int(body_of(made)))


def read_series(name: str, table: SnapshotTable) -> tuple[list[datetime], Sequence[Snapshot]]:
    """The times, and the snapshots with their quality flags."""
    if table.times is None:
        raise InputError(f"{name} needs a column called time.")
    if len(table.times) > MAX_REPLAYED:
        raise InputError(f"{name} is over the limit of {MAX_REPLAYED:,} rows for a replay.")
    times = read_times(table.times, table.zones, table.row_numbers)
    time, count = Counter(times).most_common(1)[0]
    if count > 1:
        rows = name_some(str(row) for row, each in zip(table.row_numbers, times, strict=True) if each == time)
        written = table.times[times.index(time)]
        raise InputError(f"{count} rows have the time {written}: rows {rows}. Add seconds, or a UTC offset.")
    snapshots: list[dict[str, Any]] = list(table.snapshots)
    read, unused = ({heading.casefold() for heading in headings} for headings in (snapshots[0], table.others))
    for heading, tag in table.flags.items():
        if tag in read:
            for snapshot, flag in zip(snapshots, table.others[heading], strict=True):
                snapshot[heading] = flag
        elif not tag or tag not in unused:
            raise InputError(
                f"Name the column “{heading[:100]}” after its tag, as in “{next(iter(snapshots[0]))} quality”."
            )
    return times, snapshots
