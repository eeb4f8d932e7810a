"""The `audit` study: a model's answers on fresh states, against the accuracy that it states."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from rest_framework import serializers

from engine.assessment import own_measurements
from engine.errors import InputError, name_some
from engine.grid.profiles import named_profile
from engine.learn.evaluation.audit import DECLINED, FAILED, Claim, Marks, fails_only_by_declining, judge
from engine.learn.evaluation.states import LabelledState
from engine.learn.models.predictor import Predictor, Verdict
from engine.learn.samples import Samples
from studies.assessment.services import open_model
from studies.audits import fairness, hours, sources
from studies.audits.models import Audit
from studies.core import files
from studies.jobs.pipeline import Stage, Step, chunk_count, chunk_items
from studies.kinds.base import AuditRequest, Kind, Parameters, register, seed_field
from studies.kinds.parameters.trained_model import team_model
from studies.models import Network, SampleSet, Study, TrainedModel
from studies.networks.services import open_network
from studies.samples.contents import open_samples
from studies.series.fields import SeriesField
from studies.series.services import named_in, open_series
from studies.teams import audit_log

MIN_STATES = 100
MAX_STATES = 200_000
_USUAL_STATES = 1000, 6000
_SIMULATED_PER_CHUNK = 300
_HOURS_PER_CHUNK = 50
_READINGS_PER_CHUNK = 1_000_000
_MAX_FAILURES = 500
_MAX_DECLINED = 0.5
# Sets an audit's random numbers apart from those of any study that trains.
_STREAM = 0xA0D17


class AuditParameters(Parameters):
    model = serializers.IntegerField(
        min_value=1, max_value=2**63 - 1, label="Model", help_text="The id of the team's model that is to be audited."
    )
    states = serializers.IntegerField(
        default=None,
        allow_null=True,
        min_value=MIN_STATES,
        max_value=MAX_STATES,
        label="States",
        help_text="About how many fresh states to simulate. Leave it empty for half as many as the model was "
        "validated on, but no fewer than 1,000 and no more than 6,000.",
    )
    series = SeriesField(
        label="Series", help_text="The model is audited on these hours as they are, in place of states around the case."
    )
    seed = seed_field("states")

    def check(self, subject: Network | SampleSet) -> None:
        model = team_model(subject.team, self.validated_data["model"])
        if isinstance(subject, SampleSet):
            if self.validated_data["series"]:
                raise InputError("An audit on a series takes a network, not a sample set.")
            fairness.check_description(model, subject)
            return
        sources.audit_parameters(model, subject, self.context["user"], self.validated_data["series"])
        if series := named_in(self.validated_data):
            named_profile(open_network(subject), open_series(series))


def _model(step: Step) -> TrainedModel:
    return team_model(step.job.team, step.job.study.parameters["model"], in_job=True)


def plan(step: Step) -> None:
    study = step.job.study
    model = _model(step)
    if study.source:
        fairness.check_description(model, study.source)
        fairness.check_contents(model, study.source)
        states = study.source.rows
        per_chunk = _READINGS_PER_CHUNK // max(len(model.measurements), 50)
    else:
        series = named_in(study.parameters)
        kind, parameters = sources.audit_parameters(
            model, study.required_network, study.created_by, study.parameters.get("series")
        )
        step.facts |= {"examiner": kind.name, "exam": parameters}
        usual = np.clip(model.validation[model.schemes[0]]["samples"] // 2, *_USUAL_STATES)
        per_chunk = _SIMULATED_PER_CHUNK
        if series:
            step.facts["series"] = hours.choose_days(series, sources.made_by(model)["parameters"])
            usual = min(usual, step.facts["series"]["audited_hours"])
            per_chunk = _HOURS_PER_CHUNK
        states = study.parameters["states"] or int(usual)
    step.facts |= {"model_name": model.name, "states": states, "per_chunk": per_chunk}


def _states(step: Step, model: Predictor) -> list[LabelledState]:
    study = step.job.study
    facts = step.job.facts
    rows = chunk_items(step, facts["states"], facts["per_chunk"])
    if study.source:
        return sources.sample_states(open_samples(study.source.file), model, rows)
    rng = np.random.default_rng([study.parameters["seed"], step.chunk.index, _STREAM])
    original = open_model(sources.original_of(_model(step)).key)
    request = AuditRequest(study.required_network, facts["exam"], model, len(rows), rng, step.stop, original)
    if not (series := named_in(study.parameters)):
        return sources.simulated_states(facts["examiner"], request)
    named = hours.hours_in_turn(open_series(series), facts["series"], study.parameters["seed"], rows)
    request = replace(request, parameters=facts["exam"] | {"series": named})
    return hours.dated(sources.simulated_states(facts["examiner"], request), named.series)


def examine(step: Step) -> None:
    model = open_model(_model(step).key)
    if not (states := _states(step, model)):
        return
    verdicts = list(model.verdicts([state.snapshot for state in states]))
    failures = [_failure(model, *pair) for pair in zip(states, verdicts, strict=True) if pair[0].label != pair[1].label]
    present = set[str]().union(*(state.snapshot for state in states))
    # Each chunk numbers the groups that it simulates by itself, unless they are the days of a series.
    numbering = 0 if step.job.study.source or "series" in step.job.facts else step.chunk.index
    step.output(
        true=[state.label for state in states],
        given=[verdict.label or DECLINED for verdict in verdicts],
        groups=np.array([[numbering, state.group] for state in states]),
        situations=[state.situation[:200] for state in states],
        present=[name in present for name in model.measurements],
        failures=json.dumps(_gravest(failures), default=float).encode(),
    )


def _failure(model: Predictor, state: LabelledState, verdict: Verdict) -> dict[str, Any]:
    called_safe = verdict.label is not None and verdict.label == model.safe_class
    severity = model.classes.index(state.label) if state.label in model.classes else 0
    return {
        "rank": [called_safe * (1 + severity), verdict.confidence or 0],
        "situation": state.situation[:200],
        "true": state.label,
        "given": verdict.label,
        "confidence": verdict.confidence,
        "rule": verdict.rule_number,
        "warning": " ".join(dict.fromkeys(verdict.warnings[:1] + verdict.warnings[-1:])),
        "snapshot": {name: state.snapshot.get(name) for name in own_measurements(model)},
    }


def _gravest(failures: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Unsafe states called safe come first, and then the most confident errors."""
    return sorted(failures, key=lambda failure: failure["rank"], reverse=True)[:_MAX_FAILURES]


def publish(step: Step) -> None:
    study = step.job.study
    record = _model(step)
    outputs = []
    failures = list[dict[str, Any]]()
    for output in step.inputs(_EXAMINE):
        failures = _gravest(failures + json.loads(output.pop("failures").item()))
        outputs.append(output)
    if not outputs:
        raise InputError(f"No state could be simulated on “{study.subject}” with the model's settings.")
    model = open_model(record.key)
    true, given, groups, situations = (
        np.concatenate([output[key] for output in outputs]) for key in ("true", "given", "groups", "situations")
    )
    marks = Marks(true, given, np.unique(groups, axis=0, return_inverse=True)[1].ravel())
    present = np.any([output["present"] for output in outputs], axis=0)
    missing = [name for name, there in zip(model.measurements, present, strict=True) if not there]
    claim = Claim(model.classes, record.class_names, model.safe_class, record.validation[record.schemes[0]])
    series = step.job.facts.get("series")
    tested_on = series["name"] if series else study.subject.name
    on_days = hours.findings(series, step.job.facts["states"], len(true)) if series else []
    result = step.facts["result"] = judge(claim, marks, missing, _repeated(study.source, record), on_days)
    if result["verdict"] == FAILED and fails_only_by_declining(claim, marks):
        _refuse_unanswerable(study, missing, result["declined"], failures)
    step.add_table("situations", _by_situation(situations, marks, model.safe_class))
    if failures:
        _add_failures(step, failures, record.class_names)
    step.messages.append(f"Verdict: {result['verdict']}. {result['findings'][0]['text']}")

    def store() -> None:
        if TrainedModel.objects.filter(pk=record.pk).exists():
            owner = {"team": study.team, "created_by": study.created_by, "name": tested_on}
            Audit.objects.create(**owner, model=record, study=study, verdict=result["verdict"], result=result)
        if study.created_by:
            audit_log.record(study.team, study.created_by, "audited", record, f"{result['verdict']} on {tested_on}")

    step.writes.append(store)


def _refuse_unanswerable(study: Study, missing: list[str], declined: float, failures: list[dict[str, Any]]) -> None:
    """A model is right to decline another network's states, or a table that it cannot read."""
    refusal = f"“{study.subject}” cannot test the model"
    if missing:
        raise InputError(f"{refusal}, which reads measurements that do not exist there: {name_some(missing)}.")
    if study.source and declined > _MAX_DECLINED:
        reasons = [failure["warning"] for failure in failures if failure["given"] is None]
        raise InputError(f"{refusal}, which gives no answer for {declined:.0%} of it. {''.join(reasons[:1])}")


def _repeated(sample_set: SampleSet | None, model: TrainedModel) -> float:
    if sample_set is None or model.sample_set is None:
        return 0
    return sources.repeated_share(open_samples(sample_set.file), files.read(model.sample_set.file, Samples.load))


def _by_situation(situations: Any, marks: Marks, safe_class: str | None) -> dict[str, Any]:
    names, place = np.unique(situations, return_inverse=True)
    states = np.bincount(place)
    wrong = np.bincount(place[~marks.right], minlength=len(names))
    called_safe = np.bincount(place[marks.called_safe(safe_class)], minlength=len(names))
    table = {
        "situation": names,
        "states": states,
        "wrong": wrong,
        "accuracy_pct": 100 * (1 - wrong / states),
        "declined": np.bincount(place[marks.given == DECLINED], minlength=len(names)),
    } | ({"unsafe_called_safe": called_safe} if safe_class else {})
    # A situation with one state, and that one wrong, is not the worst.
    order = np.lexsort((-called_safe, -wrong / (states + 10)))
    return {name: column[order] for name, column in table.items()}


def _add_failures(step: Step, failures: list[dict[str, Any]], names: Mapping[str, str]) -> None:
    table = {
        "case": list(range(1, len(failures) + 1)),
        "situation": [failure["situation"] for failure in failures],
        "truly": [names.get(failure["true"], failure["true"]) for failure in failures],
        "called": [names.get(failure["given"], "No answer") for failure in failures],
    }
    step.add_table(
        "failures", table | {key: [failure[key] for failure in failures] for key in ("confidence", "rule", "warning")}
    )
    readings = {name: [failure["snapshot"][name] for failure in failures] for name in failures[0]["snapshot"]}
    step.add_table("failed_states", {"case": table["case"]} | readings)


_EXAMINE = Stage(
    examine, "Testing the model on fresh states", 20, lambda facts: chunk_count(facts["states"], facts["per_chunk"])
)

KIND = Kind(
    "audit",
    "Audit",
    "Tests a model on states that it has never seen, and keeps the verdict.",
    AuditParameters,
    (Stage(plan, "Planning the audit"), _EXAMINE, Stage(publish, "Judging the answers")),
    takes="any",
)
register(KIND)
