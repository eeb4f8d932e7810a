"""Making monitors, and keeping what is sent to them. Pages and the API are thin callers of these."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from hashlib import sha256
from typing import Any

import orjson
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from engine.errors import InputError, name_some
from engine.measurements.readings import Snapshot
from studies.assessment import services as assessment
from studies.audits.models import latest_verdict
from studies.monitors import alarms
from studies.monitors.assessing import assess_feed, assess_state
from studies.monitors.clocks import CLOCK_SLACK
from studies.monitors.feeds import Stamped, names_sent
from studies.monitors.models import ALARM_FIELDS, STALE, TAKEN_AT, Monitor, Reading, Replay
from studies.monitors.tags import check_tags
from studies.monitors.times import read_time
from studies.teams import audit_log
from studies.teams.models import Role, Team, User
from studies.teams.scope import require_role

MAX_POSTED = 10_000
_POST_FIELDS = ("latest", "posted_at", "posted_stamp", *ALARM_FIELDS)
_MODEL = "registered__production__model"


def monitors_of(user: Any) -> QuerySet[Monitor]:
    monitors = with_state(Monitor.objects.visible_to(user))
    return monitors.annotate(latest_audit=latest_verdict(_MODEL))  # type: ignore[no-redef]


def with_state(monitors: QuerySet[Monitor]) -> QuerySet[Monitor]:
    """With all that their state depends on."""
    monitors = monitors.select_related("team", "latest", "registered__team", _MODEL)
    return monitors.defer("feed", "sent_names", *(f"{_MODEL}__{column}" for column in assessment.UNREAD))


def create_monitor(*, user: User, team: Team, **settings: Any) -> Monitor:
    return _save(user, Monitor(team=team, created_by=user), settings, "created the monitor")


def change_monitor(*, user: User, monitor: Monitor, **settings: Any) -> Monitor:
    return _save(user, monitor, settings, "changed the monitor")


@transaction.atomic
def _save(user: User, monitor: Monitor, settings: dict[str, Any], operation: str) -> Monitor:
    require_role(user, monitor.team, Role.PLANNER)
    check_tags(settings.get("tags", []))
    if settings.get("tags", monitor.tags) != monitor.tags:
        settings.setdefault("warnings", [])  # They were about the file of another tag map.
    changed = [name for name, value in settings.items() if getattr(monitor, name) != value]
    detail = "; ".join(_change(monitor, name, settings[name]) for name in changed if name != "warnings")
    for name in changed:
        setattr(monitor, name, settings[name])
    if "registered" in settings and monitor.followed is None:
        raise InputError(f"“{monitor.registered}” is not published, so a monitor of team {monitor.team} cannot use it.")
    if "registered" in changed and settings["registered"].team_id != monitor.team_id:
        # None of this team's approvers has passed that model's versions.
        require_role(user, monitor.team, Role.APPROVER)
    if changed:
        if monitor.pk:
            monitor.lock("latest", *ALARM_FIELDS)
        if "keep_values_s" in changed and not monitor.keep_values_s:
            monitor.feed = {}
            changed.append("feed")
        monitor.save(update_fields=changed if monitor.pk else None)
        _apply_retention(monitor)
        alarms.observe(monitor)
        audit_log.record(monitor.team, user, operation, monitor, detail)
    return monitors_of(user).get(pk=monitor.pk)


def _change(monitor: Monitor, name: str, new: Any) -> str:
    """A setting's old and new value, for the audit log. Of a tag map, the first entries that differ."""
    values = [getattr(monitor, name), new]
    if name == "registered":
        name = "model"
        values = [model and f"{model.team}/{model}" for model in values]
    elif name == "tags":
        before, after = ({"{measurement} = {sign} × {scale} × {tag}".format(**tag) for tag in tags} for tags in values)
        values = [name_some(sorted(entries), 20) for entries in (before - after, after - before)]
    elif name == "good_flags":
        values = [", ".join(flags) for flags in values]
    old, new = (value or "none" for value in values)
    return f"{name}: {old} → {new}" if monitor.pk else f"{name}: {new}"


@transaction.atomic
def delete(*, user: User, record: Monitor | Replay) -> None:
    require_role(user, record.team, Role.PLANNER)
    audit_log.record(record.team, user, f"deleted the {record._meta.model_name}", record)
    record.delete()


def post_snapshots(*, user: User, monitor: Monitor, snapshots: Sequence[Snapshot]) -> list[Reading]:
    """Each has a `time` and `values`. A repeat changes nothing; a different result is kept beside the first."""
    require_role(user, monitor.team, Role.PLANNER)
    if len(snapshots) > MAX_POSTED:
        raise InputError(f"Send a monitor at most {MAX_POSTED:,} snapshots at a time.")
    stamped = [Stamped(_time_of(snapshot, number), snapshot["values"]) for number, snapshot in enumerate(snapshots, 1)]
    if not stamped:
        return []
    _refuse_future(monitor, stamped)
    newest = max(stamped, key=lambda snapshot: snapshot.time)
    now = timezone.now()
    feed_before = monitor.feed
    readings, feed = _read(monitor, stamped, now)
    with transaction.atomic():
        monitor.lock("feed", "sent_names", *_POST_FIELDS)
        if monitor.keep_values_s and monitor.feed != feed_before:
            # Another post has changed the held values. Only then is the lock kept while the model works.
            now = timezone.now()
            readings, feed = _read(monitor, stamped, now)
        monitor.feed = feed
        _note_names(monitor, newest)
        _keep(monitor, readings, now, newest.time)
    return readings


def _refuse_future(monitor: Monitor, stamped: Sequence[Stamped]) -> None:
    """The refusal is noted, since a feed's errors are seldom read by those who watch the monitor."""
    for number, snapshot in enumerate(stamped, 1):
        if refusal := _why_future(snapshot.time, f"snapshot {number}"):
            with transaction.atomic():
                monitor.lock(*_POST_FIELDS)
                _note_post(monitor, timezone.now(), snapshot.time)
            raise InputError(refusal)


def _note_names(monitor: Monitor, newest: Stamped) -> None:
    """History that is filled in says nothing of what the feed sends now."""
    is_history = monitor.latest and newest.time < monitor.latest.time and not monitor.keep_values_s
    if not is_history and (names := names_sent(monitor.feed, newest.values)) != monitor.sent_names:
        monitor.sent_names = names
        monitor.save(update_fields=["sent_names"])


def _note_post(monitor: Monitor, now: datetime, stamp: datetime) -> None:
    was_known = monitor.clock_fault is not None
    monitor.posted_at = now
    monitor.posted_stamp = stamp
    monitor.save(update_fields=["posted_at", "posted_stamp"])
    if not was_known:
        alarms.report_clock(monitor)


def post_state(*, user: User, monitor: Monitor, time: datetime, values: Snapshot, doubts: Sequence[str]) -> Reading:
    """A whole state under the model's own names, as a case gives it. The feed's tags and held values play no part."""
    require_role(user, monitor.team, Role.PLANNER)
    now = timezone.now()
    fields = assess_state(monitor, time, values, doubts)
    reading = Reading(monitor=monitor, received_at=now, digest=_digest(fields), **fields)
    with transaction.atomic():
        monitor.lock("feed", *_POST_FIELDS)
        _keep(monitor, [reading], now, time)
    return reading


@transaction.atomic
def overrule(monitor: Monitor, fields: dict[str, Any]) -> None:
    """Keeps a result that is not the model's beside the model's for that time. The more urgent gives the state."""
    now = timezone.now()
    monitor.lock("latest", *ALARM_FIELDS)
    _keep(monitor, [Reading(monitor=monitor, received_at=now, digest=_digest(fields), **fields)], now)


def _keep(monitor: Monitor, readings: Sequence[Reading], now: datetime, newest: datetime | None = None) -> None:
    """The caller has locked the monitor. `newest` is the newest stamp that a sender gave, if they came from one."""
    alarms.observe(monitor)  # It may have gone stale since it was last looked at.
    news = _fresh_and_new(monitor, readings, now)
    Reading.objects.bulk_create(readings, ignore_conflicts=True)
    _apply_retention(monitor)
    if newest:
        monitor.save(update_fields=["feed"])
        _note_post(monitor, now, newest)
    alarms.observe(monitor, news)


def _read(monitor: Monitor, stamped: Sequence[Stamped], now: datetime) -> tuple[list[Reading], dict[str, Any]]:
    assessed, feed = assess_feed(monitor, stamped, now)
    return [Reading(monitor=monitor, received_at=now, digest=_digest(fields), **fields) for fields in assessed], feed


def _fresh_and_new(monitor: Monitor, readings: Sequence[Reading], now: datetime) -> list[Reading]:
    """Oldest first. Neither history that is filled in nor a repeat raises an alarm."""
    fresh = [reading for reading in readings if (now - reading.time).total_seconds() <= monitor.stale_after_s]
    if not fresh:
        return []
    fresh.sort(key=lambda reading: reading.time)
    stored = set(monitor.readings.filter(time__range=(fresh[0].time, fresh[-1].time)).values_list("time", "digest"))
    return [reading for reading in fresh if (reading.time, reading.digest) not in stored]


def _digest(fields: dict[str, Any]) -> str:
    return sha256(orjson.dumps([fields.get("version"), fields["result"]])).hexdigest()


def _time_of(snapshot: Snapshot, number: int) -> datetime:
    if snapshot.keys() != {"time", "values"} or not isinstance(snapshot["values"], dict):
        raise InputError(f'Snapshot {number} must be {{"time": ..., "values": {{tag: value, ...}}}}.')
    return _readable_time(snapshot["time"], f"snapshot {number}")


def checked_time(written: object, what: str) -> datetime:
    time = _readable_time(written, what)
    if refusal := _why_future(time, what):
        raise InputError(refusal)
    return time


def _why_future(time: datetime, what: str) -> str | None:
    if time <= timezone.now() + CLOCK_SLACK:
        return None
    return f"{what.capitalize()} is stamped {time:%F %T} UTC, in the future. Check its clock and time zone."


def _readable_time(written: object, what: str) -> datetime:
    time = read_time(written)
    if time is None:
        raise InputError(f"The time of {what} is not like 2030-01-31T14:05:00Z, or seconds since 1970.")
    return time


def _apply_retention(monitor: Monitor) -> None:
    times = monitor.readings.values_list("time", flat=True)
    if (newest := times.first()) is None:
        return
    current = times.filter(time__gte=newest - CLOCK_SLACK).order_by(TAKEN_AT.desc(), "-time")[0]
    simultaneous = monitor.readings.filter(time=current).defer("result", "class_names")
    latest = min(simultaneous, key=lambda reading: assessment.BY_URGENCY.index(reading.state))
    beyond_count = times[monitor.keep_snapshots : monitor.keep_snapshots + 1]
    too_old = monitor.readings.filter(time__lte=max([newest - timedelta(monitor.keep_days), *beyond_count]))
    too_old.exclude(pk=latest.pk).delete()
    monitor.latest = latest
    monitor.save(update_fields=["latest"])


def watch_monitors() -> None:
    """Raises the alarms that no post causes: stale data, another version in force, and the end of a hold-off."""
    monitors = with_state(Monitor.objects.filter(latest__isnull=False))
    brief = monitors.exclude(observed_state=STALE).defer("tags", "warnings", "latest__result")
    for pk in [monitor.pk for monitor in brief if alarms.needs_a_look(monitor)]:
        with transaction.atomic():
            if Monitor.objects.select_for_update().filter(pk=pk).values_list("pk"):
                alarms.observe(monitors.get(pk=pk))
