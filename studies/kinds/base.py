"""What a study kind declares. Its form, its API validation and its OpenAPI schema all derive from this."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from rest_framework import serializers

from engine.grid.network import Network
from engine.powerflow.solver import Solver
from studies.jobs.pipeline import Stage, Step
from studies.solvers import study_solver

# Given as a field's `style`, this shows it outside the form's advanced options.
BASIC = {"basic": True}


class StrictSerializer(serializers.Serializer[Any]):
    """Refuses unknown keys, since a misspelt option would otherwise be ignored in silence."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping) and (unknown := [key for key in data if key not in self.fields]):
            message = f"Unknown. Use one of: {', '.join(self.fields)}."
            raise serializers.ValidationError({str(key)[:100]: [message] for key in unknown[:20]})
        return super().to_internal_value(data)


class Parameters(StrictSerializer):
    presets: ClassVar[dict[str, dict[str, Any]]] = {}
    """By preset, the defaults that differ from the fields' own."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping):
            data = self.presets.get(preset if isinstance(preset := data.get("preset"), str) else "", {}) | dict(data)
        return super().to_internal_value(data)

    def check(self, network: Network) -> None:
        """Raise InputError if the validated parameters do not suit the network."""


@dataclass(frozen=True)
class Kind:
    name: str
    title: str
    description: str
    parameters: type[Parameters]
    stages: tuple[Stage, ...]


def solver_for(step: Step) -> Solver:
    """The solver of the step's study, answering to the step's stop flag."""
    solver = study_solver(step.job.study)
    solver.stop = step.stop
    return solver
