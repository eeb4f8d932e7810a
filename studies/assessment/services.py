"""Applies a stored model to snapshots."""

from collections.abc import Container, Iterator, Sequence
from datetime import date
from functools import lru_cache
from typing import Any
from uuid import UUID

from django.core.files.uploadedfile import UploadedFile
from django.db.models import TextChoices
from django.utils import timezone

from engine import assessment
from engine.errors import InputError
from engine.grid.limits import Limits
from engine.learn.models.predictor import Predictor, Verdict
from engine.learn.models.rule_model import RuleModel
from engine.measurements.readings import Snapshot
from engine.predictors import load_predictor
from engine.tables.snapshots import SnapshotTable, read_pasted, read_snapshot_table
from engine.tables.tabular import MAX_BYTES
from studies.models import TrainedModel

Result = assessment.Result
# The long columns, which a request that assesses need not load.
UNREAD = ("definition", "limits", "measurements", "validation")
# How the study of a locator noted that it simulated generators without their fault current.
_PASSIVE_GENERATORS_NOTE = "As in an OpenDSS snapshot, a Generator adds no short-circuit current"


class AlarmLevel(TextChoices):
    """How a result is shown. Only `CLEAR` may look calm."""

    CLEAR = "clear", "All clear"
    CAUTION = "caution", "Safe class, with violations or warnings"
    ALERT = "alert", "Unsafe class"
    SEVERE = "severe", "Most severe class"
    DECLINED = "declined", "No answer"


BY_URGENCY = AlarmLevel.SEVERE, AlarmLevel.ALERT, AlarmLevel.DECLINED, AlarmLevel.CAUTION, AlarmLevel.CLEAR


@lru_cache(maxsize=64)
def open_model(key: UUID) -> Predictor:
    return load_predictor(TrainedModel.objects.values_list("definition", flat=True).get(key=key))


def open_rules(model: TrainedModel) -> RuleModel:
    rules = open_model(model.key)
    if not isinstance(rules, RuleModel):
        raise InputError(f"“{model}” is a {model.type} model, and has no list of rules.")
    return rules


@lru_cache(maxsize=64)
def open_limits(key: UUID) -> Limits:
    return Limits.from_json(TrainedModel.objects.values_list("limits", flat=True).get(key=key))


def own_measurements(model: TrainedModel) -> list[str]:
    return assessment.own_measurements(open_model(model.key))


def known_measurements(model: TrainedModel) -> list[str]:
    """Its own, then those that are only checked beside the class."""
    return list(dict.fromkeys([*own_measurements(model), *open_limits(model.key).measurements]))


def nominal_measurements(model: TrainedModel) -> Container[str]:
    """Those whose values are words."""
    predictor = open_model(model.key)
    return predictor.inputs.categories if isinstance(predictor, RuleModel) else ()


def read_upload(
    upload: UploadedFile[bytes], names: Sequence[str], statuses: Container[str] = (), nominal: Container[str] = ()
) -> SnapshotTable:
    return read_snapshot_table(upload.name or "The file", upload.read(MAX_BYTES + 1), names, statuses, nominal)


def read_states(source: UploadedFile[bytes] | str, model: TrainedModel) -> SnapshotTable:
    """From a file or from pasted text."""
    names = known_measurements(model)
    nominal = nominal_measurements(model)
    table = read_pasted(source, names, nominal) if isinstance(source, str) else read_upload(source, names, (), nominal)
    assessment.refuse_flags(table.flags)
    return table


def check_states(snapshots: Sequence[Snapshot], model: TrainedModel) -> Sequence[Snapshot]:
    """Snapshots as a caller sent them, unless they flag a reading that would be used."""
    assessment.check_for_flags(snapshots, open_model(model.key), open_limits(model.key))
    return snapshots


def assess(model: TrainedModel, snapshots: Sequence[Snapshot], days: Sequence[date] | None = None) -> list[Result]:
    """A result for each snapshot. `days` are the dates on which they were taken, if not today."""
    return list(results(model, snapshots, days))


def results(model: TrainedModel, snapshots: Sequence[Snapshot], days: Sequence[date] | None = None) -> Iterator[Result]:
    """The same one at a time, so that a large batch need not hold them all."""
    days = days or [timezone.localdate()] * len(snapshots)
    generators = _generator_warning(model.key) if model.type == "locator" else None
    notices = {day: (validity_warning(model, day), generators) for day in set(days)}
    by_snapshot = (notices[day] for day in days)
    return assessment.results(open_model(model.key), open_limits(model.key), model.basis, snapshots, by_snapshot)


def table_results(model: TrainedModel, table: SnapshotTable) -> Iterator[Result]:
    """Each with the number, name and time of its row."""
    return (origin | result for origin, result in zip(table.origins, results(model, table.snapshots), strict=True))


def case_result(model: TrainedModel, snapshot: Snapshot, doubts: Sequence[str], day: date | None = None) -> Result:
    """For the measurements of a case's power flow. `doubts` join its warnings."""
    notices = validity_warning(model, day or timezone.localdate()), *doubts
    return next(assessment.results(_for_cases(model.key), open_limits(model.key), model.basis, [snapshot], [notices]))


@lru_cache(maxsize=64)
def _for_cases(key: UUID) -> Predictor:
    predictor = open_model(key)
    return predictor.for_computed_values() if isinstance(predictor, RuleModel) else predictor


@lru_cache(maxsize=64)
def _generator_warning(key: UUID) -> str | None:
    facts = TrainedModel.objects.values_list("study__job__facts", flat=True).get(key=key) or {}
    if not any(note.startswith(_PASSIVE_GENERATORS_NOTE) for note in facts.get("notes", ())):
        return None
    return (
        "This locator was trained without the fault current of the feeder's generators. While a rotating one runs, "
        "its sections hold the fault far less often than stated. Train it again, with Edit zones and sensors."
    )


def unanswered(reason: str) -> Result:
    """A result for when there is no model to ask."""
    return Verdict.declined([reason]).to_json() | {
        "model_type": None,
        "class_mix": {},
        "basis": "",
        "violations": [],
        "checked": Limits().check({})[1],
        "all_clear": False,
    }


def summarise(result: Result, model: TrainedModel) -> dict[str, Any]:
    """The result with all else that a page needs to show it."""
    shown = {"state": _state(result, model), "headline": _headline(result, model)}
    return shown | {"result": result, "class_names": model.class_names}


def _state(result: Result, model: TrainedModel) -> AlarmLevel:
    rules = open_model(model.key)
    if result["label"] is None:
        return AlarmLevel.DECLINED
    if result["label"] == rules.safe_class:
        return AlarmLevel.CLEAR if result["all_clear"] else AlarmLevel.CAUTION
    return AlarmLevel.SEVERE if rules.safe_class and result["label"] == rules.classes[-1] else AlarmLevel.ALERT


def _headline(result: Result, model: TrainedModel) -> str:
    """The class in words, never without what qualifies it."""
    name = "No answer" if result["label"] is None else model.class_names.get(result["label"], result["label"])
    if count := len(result["violations"]):
        return f"{name}, with {count:,} limit violation{'s' * (count > 1)}"
    return f"{name}, with warnings" if result["label"] is not None and result["warnings"] else str(name)


def in_brief(state: str, headline: str) -> str:
    """A headline without its count of violations, under which like results can be gathered."""
    name = headline.rpartition(", with ")[0] or headline
    return f"{name}, with violations or warnings" if state == AlarmLevel.CAUTION else name


def validity_warning(model: TrainedModel, day: date) -> str | None:
    return assessment.validity_warning(model.valid_from, model.valid_until, day)
