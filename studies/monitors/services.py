"""Making monitors, and assessing what is sent to them. Pages and the API are thin callers of these."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.db.models import QuerySet
from django.http import Http404
from django.utils import timezone

from engine.errors import InputError
from engine.grid.network import name_some
from engine.learn.readings import Snapshot
from studies import assessment
from studies.monitors.models import Monitor, Reading, Replay, ReplayStep
from studies.monitors.tags import TagMap, check_tags
from studies.monitors.times import read_time, read_times
from studies.teams import audit
from studies.teams.models import Role, Team, User
from studies.teams.scope import require_role

MOST_POSTED, MOST_REPLAYED, REPLAYS_KEPT = 10_000, 20_000, 5
# A snapshot stamped in the future would hide the real ones until then.
_CLOCK_SLACK = timedelta(seconds=30)
_FLAG_SUFFIX = re.compile(r"[ ._:(-]{0,3}quality\)?$")
_ASSESSED = ("version", "state", "headline", "class_names", "result")


def monitors_of(user: Any) -> QuerySet[Monitor]:
    """With all that their state depends on."""
    model = "registered__production__model"
    monitors = Monitor.objects.visible_to(user).select_related("team", "latest", "registered__team", model)
    return monitors.defer(*(f"{model}__{column}" for column in assessment.UNREAD))


def create_monitor(*, user: User, team: Team, **settings: Any) -> Monitor:
    return _save(user, Monitor(team=team, created_by=user), settings, "created the monitor")


def change_monitor(*, user: User, monitor: Monitor, **settings: Any) -> Monitor:
    return _save(user, monitor, settings, "changed the monitor")


@transaction.atomic
def _save(user: User, monitor: Monitor, settings: dict[str, Any], deed: str) -> Monitor:
    require_role(user, monitor.team, Role.PLANNER)
    check_tags(settings.get("tags", []))
    changed = [name for name, value in settings.items() if getattr(monitor, name) != value]
    for name in changed:
        setattr(monitor, name, settings[name])
    if "registered" in settings and monitor.followed is None:
        raise InputError(f"“{monitor.registered}” is not published, so a monitor of team {monitor.team} cannot use it.")
    if changed:
        if monitor.pk:
            _hold(monitor)
        monitor.save(update_fields=changed if monitor.pk else None)
        _apply_retention(monitor)
        audit.record(monitor.team, user, deed, monitor, ", ".join(changed).replace("registered", "model"))
    return monitor


@transaction.atomic
def delete(*, user: User, record: Monitor | Replay) -> None:
    require_role(user, record.team, Role.PLANNER)
    audit.record(record.team, user, f"deleted the {record._meta.model_name}", record)
    record.delete()


def post_snapshots(*, user: User, monitor: Monitor, snapshots: Sequence[Snapshot]) -> list[Reading]:
    """Each has a `time` and `values`. One with the time of an earlier one replaces it, so sending again is safe."""
    require_role(user, monitor.team, Role.PLANNER)
    if len(snapshots) > MOST_POSTED:
        raise InputError(f"Send a monitor at most {MOST_POSTED:,} snapshots at a time.")
    times = [_time_of(snapshot, number) for number, snapshot in enumerate(snapshots, 1)]
    assessed = _assess(monitor, times, [snapshot["values"] for snapshot in snapshots])
    readings = [Reading(monitor=monitor, **fields) for fields in assessed]
    with transaction.atomic():
        _hold(monitor)
        Reading.objects.bulk_create(
            {reading.time: reading for reading in readings}.values(),
            update_conflicts=True,
            unique_fields=["monitor", "time"],
            update_fields=[*_ASSESSED, "received_at"],
        )
        _apply_retention(monitor)
    return readings


def _time_of(snapshot: Snapshot, number: int) -> datetime:
    if snapshot.keys() != {"time", "values"} or not isinstance(snapshot["values"], dict):
        raise InputError(f'Snapshot {number} must be {{"time": ..., "values": {{tag: value, ...}}}}.')
    time = read_time(snapshot["time"])
    if time is None:
        raise InputError(f"The time of snapshot {number} is not like 2030-01-31T14:05:00Z, or seconds since 1970.")
    if time > timezone.now() + _CLOCK_SLACK:
        raise InputError(
            f"Snapshot {number} is stamped {time:%Y-%m-%d %H:%M:%S} UTC, in the future. Check its clock and time zone."
        )
    return time


def _hold(monitor: Monitor) -> None:
    """Until the transaction ends, so that its readings change one writer at a time."""
    if not Monitor.objects.select_for_update().filter(pk=monitor.pk).values_list("pk"):
        raise Http404(f"“{monitor}” has just been deleted.")


def _apply_retention(monitor: Monitor) -> None:
    if (newest := monitor.readings.values_list("pk", "time").first()) is None:
        return
    beyond_count = monitor.readings.values_list("time", flat=True)[monitor.keep_snapshots : monitor.keep_snapshots + 1]
    monitor.readings.filter(time__lte=max([newest[1] - timedelta(monitor.keep_days), *beyond_count])).delete()
    Monitor.objects.filter(pk=monitor.pk).update(latest=newest[0])


def why_idle(monitor: Monitor) -> str | None:
    if monitor.followed is None:
        return "The model that this monitor followed has been deleted, or is no longer published."
    return None if monitor.version else f"“{monitor.followed}” has no version in production."


def _assess(monitor: Monitor, times: Sequence[datetime], values: Sequence[Snapshot]) -> list[dict[str, Any]]:
    """The fields of an `Assessed` row for each snapshot."""
    if monitor.version is None:
        result = assessment.unanswered(f"No answer: {why_idle(monitor)}")
        idle = {"state": assessment.State.DECLINED, "headline": "No answer", "class_names": {}, "result": result}
        return [idle | {"time": time} for time in times]
    model, tag_map = monitor.version.model, TagMap(monitor.tags, monitor.good_flags)
    translated, needed = list(map(tag_map.translate, values)), assessment.open_model(model.key).measurements
    results = assessment.assess(model, [each for each, _ in translated], list(map(timezone.localdate, times)))
    rows = []
    for time, result, (_, flagged) in zip(times, results, translated, strict=True):
        if flagged and (bad := [flagged[name] for name in needed if name in flagged]):
            result["warnings"].insert(0, f"Bad quality, so counted as missing: {name_some(bad)}.")
        rows.append(assessment.summarise(result, model) | {"time": time, "version": model.name})
    return rows


def replay_series(*, user: User, monitor: Monitor, upload: UploadedFile[bytes]) -> Replay:
    """Assess a table of past snapshots with the monitor's tags and the version now in force."""
    require_role(user, monitor.team, Role.PLANNER)
    if monitor.version is None:
        raise InputError(why_idle(monitor))
    names = [*(tag["tag"] for tag in monitor.tags), *assessment.known_measurements(monitor.version.model)]
    times, values = _read_series(upload, names)
    steps = _assess(monitor, times, values)
    with transaction.atomic():
        _hold(monitor)
        replay = monitor.replays.create(
            team=monitor.team,
            created_by=user,
            name=(upload.name or "Replay")[:200],
            version=monitor.version.model.name,
            rows=len(steps),
        )
        ReplayStep.objects.bulk_create(ReplayStep(replay=replay, **fields) for fields in steps)
        for old in monitor.replays.all()[REPLAYS_KEPT:]:
            old.delete()
        audit.record(monitor.team, user, "replayed", replay, f"on the monitor {monitor}")
    return replay


def _read_series(upload: UploadedFile[bytes], names: list[str]) -> tuple[list[datetime], Sequence[Snapshot]]:
    table = assessment.read_upload(upload, names)
    if table.times is None:
        raise InputError(f"{upload.name} needs a column called time.")
    if len(table.times) > MOST_REPLAYED:
        raise InputError(f"{upload.name} is over the limit of {MOST_REPLAYED:,} rows for a replay.")
    times = read_times(table.times)
    time, count = Counter(times).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} rows have the time {table.times[times.index(time)]}. Add seconds, or a UTC offset.")
    snapshots: list[dict[str, Any]] = list(table.snapshots)
    spelling = {name.casefold(): name for name in snapshots[0]}
    unused = {heading.casefold() for heading in table.others}
    for heading in table.flag_headings:
        tag = _FLAG_SUFFIX.sub("", heading.casefold())
        if name := spelling.pop(tag, None):
            for snapshot, flag in zip(snapshots, table.others[heading], strict=True):
                snapshot[name] = {"value": snapshot[name], "quality": flag}
        elif tag not in unused - {heading.casefold()}:
            raise InputError(
                f"Name the column “{heading[:100]}” after its tag, as in “{next(iter(snapshots[0]))} quality”."
            )
    return times, snapshots
