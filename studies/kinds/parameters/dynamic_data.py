"""The parameters that every simulation of faults takes."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import ClassVar

from rest_framework import serializers

from engine.errors import InputError
from engine.transient.settings import DynamicSettings
from engine.transient.substitutes import NO_MODEL, substitutes_for
from engine.workflow.settings import Settings
from studies.dynamics.sources import choose, simulates
from studies.kinds.base import BASIC, Parameters
from studies.kinds.parameters.stress import NamesField
from studies.models import Network, Study
from studies.networks.services import open_network

_LOADS = {"group": "Loads during the swings"}
_SIMULATION = {"group": "Simulation"}
# Only a study from an earlier release, or a program, has a reason to change these.
_EARLIER = _SIMULATION | {"only_if_changed": True}


def _share(label: str, help_text: str) -> serializers.FloatField:
    return serializers.FloatField(label=f"{label} (%)", help_text=help_text, style=_LOADS)


def substitute_title(written: str) -> str:
    """Of one such as ESST2A=SEXS, the opening words of its choice on the form."""
    model, _, choice = (part.strip().upper() for part in written.partition("="))
    statements = {name.upper(): statement for name, statement in substitutes_for(model).items()}
    return re.split(r"[:.] ", statements.get(choice, choice))[0]


def substitutes_in_words(substitutes: Iterable[str]) -> str:
    sentences = []
    for written in substitutes:
        model = written.partition("=")[0].strip().upper()
        replaced = "Units with no machine model" if model == NO_MODEL else f"In place of {model}"
        sentences.append(f"{replaced}: {substitute_title(written)}.")
    return " ".join(sentences) or "None"


class SubstitutesField(NamesField):
    def in_words(self, value: Iterable[str]) -> str:
        return substitutes_in_words(value)


class DynamicParameters(Parameters):
    settings_type: ClassVar[type[Settings]] = DynamicSettings

    dynamic_data = serializers.CharField(
        default="",
        allow_blank=True,
        max_length=40,
        style=BASIC | {"template": "dynamics/source_field.html"},
        label="Dynamic data",
        help_text="These describe the machines and their controllers. If none is chosen, the study takes the "
        "network's newest.",
    )
    substitutes = SubstitutesField(
        most=1000,
        style=BASIC | {"template": "dynamics/substitutes_field.html", "several": True},
        label="Substitutes",
        help_text="Say what stands in for each model that Gridlore lacks. A program writes each as the model, an "
        "equals sign and the choice, such as ESST2A=SEXS or PSS4B=omit.",
    )
    p_current_pct = _share(
        "Constant-current P",
        "This share of every load's MW draws a constant current. What the shares leave is a constant impedance.",
    )
    p_power_pct = _share(
        "Constant-power P",
        "This share of every load's MW draws constant power. Below 0.7 of its starting voltage, it "
        "becomes an impedance.",
    )
    q_current_pct = _share("Constant-current Q", "This share of every load's Mvar draws a constant current.")
    q_power_pct = _share("Constant-power Q", "This share of every load's Mvar draws constant power.")
    motor_pct = _share(
        "Induction motors",
        "This share of every load's MW is motors. They slow down in a fault, and hold the voltage down after it.",
    )
    horizon_s = serializers.FloatField(
        style=_SIMULATION,
        label="Simulated time (s)",
        help_text="The fault starts at 0.1 s. A loss of synchronism after this time is not seen. To judge "
        "damping, simulate 10 s at least, and 15 s if you can.",
    )
    fault_x_pu = serializers.FloatField(
        style=_SIMULATION,
        label="Fault reactance (pu)",
        help_text="This is the reactance from the fault to ground, on the case's MVA base. The default is a solid "
        "fault.",
    )
    step_s = serializers.FloatField(
        style=_SIMULATION,
        label="Longest step (s)",
        help_text="Leave it empty for half a cycle. The step is shortened wherever accuracy needs it.",
    )
    frequency_hz = serializers.FloatField(
        style=_SIMULATION,
        label="Frequency (Hz)",
        help_text="Leave it empty for the case's own frequency, or 60 Hz where the case states none.",
    )

    compensators_regulate = serializers.BooleanField(
        style=_EARLIER,
        label="Compensators regulate",
        help_text="If not, an SVC or STATCOM that has no dynamic record keeps its starting susceptance.",
    )
    keep_figures = serializers.BooleanField(
        style=_EARLIER,
        label="Substitutes keep the record's figures",
        help_text="If not, GENCLS, SEXS and TGOV1 have typical figures, whatever the record that they replace says.",
    )

    def check_dynamics(self, subject: Network) -> None:
        """Also settles which data the study uses, so that a file added later does not change it."""
        source = choose(subject, self.validated_data["dynamic_data"])
        self.validated_data["dynamic_data"] = source.key
        settings = DynamicSettings.among(self.validated_data)
        settings.loads()
        settings.fleet(open_network(subject), source.read())


def settled_dynamic_data(study: Study) -> dict[str, str]:
    """The parameter that a study left empty because it was started before its network had been read."""
    if simulates(study.parameters) and not study.parameters["dynamic_data"]:
        with suppress(InputError):  # There were none, so the study failed.
            return {"dynamic_data": choose(study.required_network, "", study.created_at).key}
    return {}
