"""What a study kind declares. Its form, its API validation and its OpenAPI schema all derive from this."""

from collections import ChainMap
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, cast

import numpy as np
from msgspec import NODEFAULT
from msgspec.inspect import DataclassType, FloatType, IntType, NoneType, UnionType, type_info
from rest_framework import serializers

from engine.errors import SettingError
from engine.learn.evaluation.states import LabelledState
from engine.learn.evaluation.validation import HeldOut, Metrics
from engine.learn.models.predictor import Predictor
from engine.learn.samples import Samples
from engine.stop import StopFlag
from engine.workflow.settings import Settings
from studies.core.serializers import StrictSerializer
from studies.jobs.pipeline import PIPELINES, Stage
from studies.models import Family, Network

# Given as a field's `style`, this shows it outside the form's advanced options.
BASIC = {"basic": True}


@cache
def _field_options(settings_type: type[Settings]) -> dict[str, dict[str, Any]]:
    """By setting, its default and range as the options of a serializer's field."""
    options: dict[str, dict[str, Any]] = {}
    for field in cast(DataclassType, type_info(settings_type)).fields:
        found = options[field.name] = {}
        if not field.required:
            default = field.default if field.default_factory is NODEFAULT else field.default_factory()
            found["default"] = list(default) if isinstance(default, tuple) else default
        for part in field.type.types if isinstance(field.type, UnionType) else [field.type]:
            if isinstance(part, NoneType):
                found["allow_null"] = True
            elif isinstance(part, IntType | FloatType):
                found |= {key: end for key, end in (("min_value", part.ge), ("max_value", part.le)) if end is not None}
    return options


class Parameters(StrictSerializer):
    # Its fields give the words of the form. Their defaults and ranges come from the engine's settings.
    settings_type: ClassVar[type[Settings]] = Settings

    @classmethod
    def preset_values(cls, preset: object) -> dict[str, Any]:
        """The defaults that differ from the fields' own."""
        return dict(cls.settings_type.presets.get(str(preset), {}))

    @classmethod
    def _settings_types(cls) -> list[type[Settings]]:
        """Its own first, then those of the groups of parameters that it is made of."""
        return [vars(base)["settings_type"] for base in cls.__mro__ if "settings_type" in vars(base)]

    def get_fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = super().get_fields()
        options = ChainMap(*(_field_options(cast(Hashable, each)) for each in self._settings_types()))
        return {name: type(each)(*each._args, **options.get(name, {}) | each._kwargs) for name, each in fields.items()}

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping):
            data = self.preset_values(data.get("preset")) | dict(data)
        return super().to_internal_value(data)

    def validate(self, attrs: dict[str, Any]) -> Any:
        try:
            for settings_type in self._settings_types():
                settings_type.among(attrs)
        except SettingError as error:
            raise serializers.ValidationError({error.name: [error.reason]}) from None
        return attrs

    def check(self, subject: Any) -> None:
        """Raise InputError if the validated parameters do not suit the subject: a Network or SampleSet record that has
        been read."""

    def chosen(self, subject: Any) -> dict[str, float]:
        """For validated parameters that were left empty, the values that follow from the subject's size."""
        return {}

    def refusal(self, subject: Any) -> str:
        """Why the study would not fit in a worker, and what to change. Empty if it would."""
        return ""

    def cost(self, subject: Any) -> float:
        """A rough estimate of the study's CPU seconds, for validated parameters."""
        return 1.0


@dataclass(frozen=True)
class AuditRequest:
    """What one chunk of an audit is to simulate."""

    network: Network
    parameters: Mapping[str, Any]
    """Those of the study that made the model."""
    model: Predictor
    count: int
    """About how many states."""
    rng: np.random.Generator
    stop: StopFlag
    original: Predictor | None = None
    """For a model that was retrained on a study's samples, that study's own model."""


@dataclass(frozen=True)
class Compared:
    """The figure by which two studies that have no margins are compared."""

    title: str
    table: str
    keys: tuple[str, ...]
    """The columns that name a row, of which a table may have only some."""
    column: str


@dataclass(frozen=True)
class Kind:
    name: str
    title: str
    description: str
    parameters: type[Parameters]
    stages: tuple[Stage, ...]
    takes: str = Family.GRID
    """A `Family`, or "any" for a kind that is started from a page of its own."""
    order: int = 50
    """Its place among the kinds that are offered."""
    warm: Callable[[], object] | None = None
    """Runs its kernels on a toy problem, so that no study waits for the compiler."""
    examine: Callable[[AuditRequest], Iterable[LabelledState]] | None = None
    more_metrics: Callable[[Samples, HeldOut], Metrics] | None = None
    """What is added to the validation metrics when its samples are retrained."""
    compared: Compared | None = None


KINDS: dict[str, Kind] = {}


def register(kind: Kind) -> None:
    """Kinds are offered in the order in which they are registered."""
    KINDS[kind.name] = kind
    PIPELINES[kind.name] = kind.stages


def seed_field(outcome: str = "results") -> serializers.IntegerField:
    text = f"This number starts the random draws. The same seed gives the same {outcome}."
    return serializers.IntegerField(default=0, min_value=0, max_value=2**32 - 1, label="Seed", help_text=text)
