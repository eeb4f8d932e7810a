"""The `severity` study."""

from collections.abc import Iterator, Mapping
from typing import Any

from rest_framework import serializers

from engine.learn.evaluation.states import LabelledState
from engine.voltage.severity.settings import USUAL_CONTINGENCIES, USUAL_STATES, USUAL_THRESHOLD, SeveritySettings
from engine.voltage.severity.workflow import ContingencySeverity
from studies.kinds.base import BASIC, AuditRequest, Kind, seed_field
from studies.kinds.parameters.large_grids import ScaledParameters
from studies.kinds.parameters.outages import ContingenciesField
from studies.kinds.parameters.states import StateParameters
from studies.kinds.workflows import stages_of, store_training
from studies.models import Network
from studies.networks.services import open_network
from studies.series.services import with_series

# CPU seconds: for a curve, a fixed part and a part for each bus; and for learning one estimator from one state.
_CURVE_SECONDS = 6e-4
_BUS_SECONDS = 6e-6
_LEARNING_SECONDS = 9e-4
_PRIORS_HELP = (
    "Name what may be out already, such as branch.21-22-1. Leave it empty for the contingencies "
    "themselves. Apart from units that are off, the model answers for no other outage."
)


class SeverityParameters(ScaledParameters, StateParameters):
    settings_type = SeveritySettings

    contingencies = ContingenciesField(
        style=BASIC,
        label="Contingencies",
        help_text="The model estimates the margin that is left after each of the worst of these.",
    )
    worst = serializers.IntegerField(
        style=BASIC,
        label="How many of the worst",
        help_text="They are ranked by their margins in the case. Leave it empty for all of a list, or else for "
        f"the worst {USUAL_CONTINGENCIES}.",
    )
    threshold_mw = serializers.FloatField(
        style=BASIC,
        label="Threshold (MW)",
        help_text="A state is insecure if any contingency leaves less margin than this. Leave it empty for "
        f"{USUAL_THRESHOLD:.0%} of the case's load, or on a large grid of the sink's.",
    )
    states = serializers.IntegerField(
        style=BASIC,
        label="States",
        help_text="This many operating states are simulated. The model learns from seven in ten of them. "
        f"Leave it empty for {USUAL_STATES:,}, or fewer on a large grid.",
    )
    noise = serializers.BooleanField(
        label="Measurement noise",
        help_text="The model is trained and tested with meter errors of 0.002 pu, 1 MW and 1 Mvar. Without them, "
        "real readings get no answer.",
    )
    seed = seed_field("model")

    def get_fields(self) -> dict[str, Any]:
        fields = super().get_fields()
        fields["prior_outages"].help_text = _PRIORS_HELP
        return fields

    def workflow(self, subject: Network) -> ContingencySeverity:
        return _workflow(subject, self.validated_data)

    def cost(self, subject: Network) -> float:
        workflow = self.workflow(subject)
        curve = _CURVE_SECONDS + _BUS_SECONDS * workflow.network.bus_count
        margins = workflow.state_count * (1 + workflow.settings.studied_count)
        return workflow.weighing_seconds + workflow.kept_count * curve + margins * (curve + _LEARNING_SECONDS)


def _workflow(network: Network, parameters: Mapping[str, Any]) -> ContingencySeverity:
    return ContingencySeverity(open_network(network), SeveritySettings.among(with_series(parameters)))


def examine(request: AuditRequest) -> Iterator[LabelledState]:
    workflow = _workflow(request.network, request.parameters)
    workflow.stop = request.stop
    return workflow.fresh_states(request.model, request.count, request.rng, request.original)


KIND = Kind(
    "severity",
    "Contingency severity",
    "Learns how many MW of margin would remain if a unit or a line tripped now, and what decides that.",
    SeverityParameters,
    stages_of(ContingencySeverity, lambda study: _workflow(study.required_network, study.parameters), store_training),
    order=45,
    examine=examine,
)
