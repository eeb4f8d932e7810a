"""The parameters of the `transient_rules` study."""

from typing import Any

from rest_framework import serializers

from engine.transient.rules.settings import CHOSEN_FAULTS, TransientRulesSettings
from studies.dynamics.sources import choose
from studies.kinds.base import BASIC, seed_field
from studies.kinds.parameters.disturbances import EventParameters
from studies.kinds.parameters.states import StateParameters
from studies.kinds.parameters.stress import NamesField, PowerFlowParameters
from studies.models import Network
from studies.networks.services import open_network
from studies.series.services import with_series

_STATES = {"group": "Operating states"}
_FAULTS = {"group": "Faults"}
_LEARNING = {"group": "Learning"}
_EVENTS_HELP = "A sequence runs as it is written. With outages or events, only the faults that you name are added."


def _count(label: str, help_text: str, style: dict[str, str]) -> serializers.IntegerField:
    return serializers.IntegerField(label=label, help_text=help_text, style=style)


class TransientRulesParameters(EventParameters, StateParameters, PowerFlowParameters):
    settings_type = TransientRulesSettings

    preset = serializers.ChoiceField(
        [("operations", "Operations: varied faults"), ("published", "Published: as in the paper")],
        style=BASIC | {"first": True},
        label="Preset",
        help_text="The preset sets the other defaults. Keep Operations for real use. Published repeats the "
        "paper's 12 load levels, 5 dispatches and 80 faults of 0.1 s.",
    )
    mode = serializers.ChoiceField(
        [("post_fault", "After a fault: on the swing"), ("preventive", "Preventive: on flows")],
        style=BASIC,
        label="Rules",
        help_text="Rules after a fault read the first cycles of the swing, and suit emergency control. Preventive "
        "rules read outputs and flows before any fault, and give limits to operate within.",
    )
    faults = NamesField(
        style=BASIC,
        label="Faults at",
        help_text="Name places such as bus.16, branch.21-22-1 or area.2. Leave it empty for anywhere, or in "
        f"preventive rules for the {CHOSEN_FAULTS} most severe buses.",
    )
    clearing_high_s = serializers.FloatField(
        style=BASIC,
        label="Longest clearing time (s)",
        help_text="In preventive rules, every fault lasts this long. Leave it empty for the time that makes about "
        "30% of the samples unstable.",
    )
    clearing_low_s = serializers.FloatField(
        style=_FAULTS,
        label="Shortest clearing time (s)",
        help_text="Clearing times are drawn evenly from this up to the longest. Preventive rules do not use it.",
    )
    line_faults = serializers.ChoiceField(
        [("either", "Reclosed or left open"), ("reclosed", "Reclosed"), ("tripped", "Left open")],
        style=_FAULTS,
        label="A faulted line is",
        help_text="With the first choice, half the faulted lines are left open. A line that is the only way to "
        "some bus is always reclosed.",
    )
    reclose_s = serializers.FloatField(
        style=_FAULTS,
        label="Reclosed after (s)",
        help_text="A line that is left open is reclosed after this long. Leave it empty if the line stays open "
        "for good.",
    )
    samples = _count("Samples", "A sample is one simulated fault, or in preventive rules one operating state.", _FAULTS)
    faults_per_state = _count(
        "Faults in each state",
        "This many faults are simulated in each operating state. Preventive rules try all the faults instead.",
        _FAULTS,
    )
    same_faults = serializers.BooleanField(
        style=_FAULTS,
        label="The same places in every state",
        help_text="If not, the places of the faults are drawn afresh for each state.",
    )
    load_levels = _count(
        "Load levels",
        "The load takes this many even steps from the lightest to the heaviest. Leave it empty for any "
        "level between them.",
        _STATES,
    )
    assumptions = serializers.ChoiceField(
        [("ratings", "Within MW ratings"), ("textbook", "Textbook: no MW limits")],
        style=_STATES,
        label="Generation",
        help_text="Units follow the load within their MW ratings for as long as any has reserve. The textbook "
        "ignores the ratings.",
    )
    pmus = NamesField(
        style=_LEARNING,
        label="Machines with PMUs",
        help_text="Rules after a fault read only these machines. Name them as gen.30-1, bus.31 or area.2, or "
        "leave it empty for every machine.",
    )
    noise = serializers.BooleanField(
        style=_LEARNING,
        label="Measurement noise",
        help_text="The rules are trained and tested with meter errors. Those of a swing are 0.5°, 0.0001 pu of "
        "speed and 1% of power.",
    )
    look_ahead = serializers.BooleanField(
        style=_LEARNING,
        label="More attributes of the swing",
        help_text="This adds projections of the swing, and single machines, to the paper's 33 attributes. The "
        "rules then catch more of the instabilities.",
    )
    learner = serializers.ChoiceField(
        [("rule_list", "Short rules on weighted sums"), ("ant_miner", "Ant-Miner, as in the paper")],
        style=_LEARNING,
        label="Learner",
        help_text="Ant-Miner's rules test single attributes. They are less often right where units are off.",
    )
    max_rules = _count(
        "Most rules",
        "The count includes the last rule, “otherwise”. Leave it empty for up to 60 with Ant-Miner, or "
        "300 with short rules.",
        _LEARNING,
    )
    most_terms = _count(
        "Most terms in a rule",
        "Each term is one test of an attribute or of a sum. Short rules have five at most.",
        _LEARNING,
    )
    missed_cost = serializers.FloatField(
        style=_LEARNING,
        label="Cost of a missed instability",
        help_text="It is counted in false alarms. A higher cost catches more instabilities, and raises more "
        "alarms. Leave it empty, and the study chooses it.",
    )
    caught_pct = serializers.FloatField(
        style=_LEARNING,
        label="Instabilities to catch (%)",
        help_text="Where the cost is empty, the study takes the least cost that catches this share in unseen states.",
    )
    ants = _count(
        "Ants",
        "Each generation of Ant-Miner's colony has this many ants. More ants search further, and take longer.",
        _LEARNING,
    )
    persistence = serializers.FloatField(
        style=_LEARNING,
        label="Pheromone kept",
        help_text="This share of Ant-Miner's pheromone is left after the first generation. The paper calls it rho.",
    )
    compare = serializers.BooleanField(
        style=_LEARNING,
        label="Compare with other learners",
        help_text="Other learners are also trained and tested on the same samples. That takes longer.",
    )
    seed = seed_field("rules")

    def get_fields(self) -> dict[str, Any]:
        fields = super().get_fields()
        fields["events"].help_text = _EVENTS_HELP
        return fields

    def check(self, subject: Network) -> None:
        super().check(subject)
        self.check_dynamics(subject)
        settings = TransientRulesSettings.among(with_series(self.validated_data))
        network = open_network(subject)
        settings.runs_per_state(network)
        settings.experiment(
            settings.checked_fleet(network, choose(subject, self.validated_data["dynamic_data"]).read())
        )

    def cost(self, subject: Network) -> float:
        settings = TransientRulesSettings.among(with_series(self.validated_data))
        network = open_network(subject)
        dynamics = choose(subject, self.validated_data["dynamic_data"]).read()
        runs = settings.state_count * settings.runs_per_state(network)
        learning = (15 + 10 * (settings.missed_cost is None) + 20 * settings.compare) * min(
            settings.samples / 4800, 4
        ) ** 0.5
        return float(runs * settings.seconds_per_run(network, dynamics) + learning)
