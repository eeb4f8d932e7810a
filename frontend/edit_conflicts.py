"""What the page of a refused edit shows: each value as it stands and as it was sent, in a form that saves again."""

import csv
import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from django.db.models import Model
from django.http import QueryDict

from engine.grid.contingencies import Outage
from engine.learn.models.rules import exact
from frontend.outage_text import to_text
from studies.core.edits import Collision, EditConflictError
from studies.models import Network, TrainedModel
from studies.monitors.models import Monitor
from studies.monitors.tags import COLUMNS
from studies.registry.models import RegisteredModel, Version
from studies.runs.parameter_text import as_typed
from studies.teams.models import Role

TITLES = {
    "stale_after_s": "Stale after (seconds)",
    "keep_snapshots": "Snapshots kept",
    "keep_days": "Days kept",
    "hold_off_s": "Alarm hold-off (seconds)",
    "keep_values_s": "Values expire after (seconds)",
    "frozen_after_s": "Frozen after (seconds)",
    "good_flags": "Good quality flags",
    "production": "Version in production",
    "occurred_at": "Time of the fault",
    "ct_ratio": "CT ratio",
    "vt_ratio": "VT ratio",
    "voltage_unit": "Voltage unit",
    "current_unit": "Current unit",
    "reverse_currents": "The CTs are wired the other way round",
    **{f"v{phase}": f"Channel of voltage {phase.upper()}" for phase in "abc"},
    **{f"i{phase}": f"Channel of current {phase.upper()}" for phase in "abc"},
}


@dataclass(frozen=True)
class Entry:
    """A value as a form holds it."""

    typed: str
    option: str = ""
    """Its title, if it is chosen from a list."""


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    cause: str
    present: Entry
    wanted: Entry
    untouched: bool
    in_form: bool
    """If not, the edit is an operation such as an approval, which is done whole or not at all."""


def entry(record: Model, name: str, value: Any) -> Entry:
    """For one of the record's `editable_values`."""
    match name:
        case "tags" if isinstance(record, Monitor):
            text = io.StringIO()
            rows = ([tag["tag"], tag["measurement"], tag["sign"], exact(tag["scale"])] for tag in value)
            csv.writer(text, lineterminator="\n").writerows([COLUMNS, *rows])
            return Entry(text.getvalue())
        case "outages":
            return Entry(to_text(map(Outage.parse, value)))
        case "model" if isinstance(record, Monitor):
            followed = RegisteredModel.objects.filter(pk=value).first()
            reference = f"{followed.team}/{followed}@production" if followed else ""
            return Entry(reference, reference or "None")
        case "model" | "network" | "production":
            kind: Any = {"model": TrainedModel, "network": Network, "production": Version}[name]
            return Entry(as_typed(value), str(kind.objects.filter(pk=value).first()))
        case "role":
            return Entry(value, Role(value).label)
        case "published":
            return Entry(as_typed(value), "Yes" if value else "No")
    return Entry(as_typed(value))


def _rows(record: Model, collision: Collision, posted: QueryDict) -> Iterator[Row]:
    """A value with parts, such as an event's wiring, has an input for each part."""
    name = collision.name
    present = collision.present
    wanted = collision.wanted
    if isinstance(wanted, Mapping):
        for part in present | wanted:
            old, new = (Entry(as_typed(parts.get(part))) for parts in (present, wanted))
            if old != new:
                yield Row(part, TITLES.get(part, part), collision.cause, old, new, collision.untouched, in_form=True)
    else:
        title = TITLES.get(name, name.replace("_", " ").capitalize())
        old, new = (entry(record, name, value) for value in (present, wanted))
        yield Row(name, title, collision.cause, old, new, collision.untouched, in_form=name in posted)


def conflict_context(conflict: EditConflictError, posted: QueryDict) -> dict[str, Any]:
    record = conflict.record
    rows = [row for collision in conflict.collisions for row in _rows(record, collision, posted)]
    # A browser cannot send a file again, so what was read from one goes on as text.
    read = {name: entry(record, name, value).typed for name, value in conflict.wanted.items() if name in posted}
    sent = posted.dict() | read | {"revision": conflict.revision}
    shown = {"csrfmiddlewaretoken", *(row.name for row in rows)}
    return {
        "record": record,
        "back": (record if hasattr(record, "get_absolute_url") else record.team).get_absolute_url(),  # type: ignore[attr-defined]
        "rows": rows,
        "hidden": {name: text for name, text in sent.items() if name not in shown}.items(),
    }
