"""The `voltage_rules` study."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from rest_framework import serializers

from engine.grid.metered import meters_fit, read_metered
from engine.grid.selection import parse_interface
from engine.learn.evaluation.states import LabelledState
from engine.learn.recipe import LEARNERS, SELECTIONS
from engine.powerflow.variation import Variation
from engine.voltage.rules.settings import VoltageRulesSettings
from engine.voltage.rules.workflow import VoltageRules, band_metrics
from engine.voltage.screen import screen_effort
from studies.kinds.base import BASIC, AuditRequest, Kind, seed_field
from studies.kinds.parameters.file_field import TableField
from studies.kinds.parameters.large_grids import ScaledParameters
from studies.kinds.parameters.states import StateParameters
from studies.kinds.parameters.stress import NamesField
from studies.kinds.workflows import stages_of, store_training
from studies.models import Network
from studies.networks.services import open_network
from studies.series.services import with_series

_LEARNING = {"group": "Learning"}


def _count(label: str, help_text: str) -> serializers.IntegerField:
    return serializers.IntegerField(label=label, help_text=help_text, style=_LEARNING)


def _switch(label: str, help_text: str) -> serializers.BooleanField:
    return serializers.BooleanField(label=label, help_text=help_text, style=_LEARNING)


class EdgesField(serializers.ListField):
    """Two numbers, which may also be written as one text, with or without their unit."""

    def __init__(self, unit: str, replaced_by: str = "", **options: Any) -> None:
        self._unit = re.compile(rf"(?<=\d) ?{unit}", re.IGNORECASE)
        style = BASIC | {"first": True, "replaced_by": replaced_by}
        super().__init__(child=serializers.FloatField(), min_length=2, max_length=2, style=style, **options)

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, str):
            plain = self._unit.sub("", data).replace("\N{MINUS SIGN}", "-")
            data = re.split(r" ?[;,] ?| ", " ".join(plain.split()))
        try:
            low, high = super().to_internal_value(data)
        except (serializers.ValidationError, ValueError):
            raise serializers.ValidationError(
                "Give two numbers, such as 0, 200 or 1.5, 5. Use a decimal point, and no thousands separator."
            ) from None
        return [low, high]


class VoltageRulesParameters(StateParameters, ScaledParameters):
    settings_type = VoltageRulesSettings

    preset = serializers.ChoiceField(
        [("operations", "Operations: short rules for noisy meters"), ("published", "Published: as in the paper")],
        style=BASIC | {"first": True},
        label="Preset",
        help_text="The preset sets the other defaults. Keep Operations for real use. Published repeats Meng et "
        "al.'s experiment.",
    )
    margin_basis = serializers.ChoiceField(
        [("present", "The grid as it is"), ("worst_contingency", "The grid after its worst outage")],
        style=BASIC | {"first": True},
        label="What are the rules for?",
        help_text="The first asks how near collapse the grid is now. The second asks how near it would be if the worst "
        "of the listed outages happened next.",
    )
    edges_pct = EdgesField(
        "%",
        replaced_by="edges_mw",
        label="Class edges (%)",
        help_text="Give two margins. A state is an emergency under the first, and an alert under the second. With "
        "a sink, they are shares of the sink's load.",
    )
    edges_mw = EdgesField(
        "MW",
        label="Or in MW",
        help_text="Give the two edges in MW instead, such as 0, 200. After the worst outage, an edge at 0 means "
        "“survives every outage”.",
    )
    max_rules = serializers.IntegerField(
        style=BASIC,
        label="Most rules",
        help_text="An operator can work with about 60 rules. Leave it empty for no cap.",
    )
    max_measurements = serializers.IntegerField(
        style=BASIC,
        label="Most measurements",
        help_text="The study chooses this many measurements, and the whole model then needs no others. Leave it "
        "empty for no cap.",
    )
    noise = serializers.BooleanField(
        label="Measurement noise",
        help_text="The rules are trained and tested with meter errors of 0.002 pu, 0.1°, 1 MW and 1 Mvar.",
    )
    meters = TableField(
        meters_fit,
        style={"template": "runs/meters_field.html"},
        label="Metered points",
        help_text="The rules use only these points. Give names such as bus.14 or gen.30-1.q_mvar, one a line, or "
        "a CSV or XLSX table of them. Leave it empty for any point.",
    )
    prior_outages = NamesField(
        style={"group": "Operating states"},
        label="Prior outages",
        help_text="Name what may be out already, such as branch.21-22-1. Leave it empty for the study's own outages.",
    )
    interfaces = NamesField(
        most=100,
        label="Interfaces",
        help_text="Name up to 100 flows that the rules may test, such as area.1 > area.2 for all the ties between "
        "two areas.",
    )
    learner = serializers.ChoiceField(
        [(name, LEARNERS[name].title) for name in ("rule_list", "c45")],
        style=_LEARNING,
        label="Learner",
        help_text="A rule list is read in order, and its first rule that holds gives the answer. C4.5 gives a "
        "decision tree, as in the paper.",
    )
    selection = serializers.ChoiceField(
        [(name, SELECTIONS[name].title) for name in ("relieff", "none")],
        style=_LEARNING,
        label="Attribute selection",
        help_text="Relief-F ranks the attributes, and only the best go to the learner, as in the paper.",
    )
    miss_cost = serializers.FloatField(
        style=_LEARNING,
        label="Cost of a miss",
        help_text="This is the cost of too mild a class, where a false alarm costs 1. Above 1, an emergency that "
        "is called normal costs 8 times this.",
    )
    sum_terms = _count(
        "Terms in a sum",
        "A condition may test a weighted sum of up to this many readings. With 1, each tests a single reading.",
    )
    derived_attributes = _switch(
        "Derived attributes", "The rules may also test reserves, interface flows and the key buses' voltages together."
    )
    steering = _switch(
        "Sample where it matters",
        "The study adds states where the rules are wrong or unsure, for as long as that helps.",
    )
    second_opinion = _switch(
        "Second opinion", "Each answer also gets an estimate of the margin, in % and MW. That may need more meters."
    )
    trade_offs = _switch(
        "Trade-offs",
        "The study also finds the accuracy with no caps, with fewer rules and with few meters. That takes longer.",
    )
    load_patterns = _count(
        "Load patterns",
        "This many P-V curves are traced for each outage, or in all if the rules are for after the worst "
        "outage. Leave it empty to go by the number of curves.",
    )
    curves = serializers.IntegerField(
        style=_LEARNING | {"replaced_by": "load_patterns"},
        label="Curves",
        help_text="About this many P-V curves are shared among the outages. Leave it empty for a few thousand, or "
        "fewer on a large grid.",
    )
    points_per_band = serializers.IntegerField(
        style=_LEARNING,
        label="Points per class",
        help_text="This many states of each class are taken from each curve.",
    )
    key_buses = _count(
        "Key buses",
        "This many of the buses that take most part in a collapse are kept. Leave it empty, and the study "
        "chooses the number.",
    )
    key_branches = _count(
        "Key branches", "This many branches are kept in the same way. Leave it empty, and the study chooses the number."
    )
    key_generators = _count(
        "Key generators",
        "This many generators are kept in the same way. Leave it empty, and the study chooses the number.",
    )
    attributes_kept = _count(
        "Attributes kept",
        "This many of Relief-F's best attributes are kept. Giving a number turns Relief-F on. Leave it "
        "empty, and the study chooses.",
    )
    seed = seed_field("rules")

    def workflow(self, subject: Network) -> VoltageRules:
        return _workflow(subject, self.validated_data)

    def cost(self, subject: Network) -> float:
        workflow = self.workflow(subject)
        settings = workflow.settings
        network = workflow.network
        outages = len(workflow.outages) - 1
        curves = workflow.curve_count
        if settings.margin_basis == "present":
            traced = curves * (1 + settings.points_per_band / 6) * (3 if settings.steering else 1)
        else:
            traced = settings.pilot_states(network.bus_count, outages) * screen_effort(outages)
            traced += curves * (1 + settings.screening(network.bus_count, outages) + settings.points_per_band / 3)
        traced += 3 * (1 + workflow.kept_count)
        learning = 1e-3 if settings.learner == "rule_list" else 3e-4
        tracing = workflow.weighing_seconds + traced * (5e-4 + 8e-6 * network.bus_count)
        return float(tracing + curves * settings.samples_per_curve * learning)

    def variation(self, subject: Network) -> Variation:
        return self.workflow(subject).variation

    def check(self, subject: Network) -> None:
        super().check(subject)
        network = open_network(subject)
        for text in self.validated_data["interfaces"]:
            parse_interface(network, text)
        if self.validated_data["meters"]:
            read_metered(network, self.validated_data["meters"])


def _workflow(network: Network, parameters: Mapping[str, Any]) -> VoltageRules:
    return VoltageRules(open_network(network), VoltageRulesSettings.among(with_series(parameters)))


def examine(request: AuditRequest) -> Iterator[LabelledState]:
    workflow = _workflow(request.network, request.parameters)
    workflow.stop = request.stop
    return workflow.fresh_states(request.model, request.count, request.rng)


KIND = Kind(
    "voltage_rules",
    "Voltage rules",
    "Learns short rules that say when the grid is in the normal, alert or emergency state, with a "
    "margin beside each answer.",
    VoltageRulesParameters,
    stages_of(VoltageRules, lambda study: _workflow(study.required_network, study.parameters), store_training),
    order=0,
    examine=examine,
    more_metrics=band_metrics,
)
