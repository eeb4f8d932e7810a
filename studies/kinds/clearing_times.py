"""The `clearing_times` study."""

from typing import Any

from rest_framework import serializers

from engine.transient.clearing_times import ClearingTimes, ClearingTimesSettings
from engine.transient.simulator import warm
from studies.dynamics.sources import choose, study_dynamics
from studies.kinds.base import BASIC, Compared, Kind
from studies.kinds.parameters.disturbances import EventParameters
from studies.kinds.parameters.stress import NamesField, PowerFlowParameters
from studies.kinds.workflows import stages_of, store_summary
from studies.models import Network, Study
from studies.networks.services import open_network

_ON_LINES = {"group": "Faults along lines"}
_EVENTS_HELP = "The study varies how long the first fault lasts. Later events keep their delay from its clearing."


class ClearingTimesParameters(EventParameters, PowerFlowParameters):
    settings_type = ClearingTimesSettings

    buses = NamesField(
        style=BASIC,
        label="Faulted buses",
        help_text="Name buses or areas, such as 16, bus.29 or area.2. Leave it empty for every bus, or for none "
        "if you give outages or events.",
    )
    lines = NamesField(
        style=_ON_LINES,
        label="Faulted lines",
        help_text="Name lines such as branch.21-22-1, or write “all”. Leave it empty for none.",
    )
    positions_pct = NamesField(
        most=21,
        style=_ON_LINES,
        label="Places along each line (%)",
        help_text="Give distances from the line's first bus, such as 0, 25, 100. Leave it empty for both ends.",
    )
    line_clearing = serializers.ChoiceField(
        [("trip", "By tripping the line"), ("reclose", "With the line reclosed at once")],
        style=_ON_LINES,
        label="Cleared",
        help_text="This says how a fault on a line ends. A fault at a bus is always cleared with no line tripped.",
    )
    reclose_s = serializers.FloatField(
        style=_ON_LINES,
        label="Reclosed after (s)",
        help_text="A tripped line stays open for this long. Leave it empty if the line stays open for good.",
    )

    def get_fields(self) -> dict[str, Any]:
        fields = super().get_fields()
        fields["events"].help_text = _EVENTS_HELP
        return fields

    def check(self, subject: Network) -> None:
        super().check(subject)
        self.check_dynamics(subject)
        settings = ClearingTimesSettings.among(self.validated_data)
        settings.checked_fleet(open_network(subject), choose(subject, self.validated_data["dynamic_data"]).read())
        settings.faults(open_network(subject))

    def cost(self, subject: Network) -> float:
        dynamics = choose(subject, self.validated_data["dynamic_data"]).read()
        workflow = ClearingTimes(open_network(subject), dynamics, ClearingTimesSettings.among(self.validated_data))
        return 0.2 + len(workflow.faults) * workflow.seconds_per_fault


def workflow_of(study: Study) -> ClearingTimes:
    return ClearingTimes(
        open_network(study.required_network), study_dynamics(study), ClearingTimesSettings.among(study.parameters)
    )


KIND = Kind(
    "clearing_times",
    "Clearing times",
    "Finds how long each fault may last before a machine loses synchronism, or another criterion fails.",
    ClearingTimesParameters,
    stages_of(ClearingTimes, workflow_of, lambda step, result: store_summary(step, result.summary, result.tables)),
    order=60,
    warm=warm,
    compared=Compared("Clearing times", "clearing_times", ("bus", "line", "position_pct"), "cct_s"),
)
