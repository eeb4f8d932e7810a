"""Locating, keeping and confirming fault events."""

import io
from collections.abc import Mapping, Sequence
from datetime import datetime
from math import isfinite
from pathlib import PurePosixPath
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from engine.errors import InputError
from engine.feeder.locator.matching import likeliest
from engine.feeder.locator.model import SEARCH_SHARE, Locator
from engine.feeder.locator.readings import METER_NAMES
from engine.feeder.records import example
from engine.feeder.records.reader import read_record
from engine.feeder.records.record import Record
from engine.measurements.readings import Snapshot, read_snapshots
from studies.assessment.services import assess, check_states, open_model, unanswered
from studies.audits.trial_state import can_simulate, trial_state
from studies.core import files, quotas
from studies.faults.models import FaultEvent, LineZones
from studies.faults.records import take_from
from studies.models import TrainedModel
from studies.teams import audit_log
from studies.teams.models import Role, User
from studies.teams.scope import require_role

MAX_FILES = 4
MAX_BYTES = 200 * 2**20
MAX_AT_ONCE = 500
_NO_LOCATOR = "The locator of this event has been deleted. Locate it again with another."


def _model_of(event: FaultEvent) -> TrainedModel:
    if event.model is None:
        raise InputError(_NO_LOCATOR)
    return event.model


def open_locator(model: TrainedModel) -> Locator:
    locator = open_model(model.key)
    if not isinstance(locator, Locator):
        raise InputError(f"“{model}” is not a fault locator.")
    return locator


def _numbers(model: TrainedModel, snapshot: Snapshot) -> dict[str, float]:
    """The measurements that the locator can use."""
    names = open_locator(model).measurements
    lowered = {name.lower(): value for name, value in snapshot.items()}
    (values,) = read_snapshots(check_states([lowered], model), names).tolist()
    return {name: value for name, value in zip(names, values, strict=True) if isfinite(value)}


def add_event(
    *,
    user: User,
    model: TrainedModel,
    measurements: Snapshot | None = None,
    uploads: Sequence[UploadedFile[bytes]] = (),
    wiring: Mapping[str, Any] | None = None,
    name: str = "",
    occurred_at: datetime | None = None,
    simulated: bool = False,
) -> FaultEvent:
    """From a relay's record, with or without the other sensors' measurements, or from measurements alone."""
    require_role(user, model.team, Role.PLANNER)
    given = _numbers(model, measurements or {})
    record = None
    size = sum(upload.size or 0 for upload in uploads)
    if uploads:
        if len(uploads) > MAX_FILES or size > MAX_BYTES:
            raise InputError(f"A record is at most {MAX_FILES} files, of {MAX_BYTES // 2**20} MB in all.")
        quotas.check_room(model.team, size)
        record = read_record({upload.name or "": upload.read() for upload in uploads})
        if moment := record.triggered or record.started:
            occurred_at = occurred_at or (timezone.make_aware(moment) if 1970 < moment.year < 2200 else None)
        if example.is_example(record):
            simulated = True
            name = name or example.DEVICE
    elif missing := [needed for needed in METER_NAMES if needed not in given]:
        more = f" and {len(missing) - 4} more" * (len(missing) > 4)
        raise InputError(
            f"Give a relay's record, or all of the meter's phasors. Missing: {', '.join(missing[:4])}{more}."
        )
    title = "Fault of unknown time, uploaded" if record and not occurred_at else "Fault of"
    occurred_at = occurred_at or timezone.now()
    event = FaultEvent(team=model.team, created_by=user, model=model, occurred_at=occurred_at, given=given)
    event.name = name or f"{title} {timezone.localtime(occurred_at):%Y-%m-%d %H:%M:%S}"
    event.wiring = dict(wiring or {})
    event.stored_bytes = size
    event.simulated = simulated
    _locate(event, model, record)
    for upload in uploads:
        upload.seek(0)
        event.uploads.append(files.store_upload(model.team, upload))
    with transaction.atomic():
        event.line_zones = _line_zones(model)
        event.save()
        audit_log.record(event.team, user, "Located a fault", event)
    return event


@transaction.atomic
def add_events(
    *,
    user: User,
    model: TrainedModel,
    snapshots: Sequence[Snapshot],
    times: Sequence[datetime] | None = None,
    name: str = "",
    row_numbers: Sequence[int] = (),
) -> list[FaultEvent]:
    """One for each row of a table. Without `times`, they happened now. `row_numbers` are the sheet's own."""
    if len(snapshots) > MAX_AT_ONCE:
        raise InputError(f"A table may hold at most {MAX_AT_ONCE} faults.")
    numbered = len(snapshots) > 1 and (name or not times)
    row_numbers = row_numbers or range(1, len(snapshots) + 1)
    events = []
    for row, snapshot in enumerate(snapshots):
        title = f"{name[:180] or 'Fault'}, row {row_numbers[row]}" if numbered else name
        time = times[row] if times else None
        events.append(add_event(user=user, model=model, measurements=snapshot, name=title, occurred_at=time))
    return events


def add_simulated_event(*, user: User, model: TrainedModel) -> FaultEvent:
    """For trying a locator without a record. Its name gives the truth."""
    if not (model.study and can_simulate(model.study)):
        raise InputError("A fault can be simulated here only for a locator that was trained here on a small feeder.")
    state = trial_state(model.study, model.fault_events.count())
    name = f"Simulated {state.situation}"[:200]
    # They are shown in fields that can be corrected, so they have a meter's digits.
    readings = {key: round(value, 2) if isinstance(value, float) else value for key, value in state.snapshot.items()}
    return add_event(user=user, model=model, measurements=readings, name=name, simulated=True)


def _line_zones(model: TrainedModel) -> LineZones:
    locator = open_locator(model)
    zones = {
        line: locator.classes[zone] for line, zone in zip(locator.sections.lines, locator.sections.zone, strict=True)
    }
    return LineZones.objects.get_or_create(locator_key=model.key, defaults={"zones": zones})[0]


def _drop_if_unused(line_zones_id: int | None) -> None:
    if line_zones_id is not None:
        LineZones.objects.filter(pk=line_zones_id, events=None).delete()


def _locate(event: FaultEvent, model: TrainedModel, record: Record | None) -> None:
    event.snapshot = dict(event.given)
    warnings = []
    if record:
        if event.given.keys() & METER_NAMES:
            raise InputError("Give the meter's phasors or its record, not both.")
        recorded = take_from(record, event.wiring, open_locator(model).frequency_hz)
        event.channels = recorded.channels
        event.waveforms = recorded.waveforms
        warnings = recorded.warnings
        event.snapshot |= recorded.snapshot
    if record and not recorded.snapshot:
        event.result = unanswered(warnings[0]) | {"fault_type": None, "sections": [], "zones": []}
    else:
        (event.result,) = assess(model, [event.snapshot], [timezone.localdate(event.occurred_at)])
        event.result["warnings"] += warnings
    event.zone = event.result["label"] or ""
    event.fault_type = event.result["fault_type"] or ""


def to_search(result: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The sections that the crew is sent to."""
    chances = np.array([section["probability"] for section in result["sections"]])
    return list(result["sections"][: len(likeliest(chances, SEARCH_SHARE))])


@transaction.atomic
def change_event(*, user: User, event: FaultEvent, **changes: Any) -> FaultEvent:
    """A `model`, `wiring` or `measurements` locate it again. Once the crew has confirmed a line, the answer stands."""
    require_role(user, event.team, Role.PLANNER)
    old_zones = event.line_zones_id
    old_day = timezone.localdate(event.occurred_at)
    # A page shows the time in whole seconds. Sent back like that, it keeps the fraction that the relay gave.
    if changes.get("occurred_at") not in (None, event.occurred_at.replace(microsecond=0)):
        event.occurred_at = changes["occurred_at"]
    if changes.keys() & {"model", "wiring", "measurements"}:
        if event.confirmed_line:
            raise InputError("This fault's place is confirmed, so its answer counts towards the hit rate as it stands.")
        if "model" in changes:
            _hand_over(event, changes["model"])
        _locate_again(event, changes.get("wiring", event.wiring), changes.get("measurements", {}))
    elif event.model and not event.confirmed_line and timezone.localdate(event.occurred_at) != old_day:
        _locate_again(event, event.wiring, {})  # The answer says whether the locator was valid on that day.
    if changes.get("confirmed_line", event.confirmed_line).lower() != event.confirmed_line:
        _confirm(event, changes["confirmed_line"].lower())
    event.name = changes.get("name", event.name)
    event.note = changes.get("note", event.note)
    event.save()
    _drop_if_unused(old_zones)
    audit_log.record(event.team, user, "Changed a fault event", event, ", ".join(changes))
    return event


def _hand_over(event: FaultEvent, model: TrainedModel) -> None:
    if model.team_id != event.team_id:
        raise InputError(f"Choose one of team {event.team}'s locators.")
    event.model = model
    event.line_zones = _line_zones(model)


def _locate_again(event: FaultEvent, wiring: Mapping[str, Any], measurements: Snapshot) -> None:
    event.wiring = dict(wiring)
    model = _model_of(event)
    usable = set(open_locator(model).measurements)
    # The readings of a sensor that this locator lacks may serve the next one.
    spare = {name: value for name, value in event.given.items() if name not in usable}
    event.given = spare | _numbers(model, event.given | {name.lower(): value for name, value in measurements.items()})
    _locate(event, model, read_record(_contents(event)) if event.uploads else None)


def _contents(event: FaultEvent) -> dict[str, bytes]:
    return {each["name"]: files.read(each["file"], lambda file: file.read()) for each in event.uploads}


def record_file(event: FaultEvent) -> tuple[str, bytes]:
    """The name and content of the relay's file as it was uploaded, or of a zip where there were several."""
    contents = _contents(event)
    first = next(iter(contents))
    if len(contents) == 1:
        return first, contents[first]
    packed = io.BytesIO()
    with ZipFile(packed, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return f"{PurePosixPath(first).stem}.zip", packed.getvalue()


def _confirm(event: FaultEvent, line: str) -> None:
    event.confirmed_line = line
    event.zone_hit = None
    event.section_hit = None
    if line:
        if event.line_zones is None:
            raise InputError(_NO_LOCATOR)
        if line not in event.line_zones.zones:
            raise InputError(
                f"{line[:100]} is not one of this locator's line sections. For a switch, name the line beside it."
            )
        event.zone_hit = event.line_zones.zones[line] == event.zone
        event.section_hit = any(section["line"] == line for section in to_search(event.result))


def delete_event(*, user: User, event: FaultEvent) -> None:
    require_role(user, event.team, Role.PLANNER)
    audit_log.record(event.team, user, "Deleted a fault event", event)
    event.delete()
    _drop_if_unused(event.line_zones_id)
    files.delete(*(upload["file"] for upload in event.uploads))


def hit_rate(events: QuerySet[FaultEvent]) -> dict[str, Any]:
    """Over the real faults that a crew has confirmed. An event with no answer counts as a miss."""
    counts = events.filter(simulated=False).aggregate(
        events=Count("pk"),
        confirmed=Count("pk", filter=Q(zone_hit__isnull=False)),
        zone_hits=Count("pk", filter=Q(zone_hit=True)),
        section_hits=Count("pk", filter=Q(section_hit=True)),
    )
    confirmed = counts["confirmed"]
    return counts | {
        f"{of}_rate": counts[f"{of}_hits"] / confirmed if confirmed else None for of in ("zone", "section")
    }
