"""Applies a stored model to snapshots."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any
from uuid import UUID

from engine.learn.model import RuleModel
from studies.models import TrainedModel


@lru_cache(maxsize=64)
def open_model(key: UUID) -> RuleModel:
    return RuleModel.from_json(TrainedModel.objects.values_list("definition", flat=True).get(key=key))


def assess(model: TrainedModel, snapshots: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    verdicts = open_model(model.key).assess(snapshots)
    return [
        vars(verdict) | {"basis": model.basis, "violations": _violations(model.limits, snapshot)}
        for verdict, snapshot in zip(verdicts, snapshots, strict=True)
    ]


def _violations(limits: Mapping[str, Sequence[float]], snapshot: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [
        {"measurement": name, "value": value, "limit": low if value < low else high}
        for name, (low, high) in limits.items()
        if (value := snapshot.get(name)) is not None and (value < low or value > high)
    ]
