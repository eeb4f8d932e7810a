"""Locating, keeping and confirming fault events."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from math import isfinite
from typing import Any

import numpy as np
from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from engine.errors import InputError
from engine.feeder.locator.matching import likeliest
from engine.feeder.locator.model import SEARCH_SHARE, Locator
from engine.feeder.locator.readings import METER_NAMES
from engine.feeder.records.reader import read_record
from engine.feeder.records.record import Record
from engine.learn.readings import Snapshot, read_snapshots
from studies import files, quotas
from studies.assessment import assess, check_states, open_model, unanswered
from studies.faults.models import FaultEvent
from studies.faults.records import take_from
from studies.models import TrainedModel
from studies.teams import audit
from studies.teams.models import Role, User
from studies.teams.scope import require_role
from studies.trial_state import can_simulate, trial_state

MOST_FILES, MOST_BYTES, MOST_AT_ONCE = 4, 200 * 2**20, 500


def _model_of(event: FaultEvent) -> TrainedModel:
    if event.model is None:
        raise InputError("The locator of this event has been deleted.")
    return event.model


def open_locator(model: TrainedModel) -> Locator:
    locator = open_model(model.key)
    if not isinstance(locator, Locator):
        raise InputError(f"“{model}” is not a fault locator.")
    return locator


def _numbers(model: TrainedModel, snapshot: Snapshot) -> dict[str, float]:
    """The measurements that the locator can use."""
    names, lowered = open_locator(model).measurements, {name.lower(): value for name, value in snapshot.items()}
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
) -> FaultEvent:
    """From a relay's record, with or without the other sensors' measurements, or from measurements alone."""
    require_role(user, model.team, Role.PLANNER)
    given, record = _numbers(model, measurements or {}), None
    size = sum(upload.size or 0 for upload in uploads)
    if uploads:
        if len(uploads) > MOST_FILES or size > MOST_BYTES:
            raise InputError(f"A record is at most {MOST_FILES} files, of {MOST_BYTES // 2**20} MB in all.")
        quotas.check_room(model.team, size)
        if given.keys() & METER_NAMES:
            raise InputError("Give the meter's phasors or its record, not both.")
        record = read_record({upload.name or "": upload.read() for upload in uploads})
        if moment := record.triggered or record.started:
            occurred_at = occurred_at or (timezone.make_aware(moment) if 1970 < moment.year < 2200 else None)
    elif missing := [needed for needed in METER_NAMES if needed not in given]:
        more = f" and {len(missing) - 4} more" * (len(missing) > 4)
        raise InputError(
            f"Give a relay's record, or all of the meter's phasors. Missing: {', '.join(missing[:4])}{more}."
        )
    occurred_at = occurred_at or timezone.now()
    event = FaultEvent(team=model.team, created_by=user, model=model, occurred_at=occurred_at, given=given)
    event.name = name or f"Fault of {timezone.localtime(occurred_at):%Y-%m-%d %H:%M:%S}"
    event.wiring = dict(wiring or {})
    event.stored_bytes = size
    _locate(event, model, record)
    for upload in uploads:
        upload.seek(0)
        event.uploads.append(files.store_upload(model.team, upload))
    event.save()
    audit.record(event.team, user, "Located a fault", event)
    return event


@transaction.atomic
def add_events(*, user: User, model: TrainedModel, snapshots: Sequence[Snapshot], name: str = "") -> list[FaultEvent]:
    """One for each row of a table."""
    if len(snapshots) > MOST_AT_ONCE:
        raise InputError(f"A table may hold at most {MOST_AT_ONCE} faults.")
    names = [name] if len(snapshots) == 1 else [f"{name[:180] or 'Fault'}, row {n + 1}" for n in range(len(snapshots))]
    return [
        add_event(user=user, model=model, measurements=snapshot, name=title)
        for snapshot, title in zip(snapshots, names, strict=True)
    ]


def add_simulated_event(*, user: User, model: TrainedModel) -> FaultEvent:
    """For trying a locator without a record. Its name gives the truth."""
    if not (model.study and can_simulate(model.study)):
        raise InputError("A fault can be simulated here only for a locator that was trained here on a small feeder.")
    case = trial_state(model.study, model.fault_events.count())
    return add_event(user=user, model=model, measurements=case.snapshot, name=f"Simulated {case.situation}"[:200])


def _locate(event: FaultEvent, model: TrainedModel, record: Record | None) -> None:
    event.snapshot, warnings = dict(event.given), []
    if record:
        recorded = take_from(record, event.wiring, open_locator(model).frequency_hz)
        event.channels, event.waveforms, warnings = recorded.channels, recorded.waveforms, recorded.warnings
        event.snapshot |= recorded.snapshot
    if record and not recorded.snapshot:
        event.result = unanswered(warnings[0]) | {"fault_type": None, "sections": [], "zones": []}
    else:
        (event.result,) = assess(model, [event.snapshot], [timezone.localdate(event.occurred_at)])
        event.result["warnings"] += warnings
    event.zone, event.fault_type = event.result["label"] or "", event.result["fault_type"] or ""


def to_search(result: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The sections that the crew is sent to."""
    chances = np.array([section["probability"] for section in result["sections"]])
    return list(result["sections"][: len(likeliest(chances, SEARCH_SHARE))])


def change_event(*, user: User, event: FaultEvent, **changes: Any) -> FaultEvent:
    """New `wiring` or `measurements` locate it again. Once the crew has confirmed a line, the answer stands."""
    require_role(user, event.team, Role.PLANNER)
    if changes.keys() & {"wiring", "measurements"}:
        if event.confirmed_line:
            raise InputError("This fault's place is confirmed, so its answer counts towards the hit rate as it stands.")
        _locate_again(event, changes.get("wiring", event.wiring), changes.get("measurements", {}))
    if "confirmed_line" in changes:
        _confirm(event, changes["confirmed_line"].lower())
    event.name, event.note = changes.get("name", event.name), changes.get("note", event.note)
    event.save()
    audit.record(event.team, user, "Changed a fault event", event, ", ".join(changes))
    return event


def _locate_again(event: FaultEvent, wiring: Mapping[str, Any], measurements: Snapshot) -> None:
    event.wiring, model, record = dict(wiring), _model_of(event), None
    event.given = _numbers(model, event.given | {name.lower(): value for name, value in measurements.items()})
    if event.uploads:
        record = read_record(
            {each["name"]: files.read(each["file"], lambda file: file.read()) for each in event.uploads}
        )
    _locate(event, model, record)


def _confirm(event: FaultEvent, line: str) -> None:
    event.confirmed_line, event.zone_hit, event.section_hit = line, None, None
    if line:
        locator = open_locator(_model_of(event))
        if line not in locator.sections.lines:
            raise InputError(
                f"{line[:100]} is not one of this locator's line sections. For a switch, name the line beside it."
            )
        event.zone_hit = locator.classes[locator.sections.zone[locator.sections.lines.index(line)]] == event.zone
        event.section_hit = any(section["line"] == line for section in to_search(event.result))


def delete_event(*, user: User, event: FaultEvent) -> None:
    require_role(user, event.team, Role.PLANNER)
    audit.record(event.team, user, "Deleted a fault event", event)
    event.delete()
    files.delete(*(upload["file"] for upload in event.uploads))


def hit_rate(events: QuerySet[FaultEvent]) -> dict[str, Any]:
    """Over those that a crew has confirmed. An event with no answer counts as a miss."""
    counts = events.aggregate(
        events=Count("pk"),
        confirmed=Count("pk", filter=Q(zone_hit__isnull=False)),
        zone_hits=Count("pk", filter=Q(zone_hit=True)),
        section_hits=Count("pk", filter=Q(section_hit=True)),
    )
    confirmed = counts["confirmed"]
    return counts | {
        f"{of}_rate": counts[f"{of}_hits"] / confirmed if confirmed else None for of in ("zone", "section")
    }
