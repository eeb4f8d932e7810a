"""The parameters of the studies whose defaults scale to the grid."""

from typing import Any, ClassVar

from rest_framework import serializers

from engine.voltage.large_grids import LARGE_BUSES, ScaledSettings, ScaledWorkflow
from engine.workflow.settings import Settings
from studies.kinds.parameters.curves import CurveParameters
from studies.models import Network


class ScaledParameters(CurveParameters):
    settings_type: ClassVar[type[Settings]] = ScaledSettings

    max_outages = serializers.IntegerField(
        label="Most outages",
        help_text="The study keeps this many of a longer list: those that matter most in the case. Leave it empty "
        f"for all, or for fewer on a grid of over {LARGE_BUSES:,} buses.",
    )

    def workflow(self, subject: Network) -> ScaledWorkflow[Any]:
        """Of the validated parameters."""
        raise NotImplementedError

    def chosen(self, subject: Network) -> dict[str, float]:
        return self.workflow(subject).chosen

    def refusal(self, subject: Network) -> str:
        return self.workflow(subject).refusal
