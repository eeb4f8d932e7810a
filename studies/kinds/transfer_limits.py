"""The `transfer_limits` study."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from rest_framework import serializers

from engine.learn.evaluation.states import LabelledState
from engine.transfer_stability import StableTransferLimits, StableTransferSettings
from engine.transient.dynamics import Dynamics
from engine.voltage.transfer.bounds import CAUSE_WORDS, CAUSES, COLLAPSE
from engine.voltage.transfer.settings import USUAL_STATES
from studies.dynamics.sources import audited_dynamics, choose, simulates, study_dynamics
from studies.kinds.base import BASIC, AuditRequest, Compared, Kind, seed_field
from studies.kinds.parameters.disturbances import FaultParameters
from studies.kinds.parameters.large_grids import ScaledParameters
from studies.kinds.parameters.outages import ContingenciesField
from studies.kinds.parameters.states import StateParameters
from studies.kinds.parameters.stress import NamesField
from studies.kinds.parameters.ticks import TicksField
from studies.kinds.workflows import stages_of, store_training
from studies.models import Network, Study
from studies.networks.services import open_network
from studies.series.services import with_series

_FIRST = BASIC | {"first": True}
_TRANSIENT = "Transient instability, where it is a cause"
_PRIORS_HELP = (
    "Name what may be out already, such as branch.21-22-1. Leave it empty for the ties that carry "
    "most. Each lowers the limit by an offset of its own. Apart from units that are off, the model "
    "answers for no other outage."
)


class TransferLimitsParameters(ScaledParameters, StateParameters, FaultParameters):
    settings_type = StableTransferSettings

    sink = NamesField(
        style=_FIRST,
        label="Flow into",
        help_text="You must name the sink: the pocket whose import is limited, such as zone.7, area.2, or bus.14, "
        "bus.15.",
    )
    source = NamesField(  # type: ignore[assignment]
        style=_FIRST,
        label="Supplied from",
        help_text="Name the areas, zones or buses whose units supply the added load. Leave it empty for all units.",
    )
    contingencies = ContingenciesField(
        style=BASIC,
        label="Contingencies",
        help_text="The limit holds after each of these, and those that can set it get an equation. On a large "
        "network, list only the pocket's own, which is far quicker.",
    )
    causes = TicksField(
        {cause: words.capitalize() for cause, words in CAUSE_WORDS.items()},
        default=[COLLAPSE],
        label="What limits the flow",
        help_text="A voltage collapse always limits it. After an outage, the emergency ratings apply. Capacity "
        "counts only where generation stays within its MW ratings.",
    )
    risk_pct = serializers.FloatField(
        style=BASIC,
        label="Risk (%)",
        help_text="The stated limit may be above the true one in this share of the states. A lower risk gives a "
        "lower limit, and needs more states.",
    )
    max_terms = serializers.IntegerField(
        style=BASIC,
        label="Most terms in an equation",
        help_text="Each equation has at most this many terms, beside its constant.",
    )
    terms = NamesField(
        label="Only these terms",
        help_text="Name the terms allowed, such as gen.30-1.status, gen.32-1 or sink.p_mw. Leave it empty for any "
        "status, output, setpoint, shunt or load outside the sink, and sums of these.",
    )
    states = serializers.IntegerField(
        label="States",
        help_text=f"This many operating states are simulated. Leave it empty for {USUAL_STATES[1]:,}, or fewer "
        "on a large network.",
    )
    noise = serializers.BooleanField(
        label="Measurement noise", help_text="The equations are fitted and tested with meter errors of 1 MW and 1 Mvar."
    )
    seed = seed_field("model")
    clearing_s = serializers.FloatField(
        label="Clearing time (s)",
        help_text="Each outage clears a fault of this length, at each of its ends in turn. It counts only if "
        "transient instability limits the flow.",
    )

    def get_fields(self) -> dict[str, Any]:
        fields = super().get_fields()
        fields["prior_outages"].help_text = _PRIORS_HELP
        # Most studies simulate nothing, so all that a simulation takes is folded into one section.
        for name in (*FaultParameters._declared_fields, "clearing_s"):
            fields[name].style = fields[name].style | {"group": _TRANSIENT, "used_if": simulates}
        return fields

    def validate_causes(self, causes: list[str]) -> list[str]:
        named = [cause.lower().replace(" ", "_") for cause in causes]
        if unknown := [cause for cause in named if cause not in CAUSES]:
            raise serializers.ValidationError(f"“{unknown[0][:100]}” is no cause. Use any of {', '.join(CAUSES)}.")
        return list(dict.fromkeys([COLLAPSE, *named]))

    def check(self, subject: Any) -> None:
        super().check(subject)
        if simulates(self.validated_data):
            self.check_dynamics(subject)
        self.workflow(subject).check_settings()

    def cost(self, subject: Network) -> float:
        workflow = self.workflow(subject)
        return workflow.size.seconds + workflow.weighing_seconds

    def workflow(self, subject: Network) -> StableTransferLimits:
        given = self.validated_data
        return _workflow(subject, given, lambda: choose(subject, given["dynamic_data"]).read())


def _workflow(
    network: Network, parameters: Mapping[str, Any], dynamics: Callable[[], Dynamics]
) -> StableTransferLimits:
    settings = StableTransferSettings.among(with_series(parameters))
    return StableTransferLimits(open_network(network), dynamics() if settings.simulates else None, settings)


def workflow_of(study: Study) -> StableTransferLimits:
    return _workflow(study.required_network, study.parameters, lambda: study_dynamics(study))


def examine(request: AuditRequest) -> Iterator[LabelledState]:
    given = request.parameters
    workflow = _workflow(request.network, given, lambda: audited_dynamics(request.network, given["dynamic_data"]))
    workflow.stop = request.stop
    return workflow.fresh_states(request.model, request.count, request.rng)


KIND = Kind(
    "transfer_limits",
    "Transfer limits",
    "Finds how many MW may flow into a load pocket, as short equations of what the dispatcher knows and sets.",
    TransferLimitsParameters,
    stages_of(StableTransferLimits, workflow_of, store_training),
    order=35,
    examine=examine,
    compared=Compared("Mean true limit", "prior_outages", ("prior_outage",), "mean_limit_mw"),
)
