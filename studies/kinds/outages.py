"""The `contingencies` parameter of the study kinds."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from engine.grid.contingencies import Contingency, list_contingencies
from engine.grid.network import Network
from studies.jobs.pipeline import Step
from studies.kinds.base import BASIC, Parameters, solver_for

_MOST_LISTED = 200_000
_CHOICES = {"n-1": "Every branch and generator (N-1)", "branches": "Every branch", "none": "None: the intact grid only"}


@extend_schema_field(
    {"oneOf": [{"type": "string", "enum": list(_CHOICES)}, {"type": "array", "items": {"type": "string"}}]}
)
class ContingenciesField(serializers.Field[Any, Any, Any, Any]):
    choices = _CHOICES

    def to_internal_value(self, data: Any) -> str | list[str]:
        if isinstance(data, str) and data.lower() in self.choices:
            return data.lower()
        names = serializers.ListField(child=serializers.CharField(max_length=200), max_length=_MOST_LISTED)
        if isinstance(data, list):
            return list(names.run_validation(data))
        raise serializers.ValidationError(
            'Give "n-1", "branches", "none", or a list of names such as ["branch.21-22-1"].'
        )

    def to_representation(self, value: Any) -> Any:
        return value


class OutageParameters(Parameters):
    contingencies = ContingenciesField(
        default="n-1", style=BASIC, label="Outages", help_text="Each is studied alone, beside the intact grid."
    )

    def check(self, network: Network) -> None:
        if isinstance(listed := self.validated_data["contingencies"], list):
            list_contingencies(network, listed)


def outages_of(step: Step) -> list[Contingency]:
    return list_contingencies(solver_for(step).network, step.job.study.parameters["contingencies"])
