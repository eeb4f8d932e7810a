"""The parameters that every study of a feeder has: its meter, its source, its switches and its generators."""

import math
import re
from collections.abc import Mapping
from typing import Any, ClassVar

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from engine.feeder.settings import MAX_SOURCE_OHM, FeederSettings
from engine.workflow.settings import Settings
from studies.kinds.base import BASIC, Parameters

_MAX_SWITCHES = 10_000


class NumbersField(serializers.ListField):
    """A list of numbers, which may also be written as one text with commas."""

    def __init__(self, low: float, high: float, **options: Any) -> None:
        super().__init__(child=serializers.FloatField(min_value=low, max_value=high), **options)

    def to_internal_value(self, data: Any) -> Any:
        numbers = super().to_internal_value(re.findall(r"[^\s,;\[\]]+", data) if isinstance(data, str) else data)
        if any(map(math.isnan, numbers)):
            raise serializers.ValidationError("Each must be a number.")
        return numbers


@extend_schema_field({"type": "object", "additionalProperties": {"type": "string", "enum": ["open", "closed"]}})
class SwitchesField(serializers.Field[Any, Any, Any, Any]):
    """Positions by line, which may also be written as `sw2=open, tie=closed`."""

    def to_internal_value(self, data: Any) -> dict[str, str]:
        if isinstance(data, str):
            data = dict(item.partition("=")[::2] for item in re.split("[,;\n]", data) if item.strip())
        if not isinstance(data, Mapping) or len(data) > _MAX_SWITCHES:
            raise serializers.ValidationError('Give each switch a position, as in {"sw2": "open", "tie": "closed"}.')
        positions = {str(name).strip().lower(): str(state).strip().lower() for name, state in data.items()}
        for name, state in positions.items():
            if state not in ("open", "closed") or not name.isprintable():
                raise serializers.ValidationError(f"{name[:100]!r} must be a line's name, and either open or closed.")
        return positions

    def to_representation(self, value: dict[str, str]) -> dict[str, str]:
        return value

    def in_words(self, value: Any) -> str:
        """On a refused form, it is still the text that was typed."""
        positions = value if isinstance(value, str) else ", ".join(f"{line} {state}" for line, state in value.items())
        return positions or "As in the file"


class FeederParameters(Parameters):
    settings_type: ClassVar[type[Settings]] = FeederSettings

    meter = serializers.CharField(
        max_length=200,
        style=BASIC | {"first": True, "template": "networks/feeders/meter_field.html"},
        label="Meter",
        help_text="Name the line on which the relay measures. It reads the line's first terminal, which should "
        "face the source.",
    )
    source_ohm = NumbersField(
        0,
        MAX_SOURCE_OHM,
        min_length=2,
        max_length=2,
        error_messages=dict.fromkeys(("min_length", "max_length"), "Give two numbers: resistance and reactance."),
        style=BASIC,
        label="Source impedance (Ω)",
        help_text="Give the resistance and the reactance at the source's own voltage, such as 0.035, 0.277. Leave "
        "it empty for the file's.",
    )
    switches = SwitchesField(
        style={"group": "Switches", "template": "networks/feeders/switches_field.html", "several": True},
        label="Switch positions",
        help_text="Give only the positions that differ from the file's. Any line can be opened, and loops are allowed.",
    )
    generators = serializers.ChoiceField(
        [("machines", "As rotating machines"), ("snapshot", "As in the power flow, with no current of their own")],
        label="Generators feed a fault",
        help_text="This applies to each Generator in the file, unless it is an inverter (OpenDSS model 7).",
    )
