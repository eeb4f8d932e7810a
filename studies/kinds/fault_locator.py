"""The `fault_locator` study."""

from collections.abc import Iterator, Mapping
from typing import Any

from rest_framework import serializers

from engine.feeder.locator.model_file import MAX_INDICATORS, MAX_VOLTAGE_METERS
from engine.feeder.locator.settings import MAX_ZONES, FaultLocatorSettings
from engine.feeder.locator.workflow import FaultLocator
from engine.feeder.sweep import warm
from engine.learn.evaluation.states import LabelledState
from studies.kinds.base import BASIC, AuditRequest, Kind, seed_field
from studies.kinds.parameters.feeders import FeederParameters
from studies.kinds.parameters.stress import NamesField
from studies.kinds.workflows import stages_of, store_training
from studies.models import Family, Network
from studies.networks.feeders import open_feeder

_SVM_SECONDS = {"none": 0, "lp_svm": 20, "both": 30}


class FaultLocatorParameters(FeederParameters):
    settings_type = FaultLocatorSettings

    preset = serializers.ChoiceField(
        [
            ("default", "Default: match against simulated faults"),
            ("published", "Published: the LP-SVM of Pérez et al."),
        ],
        style=BASIC | {"first": True},
        label="Preset",
        help_text="Keep the default for real use. The published preset learns from clean faults at the nodes, and "
        "is seldom right on real ones.",
    )
    zones = NamesField(
        most=MAX_ZONES,
        style=BASIC | {"template": "faults/zones_field.html"},
        label="Zones' head buses",
        help_text="Name the bus at the head of each zone, with commas. A line belongs to the nearest head at or "
        "above its far end. Leave it empty for up to ten zones, made from the topology and its "
        "switches.",
    )
    voltage_meters = NamesField(
        most=MAX_VOLTAGE_METERS,
        style=BASIC,
        label="Voltage meters",
        help_text=f"Name up to {MAX_VOLTAGE_METERS} buses, with commas. The locator uses the meters that report, "
        "and suggests where more would help.",
    )
    indicators = NamesField(
        most=MAX_INDICATORS,
        style=BASIC,
        label="Fault indicators",
        help_text=f"Name up to {MAX_INDICATORS} lines, with commas. Each indicator flags a fault on or beyond its "
        "line.",
    )
    svms = serializers.ChoiceField(
        [("lp_svm", "The LP-SVM"), ("both", "The LP-SVM and the classical SVM"), ("none", "None")],
        label="SVMs",
        help_text="These support vector machines also name the zone. They are trained for comparison, and the "
        "study is quicker without them.",
    )
    transient = serializers.BooleanField(
        label="Transient frequency",
        help_text="The SVMs are also given the frequency at which the voltage rings, as in the paper. It is slow "
        "to simulate.",
    )
    test_faults = serializers.IntegerField(
        label="Test faults", help_text="The stated accuracy is measured on this many fresh faults."
    )
    seed = seed_field("locator")

    def check(self, subject: Network) -> None:
        FaultLocatorSettings.among(self.validated_data).setup(open_feeder(subject))

    def cost(self, subject: Network) -> float:
        settings = FaultLocatorSettings.among(self.validated_data)
        nodes = subject.job.facts["nodes"]
        simulating = min(4 * nodes, 8000) * 70 * nodes * 1.3e-8
        ringing = settings.transient * nodes * 0.3
        return simulating + ringing + settings.test_faults * 0.008 + 4 + _SVM_SECONDS[settings.svms]


def _workflow(network: Network, parameters: Mapping[str, Any]) -> FaultLocator:
    return FaultLocator(open_feeder(network), FaultLocatorSettings.among(parameters))


def examine(request: AuditRequest) -> Iterator[LabelledState]:
    workflow = _workflow(request.network, request.parameters)
    workflow.stop = request.stop
    return workflow.fresh_states(request.model, request.count, request.rng)


KIND = Kind(
    "fault_locator",
    "Fault locator",
    "Builds a locator, which turns a relay's record into the zone and the line sections to search, "
    "each with its probability.",
    FaultLocatorParameters,
    stages_of(FaultLocator, lambda study: _workflow(study.required_network, study.parameters), store_training),
    takes=Family.FEEDER,
    order=55,
    warm=warm,
    examine=examine,
)
