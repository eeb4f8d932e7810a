"""The parameters that say what a study of many faults puts on the grid, and how it judges each."""

from typing import Any, ClassVar

from rest_framework import serializers

from engine.transient.disturbances import EventSettings, FaultSettings
from engine.workflow.settings import Settings
from studies.kinds.parameters.dynamic_data import DynamicParameters
from studies.kinds.parameters.events import CriteriaParameters, EventsField, SequencesField
from studies.kinds.parameters.outages import ContingenciesField

_EVENTS = {"group": "Contingencies and sequences of events"}


class FaultParameters(DynamicParameters, CriteriaParameters):
    settings_type: ClassVar[type[Settings]] = FaultSettings

    phases = serializers.ChoiceField(
        [(3, "Three-phase"), (1, "Single-phase to ground")],
        style={"basic": True},
        label="Faults are",
        help_text="A fault from one phase to ground is milder, and is worked out from the sequence data.",
    )

    def get_fields(self) -> dict[str, Any]:
        fields = super().get_fields()
        fields["criteria"].help_text = "A fault counts as stable only if it is shown to meet all of these."
        return fields


class EventParameters(FaultParameters):
    settings_type: ClassVar[type[Settings]] = EventSettings

    contingencies = ContingenciesField(
        style=_EVENTS,
        label="Outages",
        help_text="Each outage clears a fault at each of its ends in turn. List several elements together for a "
        "stuck breaker.",
    )
    events = EventsField(style=_EVENTS)
    sequences = SequencesField(
        style=_EVENTS,
        label="Named sequences",
        help_text="Each sequence is a list of events with a name. On the form, a row with no name belongs to the "
        "sequence above it.",
    )
