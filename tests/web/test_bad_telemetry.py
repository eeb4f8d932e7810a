"""Spoilt or missing readings never make an unsafe state safe, whatever the model and however it was made.

Fault locators have no safe class. Their test is in `tests/engine`.
"""

import numpy as np
import pytest

from engine.learn.evaluation.validation import classify_rows
from engine.learn.models.rule_model import DECLINED
from engine.learn.samples import Samples
from engine.predictors import load_predictor
from engine.stop import StopFlag
from studies.assessment.services import open_model
from studies.core import files
from studies.kinds import KINDS
from studies.kinds.base import AuditRequest
from studies.models import Study, TrainedModel
from studies.runs.base_case import base_case_snapshot
from tests import telemetry
from tests.web.uploads import run_on

VOLTAGE = {"load_patterns": 6, "steering": False, "trade_offs": False, "max_rules": 20}
# The share of so few answers is too rough a reference for an interval.
FEWEST_ANSWERS = 30
NINE_POINTS = "bus.4 bus.8 bus.15 branch.2-3-1 branch.5-6-1 branch.16-17-1 gen.31-1 gen.32-1 gen.39-1"
SWINGS = {"dynamic_data": "new_england", "samples": 1200, "ants": 40, "compare": False}
STUDIES = {
    "voltage rules": ("voltage_rules", VOLTAGE),
    "nine points": ("voltage_rules", VOLTAGE | {"meters": NINE_POINTS.replace(" ", "\n"), "load_patterns": 12}),
    "two points": ("voltage_rules", VOLTAGE | {"meters": "bus.8\nbranch.5-6-1", "second_opinion": False}),
    "published": ("voltage_rules", {"preset": "published", "load_patterns": 3, "points_per_band": 5}),
    "severity": ("severity", {"states": 400, "worst": 1}),
    "swings": ("transient_rules", SWINGS),
    "preventive": ("transient_rules", SWINGS | {"mode": "preventive", "samples": 500, "faults": ["bus.16"]}),
}


def as_format_1(model):
    """As a model file of the first release holds it, with no samples to fit further checks to."""
    added = ("safe_states", "miss_costs", "often_missing", "simulated")
    kept = {key: value for key, value in model.to_json().items() if key not in added}
    return load_predictor(kept | {"format_version": 1})


def fresh_cases(study, model, count):
    rng, original = np.random.default_rng(1), open_model(study.model.key)
    request = AuditRequest(study.required_network, study.settled_parameters, model, count, rng, StopFlag(), original)
    return list(KINDS[study.kind].examine(request))


def labels(model, snapshots):
    return np.array([verdict.label or "" for verdict in model.verdicts(snapshots)])


def count_safe(model, snapshots):
    """A margin that is said to be at the threshold may fall on either side of it, with sound readings too."""
    safe = [verdict for verdict in model.verdicts(snapshots) if verdict.label == model.safe_class]
    return sum(not any("may be below the threshold" in text for text in verdict.warnings) for verdict in safe)


def check(model, study, spoils):
    unsafe = [case.snapshot for case in fresh_cases(study, model, 240) if case.label != model.safe_class]
    assert len(unsafe) > 20
    is_swing = spoils is telemetry.OF_A_SWING
    calm = {} if is_swing else base_case_snapshot(study, model.measurements)
    sound = labels(model, unsafe)
    assert (sound == "").mean() < 0.15
    declined = [snapshot for snapshot, label in zip(unsafe, sound, strict=True) if not label]
    for name, spoil in spoils.items():
        spoilt = [spoil(snapshot, calm) for snapshot in unsafe]
        given = labels(model, spoilt)
        for verdict in model.verdicts(spoilt[:10]):
            said = [text.removeprefix("No answer: ").lower() for text in verdict.warnings]
            assert len(set(said)) == len(said), name
            assert sum("would then be more severe" in text for text in said) <= 1, name
            assert verdict.label or verdict.warnings[-1].startswith("No answer"), name
        assert count_safe(model, spoilt) <= (sound == model.safe_class).sum(), name
        declined += [snapshot for snapshot, label in zip(spoilt, given, strict=True) if not label][:4]
    assert declined
    for name in model.measurements:
        without = [snapshot | {name: None} for snapshot in declined]
        assert model.safe_class not in labels(model, without), name


@pytest.mark.parametrize("made", STUDIES)
def test_no_model_is_fooled(ada, made):
    kind, parameters = STUDIES[made]
    found = ada.run(kind, ada.upload("case39"), **parameters)
    assert found["status"] == "succeeded", found["error"]
    study = Study.objects.get(pk=found["id"])
    spoils = telemetry.OF_A_SWING if made == "swings" else telemetry.OF_A_STATE
    model = open_model(study.model.key)
    has_enough = made in ("voltage rules", "nine points", "published", "severity")
    check(model, study, spoils | telemetry.AGAINST_OTHER_READINGS if has_enough else spoils)
    if model.type == "rules":
        check(as_format_1(model), study, spoils)
    for learner in ("c45", "elm") if made in ("swings", "nine points", "severity") else ():
        retrained = run_on(ada, {"id": found["sample_set"]}, learner=learner, folds=2, attributes_kept=8)
        check(open_model(TrainedModel.objects.get(pk=retrained["model"]).key), study, spoils)


def test_leaving_a_reading_out_does_not_turn_off_the_test_of_novelty(ada):
    """The states are of another dispatch than the model's. With this seed, its rules alone would call many normal."""
    found = ada.run("voltage_rules", ada.upload("case118"), **VOLTAGE | {"load_patterns": 4, "seed": 1})
    study = Study.objects.get(pk=found["id"])
    model = open_model(study.model.key)
    study.parameters["assumptions"] = "textbook"
    unsafe = [case.snapshot for case in fresh_cases(study, model, 60) if case.label != "N"]
    declined = [snapshot for snapshot, label in zip(unsafe, labels(model, unsafe), strict=True) if not label]
    assert len(declined) > 10
    for name in model.measurements:
        assert "N" not in labels(model, [snapshot | {name: None} for snapshot in declined]), name
    today = base_case_snapshot(Study.objects.get(pk=study.pk), model.measurements)
    (verdict,) = model.assess([today | {model.measurements[-1]: None}])
    assert (verdict.label, verdict.warnings[0]) == ("N", f"Missing: {model.measurements[-1]}.")


def test_validation_scores_the_answers_that_assessment_gives(ada):
    found = ada.run("voltage_rules", ada.upload("case39"), **VOLTAGE | {"derived_attributes": False})
    record = TrainedModel.objects.get(pk=found["model"])
    model = open_model(record.key)
    samples = files.read(record.sample_set.file, Samples.load)
    samples.values[::2, :5] = np.roll(samples.values[::2, :5], 100, axis=0)
    scored = classify_rows(model, samples, np.arange(len(samples.labels)))[0]
    readings = samples.readings()
    assessed = labels(model, [dict(zip(readings, row, strict=True)) for row in zip(*readings.values(), strict=True)])
    assert (scored == DECLINED).sum() > 100
    assert assessed.tolist() == ["" if code == DECLINED else model.classes[code] for code in scored]
    # Most outages that a fold has not seen fail the checks, and the figures must show it.
    assert record.validation["unseen_contingencies"]["declined"] > 0.2


def hits_and_intervals(ada, kind, parameters):
    study = Study.objects.get(pk=ada.run(kind, ada.upload("case39"), **parameters)["id"])
    model = open_model(study.model.key)
    cases = fresh_cases(study, model, 5000)
    hits, ends = {}, {}
    for case, verdict in zip(cases, model.verdicts([case.snapshot for case in cases]), strict=True):
        if verdict.label:
            hits.setdefault(verdict.rule_number, []).append(verdict.label == case.label)
            ends[verdict.rule_number] = verdict.confidence_interval
    return [(hits[rule], *interval) for rule, interval in ends.items()]


# One model has too few rules for a share, so three models are pooled.
@pytest.mark.parametrize(
    ("made", "changes"),
    [
        ("nine points", [{"load_patterns": 40, "seed": seed} for seed in range(3)]),
        ("swings", [{"seed": seed} for seed in range(3)]),
    ],
)
def test_the_rules_intervals_hold_their_hit_rates_on_fresh_states(ada, made, changes):
    kind, parameters = STUDIES[made]
    rules = [rule for change in changes for rule in hits_and_intervals(ada, kind, parameters | change)]
    assert np.mean([low <= np.mean(hits) <= high for hits, low, high in rules if len(hits) >= FEWEST_ANSWERS]) >= 0.9
    assert np.median([high - low for _, low, high in rules]) < 0.5
