"""The parameters that say how a P-V study loads the grid."""

import re
from typing import Any, ClassVar

from rest_framework import serializers

from engine.powerflow.settings import PowerFlowSettings, StressSettings
from engine.workflow.settings import Settings
from studies.kinds.base import BASIC, Parameters

_DIRECTION = {"group": "Direction of stress"}


def split_names(text: str) -> list[str]:
    return [name.strip() for name in re.split("[,;\n]", text) if name.strip()]


class NamesField(serializers.ListField):
    """A list of names, which may also be written as one text with commas."""

    def __init__(self, *, most: int = 10_000, **options: Any) -> None:
        options.setdefault("default", [])
        super().__init__(child=serializers.CharField(max_length=2000), max_length=most, **options)

    def to_internal_value(self, data: Any) -> Any:
        return super().to_internal_value(split_names(data) if isinstance(data, str) else data)


class PowerFlowParameters(Parameters):
    settings_type: ClassVar[type[Settings]] = PowerFlowSettings

    q_limits = serializers.BooleanField(
        label="Reactive limits",
        help_text="If these apply, a generator stays at its reactive limit until its voltage crosses the setpoint "
        "again. Without them, voltages and margins look better than they are.",
    )


class StressParameters(Parameters):
    settings_type: ClassVar[type[Settings]] = StressSettings

    assumptions = serializers.ChoiceField(
        [("ratings", "Within MW ratings"), ("textbook", "Textbook: no MW limits")],
        style=BASIC,
        label="Generation",
        help_text="Within ratings, units rise until their MW ratings, and those with reserve take the rest. The "
        "textbook's margins may use capacity that does not exist, and its slack has no reactive limit.",
    )
    sink = NamesField(
        style=_DIRECTION,
        label="Load grows in",
        help_text="Name the sink, where the load grows at constant power factor, such as area.2, zone.7 or "
        "bus.14. Leave it empty for the whole system.",
    )
    source = NamesField(  # type: ignore[assignment]
        style=_DIRECTION,
        label="Supplied from",
        help_text="Name the areas, zones or buses whose units supply the added load. Leave it empty for all units.",
    )
    pick_up = serializers.ChoiceField(
        [("output", "By output"), ("reserve", "By reserve"), ("slack", "By the slack alone")],
        style=_DIRECTION,
        label="Pick-up",
        help_text="The supplying units share the added load in proportion to their output or to their reserve, or "
        "the slack takes it all.",
    )
    taps = serializers.ChoiceField(
        [("locked", "Locked"), ("regulating", "Regulating by steps")],
        label="Tap changers",
        help_text="Regulating tap changers step to hold their voltage bands as the load grows. Locked ones stay "
        "as in the case.",
    )
    shunts = serializers.ChoiceField(
        [("locked", "Locked"), ("regulating", "Regulating by blocks")],
        label="Switched shunts",
        help_text="Regulating shunts switch blocks to hold their voltage bands as the load grows. Locked ones "
        "stay as in the case.",
    )
