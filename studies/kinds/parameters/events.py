"""The parameters that give events, and the criteria by which a simulation of them is judged."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import orjson
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from engine.errors import name_some
from engine.transient.criteria import CRITERIA, Criteria
from engine.transient.events import MAX_EVENTS
from engine.workflow.settings import Settings
from studies.kinds.base import Parameters
from studies.kinds.parameters.ticks import TicksField
from studies.outages.fields import OUTAGES_SCHEMA, is_text

MAX_SEQUENCES = 5000
_MAX_BYTES = 200_000
_NUMBER = {"type": "number", "minimum": 0}
_EVENT = {
    "type": "object",
    "properties": {
        "time_s": _NUMBER,
        "fault": {"type": "string", "description": "Such as bus.16, or branch.21-22-1@25 for 25% along that line."},
        "duration_s": _NUMBER | {"description": "After which the fault clears itself."},
        "phases": {"type": "integer", "enum": [1, 3]},
        "r_pu": _NUMBER,
        "x_pu": _NUMBER,
        "clear": {"type": "string", "description": "The place of a fault, or all."},
        "open": OUTAGES_SCHEMA["items"],
        "close": {"oneOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}]},
    },
    "required": ["time_s"],
    "additionalProperties": False,
}
_EVENTS = {"type": "array", "items": _EVENT, "maxItems": MAX_EVENTS}
_SEQUENCE = {
    "type": "object",
    "properties": {"name": {"type": "string", "minLength": 1, "maxLength": 200}, "events": _EVENTS},
    "required": ["name", "events"],
    "additionalProperties": False,
}
_EDITOR = {"template": "dynamics/events_field.html"}
_LIMITS = {"group": "Limits of the criteria"}


def _checked(events: Any) -> list[Any]:
    """Only their outline, since the rest is checked against the network."""
    if not (isinstance(events, list) and all(isinstance(event, dict) for event in events)):
        raise serializers.ValidationError('Give a list of events, such as [{"time_s": 1, "open": "branch.1-2-1"}].')
    try:
        fits = len(events) <= MAX_EVENTS and len(orjson.dumps(events)) <= _MAX_BYTES
    except orjson.JSONEncodeError:
        raise serializers.ValidationError("An event holds a value that is too large or too deeply nested.") from None
    if not fits:
        raise serializers.ValidationError(f"A sequence can have {MAX_EVENTS} events, of {_MAX_BYTES:,} bytes in all.")
    return events


@extend_schema_field(_EVENTS)
class EventsField(serializers.Field[Any, Any, Any, Any]):
    """The form draws it as a table, with a row for each event."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options | {"style": _EDITOR | options.get("style", {})})

    def to_internal_value(self, data: Any) -> Any:
        return _checked(data)

    def to_representation(self, value: Any) -> Any:
        return value

    def in_words(self, value: Sequence[Mapping[str, Any]]) -> str:
        return " ".join(map(_event_in_words, value)) or "None"


@extend_schema_field({"type": "array", "items": _SEQUENCE, "maxItems": MAX_SEQUENCES})
class SequencesField(EventsField):
    """Lists of events, each with a name."""

    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, list) or len(data) > MAX_SEQUENCES:
            raise serializers.ValidationError(f"Give a list of up to {MAX_SEQUENCES:,} sequences.")
        for number, each in enumerate(data, 1):
            if not (isinstance(each, dict) and set(each) == {"name", "events"} and is_text(each["name"])):
                raise serializers.ValidationError(f"Sequence {number} needs a name and its events, and nothing else.")
            _checked(each["events"])
        return data

    def in_words(self, value: Sequence[Mapping[str, Any]]) -> str:
        return "; ".join(f"{each['name']}: {EventsField.in_words(self, each['events'])}" for each in value) or "None"


def elements_in_words(written: Any) -> str:
    elements = written.get("elements", "") if isinstance(written, Mapping) else written
    return " + ".join(map(str, elements)) if isinstance(elements, list | tuple) else str(elements)


def _event_in_words(event: Mapping[str, Any]) -> str:
    parts = [f"{key} {elements_in_words(event[key])}" for key in ("clear", "close", "open") if event.get(key)]
    if event.get("fault"):
        fault = f"{'single' if event.get('phases') == 1 else 'three'}-phase fault at {event['fault']}"
        figures = {"duration_s": " for {} s", "r_pu": ", R = {} pu", "x_pu": ", X = {} pu"}
        parts.append(fault + "".join(words.format(event[key]) for key, words in figures.items() if event.get(key)))
    return f"At {event.get('time_s')} s, {name_some(parts)}."


class CriteriaField(TicksField):
    def __init__(self, **options: Any) -> None:
        errors = {"empty": "Choose at least one criterion."}
        super().__init__(CRITERIA, most=len(CRITERIA), allow_empty=False, error_messages=errors, **options)
        self.child = serializers.ChoiceField(list(CRITERIA.items()))

    def to_internal_value(self, data: Any) -> Any:
        chosen = super().to_internal_value(data)
        return [name for name in CRITERIA if name in chosen]


def _limit(label: str, help_text: str) -> serializers.FloatField:
    return serializers.FloatField(label=label, help_text=help_text, style=_LIMITS)


class CriteriaParameters(Parameters):
    settings_type: ClassVar[type[Settings]] = Criteria

    criteria = CriteriaField(
        label="Criteria",
        help_text="A simulation fails if it breaks any of these criteria.",
    )
    max_spread_deg = _limit(
        "Widest spread of angles (°)",
        "Synchronism is lost when two rotor angles in one island come further apart than this.",
    )
    min_damping_pct = _limit("Least damping (%)", "The swings that last longest must have at least this damping ratio.")
    recovery_pct = _limit(
        "Voltage recovers to (%)", "After a fault, every bus with load must regain this share of its starting voltage."
    )
    recovery_s = _limit("Recovery within (s)", "The voltage must have recovered so long after the fault starts.")
    sag_s = _limit(
        "Longest later sag (s)",
        "Once it has recovered, a voltage may fall below the recovery level again for this long.",
    )
    dip_pct = _limit("Deep dip below (%)", "A voltage below this share of its starting value is in a deep dip.")
    dip_s = _limit("Longest deep dip (s)", "Once it has recovered, a voltage may stay in a deep dip for this long.")
    nadir_hz = _limit(
        "Lowest frequency (Hz)",
        "Each island's frequency must stay above this. Leave it empty for 59.5 Hz in a 60 Hz grid, or "
        "49 Hz in a 50 Hz one, where load shedding usually starts.",
    )
