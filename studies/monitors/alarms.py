"""Decides when a monitor raises an alarm, and puts it in the outbox of each of its webhooks.

An alarm commits with the change that caused it, under the monitor's lock. So none is lost, and their order is fixed.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from django.db import transaction
from django.utils import timezone

from studies.assessment.services import AlarmLevel
from studies.core.durations import duration
from studies.monitors.coverage import silence_warning
from studies.monitors.models import ALARM_FIELDS, STALE, SUPERSEDED, WAITING, Delivery, Monitor, Reading, Webhook

STATE_CHANGED = "monitor.state"
CLOCK = "monitor.clock"
TEST = "monitor.test"
DELIVERIES_KEPT = 10_000
STATES = (
    WAITING,
    AlarmLevel.CLEAR.value,
    AlarmLevel.CAUTION.value,
    SUPERSEDED,
    AlarmLevel.DECLINED.value,
    STALE,
    AlarmLevel.ALERT.value,
    AlarmLevel.SEVERE.value,
)
"""From the calmest to the worst. Not knowing is worse than any safe class."""


@transaction.atomic
def raise_alarm(*, monitor: Monitor, kind: str, summary: str, details: Mapping[str, Any] | None = None) -> None:
    """Sends an alarm that is no change of state, such as `monitor.drift`, with no hold-off.

    Call it in the transaction that records the cause. `details` must be JSON, and join the message's `data`.
    """
    monitor.lock(*ALARM_FIELDS)
    _count(monitor, kind)
    enqueue(monitor.webhooks.all(), message(monitor, kind, summary, details or {}))
    monitor.save(update_fields=["alarm_counts"])


def report_clock(monitor: Monitor) -> None:
    """Of a fault that has just begun, if no alarm of stale data is to come that would name it."""
    fault = monitor.clock_fault
    if fault and monitor.state == monitor.alarm_state and monitor.state in (STALE, WAITING):
        details = {"offset_s": round(fault.offset_s)}
        raise_alarm(monitor=monitor, kind=CLOCK, summary=f"{fault.brief}. {fault.warning}", details=details)


def observe(monitor: Monitor, passed: Sequence[Reading] = ()) -> None:
    """Raises the alarms that are due. The caller has locked the monitor, with its `latest` and ALARM_FIELDS.

    `passed` are readings that have just arrived, oldest first. Each counts as a worsening even if it is over already.
    """
    now = timezone.now()
    before = (monitor.alarm_state, monitor.observed_state, dict(monitor.left_at))
    for reading in passed:
        _note(monitor, reading.state, now)
        if _is_worse(reading.state, monitor.alarm_state):
            _announce(monitor, reading.state, reading)
    state = monitor.state
    _note(monitor, state, now)
    if _is_to_be_announced(monitor, state, now):
        _announce(monitor, state, monitor.latest)
    if before != (monitor.alarm_state, monitor.observed_state, monitor.left_at):
        monitor.save(update_fields=ALARM_FIELDS)


def needs_a_look(monitor: Monitor) -> bool:
    state = monitor.state
    return state != monitor.observed_state or _is_to_be_announced(monitor, state, timezone.now())


def _is_worse(state: str, other: str) -> bool:
    return STATES.index(state) > STATES.index(other)


def _note(monitor: Monitor, state: str, now: datetime) -> None:
    if state != monitor.observed_state:
        monitor.left_at[monitor.observed_state] = now.timestamp()
        monitor.observed_state = state


def _is_to_be_announced(monitor: Monitor, state: str, now: datetime) -> bool:
    """A calmer state waits until nothing worse has been seen for the hold-off. Lost data is never a calmer state."""
    if state == monitor.alarm_state:
        return False
    if state == STALE or _is_worse(state, monitor.alarm_state):
        return True
    worse_ended = [time for other, time in monitor.left_at.items() if _is_worse(other, state)]
    return all(now.timestamp() - time >= monitor.hold_off_s for time in worse_ended)


def _announce(monitor: Monitor, state: str, reading: Reading | None) -> None:
    previous = monitor.alarm_state
    monitor.alarm_state = state
    _count(monitor, state)
    if webhooks := list(monitor.webhooks.all()):
        enqueue(webhooks, _state_message(monitor, previous, reading))


def _count(monitor: Monitor, name: str) -> None:
    monitor.alarm_counts[name] = monitor.alarm_counts.get(name, 0) + 1


def standing_message(monitor: Monitor) -> dict[str, Any]:
    """The last alarm again, for a new webhook."""
    if monitor.alarm_state in (STALE, SUPERSEDED):
        return _state_message(monitor, None, monitor.latest)
    return _state_message(monitor, None, monitor.readings.filter(state=monitor.alarm_state).first())


def _state_message(monitor: Monitor, previous: str | None, reading: Reading | None) -> dict[str, Any]:
    if monitor.alarm_state == STALE:
        cause = monitor.clock_warning or f"No snapshot for over {duration(monitor.stale_after_s)}."
        summary = f"Stale: the state now is unknown. {cause}"
    elif monitor.alarm_state == SUPERSEDED:
        summary = "The state now is unknown. The version that gave the last answer is no longer in force."
    else:
        summary = reading.headline if reading else AlarmLevel(monitor.alarm_state).label
    if monitor.alarm_state == monitor.state and (silence := silence_warning(monitor)):
        summary = f"{summary.removesuffix('.')}. {silence}"
    details = {"previous_state": previous, "snapshot": reading and _brief(reading)}
    return message(monitor, STATE_CHANGED, summary, details)


def _brief(reading: Reading) -> dict[str, Any]:
    """Its size does not grow with the grid."""
    result = reading.result
    return {
        "time": reading.time.isoformat(),
        "version": reading.version,
        "label": result["label"],
        "class_name": reading.class_names.get(result["label"], result["label"]),
        "rule": result["rule"] and result["rule"][:2000],
        "violations": len(result["violations"]),
        "warnings": [warning[:500] for warning in result["warnings"][:10]],
    }


def message(monitor: Monitor, kind: str, summary: str, details: Mapping[str, Any]) -> dict[str, Any]:
    """In the form that Standard Webhooks recommends."""
    data = {
        "monitor": {"id": monitor.pk, "name": monitor.name, "team": monitor.team.name},
        "sequence": sum(monitor.alarm_counts.values()),
        "state": monitor.alarm_state,
        "summary": summary[:1000],
    }
    return {"type": kind, "timestamp": timezone.now().isoformat(), "data": dict(details) | data}


def enqueue(webhooks: Iterable[Webhook], body: dict[str, Any]) -> list[Delivery]:
    now = timezone.now()
    deliveries = []
    for webhook in webhooks:
        deliveries.append(webhook.deliveries.create(kind=body["type"], body=body, created_at=now, due_at=now))
        for first_dropped in webhook.deliveries.values_list("pk", flat=True)[DELIVERIES_KEPT : DELIVERIES_KEPT + 1]:
            webhook.deliveries.filter(pk__lte=first_dropped).delete()
    return deliveries
