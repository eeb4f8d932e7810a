"""From what a feed or a file sent to a result for each snapshot, by the monitor's settings and the version in force."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone

from engine.errors import InputError, name_some
from engine.measurements.readings import Snapshot
from studies.assessment import services as assessment
from studies.core.durations import duration
from studies.models import TrainedModel
from studies.monitors.coverage import tag_map_for
from studies.monitors.feeds import FreezeCheck, HeldValues, Stamped
from studies.monitors.models import Monitor
from studies.monitors.tags import Tag, TagMap, respelt

Fields = dict[str, Any]
"""Of an `Assessed` row."""
_DOUBTS_SHOWN = 5


def why_idle(monitor: Monitor) -> str | None:
    if monitor.followed is None:
        return "The model that this monitor followed has been deleted, or is no longer published."
    return None if monitor.version else f"“{monitor.followed}” has no version in production."


def tags_for(monitor: Monitor, model: TrainedModel) -> list[Tag]:
    return respelt(monitor.tags, assessment.known_measurements(model))


def assess_feed(monitor: Monitor, snapshots: Sequence[Stamped], now: datetime) -> tuple[list[Fields], dict[str, Any]]:
    """Also gives the monitor's next `feed`."""
    tag_map = _tag_map(monitor)
    if not monitor.keep_values_s:
        return _assess(monitor, tag_map, snapshots, monitor.feed)
    forget_s = int(timedelta(monitor.keep_days).total_seconds())
    held = HeldValues(monitor.feed, tag_map, monitor.keep_values_s, forget_s)
    rows, _ = _assess(monitor, tag_map, held.complete(snapshots, now), {})
    return rows, held.memory()


def assess_series(monitor: Monitor, snapshots: Sequence[Stamped]) -> list[Fields]:
    return _assess(monitor, _tag_map(monitor), snapshots, {})[0]


def assess_state(monitor: Monitor, time: datetime, values: Snapshot, doubts: Sequence[str]) -> Fields:
    """Of a case's measurements, under the model's own names. `doubts` join its warnings."""
    if monitor.version is None:
        raise InputError(why_idle(monitor))
    model = monitor.version.model
    result = assessment.case_result(model, values, doubts, timezone.localdate(time))
    return assessment.summarise(result, model) | {"time": time, "version": model.name}


def _tag_map(monitor: Monitor) -> TagMap:
    if monitor.version is None:
        return TagMap(monitor.tags, monitor.good_flags)
    return tag_map_for(monitor, monitor.version.model)


def _assess(
    monitor: Monitor, tag_map: TagMap, snapshots: Sequence[Stamped], memory: Mapping[str, Any]
) -> tuple[list[Fields], dict[str, Any]]:
    times = [snapshot.time for snapshot in snapshots]
    if monitor.version is None:
        result = assessment.unanswered(f"No answer: {why_idle(monitor)}")
        idle = {"state": assessment.AlarmLevel.DECLINED, "headline": "No answer", "class_names": {}, "result": result}
        return [idle | {"time": time} for time in times], {}
    model = monitor.version.model
    known = assessment.known_measurements(model)
    translated = [tag_map.translate(snapshot.values, snapshot.expired) for snapshot in snapshots]
    readings = [each for each, _ in translated]
    results = assessment.assess(model, readings, list(map(timezone.localdate, times)))
    freeze = FreezeCheck(memory, monitor.frozen_after_s)
    # A feed of changes repeats a value for as long as it stays within its deadband.
    if monitor.frozen_after_s and not monitor.keep_values_s:
        for at, warning in freeze.warnings(times, readings, known).items():
            _warn(results[at], warning)
    used = set(known)
    rows = []
    for snapshot, result, (_, flagged) in zip(snapshots, results, translated, strict=True):
        if bad := [tag for name, tag in flagged.items() if name in used]:
            _warn(result, f"Bad or unknown quality, so counted as missing: {name_some(bad)}.")
        if old := [name for name in snapshot.expired if tag_map.target(name) in used]:
            _warn(result, f"Not sent for {duration(monitor.keep_values_s)}, so counted as missing: {name_some(old)}.")
        for doubt in tag_map.doubts(snapshot.values)[:_DOUBTS_SHOWN]:
            _warn(result, doubt)
        rows.append(assessment.summarise(result, model) | {"time": snapshot.time, "version": model.name})
    return rows, freeze.memory()


def _warn(result: assessment.Result, warning: str) -> None:
    result["warnings"].insert(0, warning)
    result["all_clear"] = False
