"""The `actions` study."""

from typing import Any

from rest_framework import serializers

from engine.grid.contingencies import list_contingencies
from engine.powerflow.settings import listed_outages
from engine.voltage.actions.levers import excluded
from engine.voltage.actions.settings import ACTION_KINDS, USUAL_TARGET_PCT, ActionKind, ActionsSettings
from engine.voltage.actions.workflow import USUAL_EFFORT, Actions
from engine.voltage.curves import curve_seconds
from studies.kinds.base import BASIC, Kind
from studies.kinds.parameters.curves import CurveParameters
from studies.kinds.parameters.stress import NamesField
from studies.kinds.parameters.ticks import TicksField
from studies.kinds.workflows import stages_of, store_summary
from studies.models import Network
from studies.networks.services import open_network

ACTION_TITLES: dict[ActionKind, str] = {
    "setpoints": "Voltage setpoints",
    "shunts": "Capacitors and reactors",
    "redispatch": "Redispatch",
    "commitment": "Starting a unit",
    "switching": "Switching a branch",
    "shedding": "Load shedding",
}


class KindsField(TicksField):
    def __init__(self, **options: Any) -> None:
        super().__init__(ACTION_TITLES, most=20, **options)
        self.child = serializers.ChoiceField(
            list(ACTION_TITLES.items()),
            error_messages={"invalid_choice": f"“{{input}}” is none of: {', '.join(ACTION_KINDS)}."},
        )


class ActionsParameters(CurveParameters):
    settings_type = ActionsSettings

    target_mw = serializers.FloatField(
        style=BASIC | {"first": True},
        label="Target margin (MW)",
        help_text="This is the margin that you want after the worst outage. Leave it empty for a margin of "
        f"{USUAL_TARGET_PCT:g}%.",
    )
    allow = KindsField(
        label="Allowed actions",
        help_text="The plan uses only these kinds of action. Load is shed only if the others do not reach the target.",
    )
    exclude = NamesField(
        style=BASIC,
        label="Leave alone",
        help_text="Name what may not be moved, started or switched, such as gen.30-1 or branch.2-3-1. A bus, an "
        "area or a zone stands for its loads, shunts and units.",
    )
    outage_limits = serializers.ChoiceField(
        [("usual", "Break no emergency limit"), ("strict", "Strict: worsen none either"), ("none", "Only list them")],
        style=BASIC,
        label="Limits after an outage",
        help_text="Usually the plan may break no emergency limit that would hold without it, and a bus with no "
        "upper emergency limit may reach 1.1 pu. A strict plan keeps that bus's normal limit, and "
        "worsens no limit that is broken already. It is several times slower to find, and often sheds "
        "load.",
    )
    new_shunt_mvar = serializers.FloatField(
        label="New capacitors (Mvar)",
        help_text="This is the largest capacitor that may be added at each bus with load. With 0, the plan uses "
        "only the shunts that the case has.",
    )
    max_shed_pct = serializers.FloatField(
        label="Most load to shed (%)", help_text="The plan sheds at most this share of the whole load."
    )

    def check(self, subject: Network) -> None:
        super().check(subject)
        excluded(open_network(subject), self.validated_data["exclude"])

    def cost(self, subject: Network) -> float:
        settings = ActionsSettings.among(self.validated_data)
        network = open_network(subject)
        choice = settings.contingencies
        outages = len(list_contingencies(network, choice) if isinstance(choice, str) else listed_outages(choice))
        fixed, for_each_outage = USUAL_EFFORT
        return (fixed + for_each_outage * outages) * curve_seconds(network, settings.stress(network))


KIND = Kind(
    "actions",
    "Corrective actions",
    "Finds what raises the margin after the worst outage, and gives a short plan that reaches your target.",
    ActionsParameters,
    stages_of(
        Actions,
        lambda study: Actions(open_network(study.required_network), ActionsSettings.among(study.parameters)),
        lambda step, result: store_summary(step, result.summary, result.tables),
    ),
    order=51,
)
