"""Default transient rules, on everyday states in which units are off."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from engine import assessment
from engine.grid.limits import Limits
from engine.predictors import load_predictor
from engine.transient.dynamics import read_dynamics
from engine.transient.rules.settings import TransientRulesSettings
from engine.transient.rules.workflow import TransientRules
from engine.workflow import local
from tests import telemetry
from tests.cases import case
from tests.everyday_faults import as_sent, everyday_cases, stale, zero

SMALL = {"assumptions": "textbook", "ants": 40, "compare": False}
MODES = {
    "post_fault": {"samples": 1500, "faults_per_state": 3, "clearing_high_s": 0.25},
    "preventive": {"samples": 800, "faults": ["bus.29"], "clearing_high_s": 0.08},
}


class Trial:
    def __init__(self, mode):
        network = case("case39")
        dynamics = read_dynamics(network, "new_england")
        settings = TransientRulesSettings.of(mode=mode, **SMALL, **MODES[mode])
        result = local.run(TransientRules(network, dynamics, settings), progress=False)
        self.stated = result.validation["unseen_states"]
        self.model = load_predictor(result.predictor.to_json())
        self.limits = Limits.from_json(result.info.limits.to_json())
        self.cases = everyday_cases(network, dynamics, settings, 300)
        self.with_units_off = [each for each in self.cases if each.off]

    def assess(self, snapshots):
        return list(assessment.results(self.model, self.limits, "", snapshots, [[]] * len(snapshots)))

    def answers(self, cases, *sent):
        snapshots = [as_sent(each, self.model.measurements, *sent) for each in cases]
        return [(each["label"], each["warnings"]) for each in self.assess(snapshots)]


trial_of = cache(Trial)


@pytest.mark.parametrize("mode", MODES)
def test_a_unit_that_is_off_may_read_nothing_zero_or_a_stale_value(mode):
    trial = trial_of(mode)
    answers = trial.answers(trial.cases)
    assert answers == trial.answers(trial.cases, zero)
    assert [label for label, _ in answers] == [label for label, _ in trial.answers(trial.cases, stale)]
    right = [label == each.label for (label, _), each in zip(answers, trial.cases, strict=True)]
    assert np.mean(right) > max(trial.stated["accuracy"] - 0.06, 0.85)
    said = " ".join(text for _, warnings in answers for text in warnings)
    assert not any(words in said for words in ("Missing", "topology", "status"))
    # A small model finds a few sound states unlike its safe ones, with all their units running or not.
    assert said.count("frozen") < 0.03 * len(answers)
    assert not any(name.endswith("status") for name in trial.model.measurements)


@pytest.mark.parametrize("mode", MODES)
def test_more_units_off_or_a_higher_output_than_in_training_is_warned_of(mode):
    trial = trial_of(mode)
    whole = next(each for each in trial.cases if not each.off)
    many = replace(whole, off=[f"gen.{bus}-1" for bus in (30, 32, 33, 34, 35, 36)])
    name = "gen.34-1.p_mw" + ".pre" * (mode == "post_fault")
    few, overloaded = trial.assess([as_sent(many, []), whole.readings | {name: 1500.0}])
    assert "not trained on this topology" in " ".join(few["warnings"])
    assert "so high an output: gen.34-1 at 1,500 MW" in " ".join(overloaded["warnings"])


def test_an_output_that_belies_a_status_of_0_is_warned_of():
    trial = trial_of("preventive")
    each = trial.with_units_off[0]
    (result,) = trial.assess([as_sent(each, []) | {f"{each.off[0]}.p_mw": 520.0}])
    assert f"taken to give nothing, but {each.off[0]}.p_mw is 520" in " ".join(result["warnings"])


def test_a_machine_that_is_off_without_its_status_gets_no_answer():
    trial = trial_of("post_fault")
    rng = np.random.default_rng(0)
    for idle in (zero, stale, lambda _: rng.normal(0, 1e-4)):
        for label, warnings in trial.answers(trial.with_units_off, idle, False):
            assert label is None
            assert "give its status as 0" in " ".join(warnings)
    assert {label for label, _ in trial.answers(trial.with_units_off, None, False)} == {None}


def test_the_telemetry_of_running_machines_is_still_checked():
    trial = trial_of("post_fault")
    cases = [each for each in trial.with_units_off if each.label == "unstable" and "gen.38-1" not in each.off]
    assert len(cases) > 30
    for name, spoil in (telemetry.OF_A_SWING | {"one dead": telemetry.stuck(0.0, "gen.38-1")}).items():
        if name.startswith("powers") and not any("p_mw.clear+9" in each for each in trial.model.measurements):
            continue
        spoilt = [spoil(each.readings, {}) | {f"{each.off[0]}.status": 0} for each in cases]
        assert "stable" not in [each["label"] for each in trial.assess(spoilt)], name


def test_a_wrong_status_cannot_hide_the_machine_that_is_lost():
    trial = trial_of("post_fault")
    snapshots = []
    for each in trial.cases:
        angles = {name: value for name, value in each.readings.items() if name.endswith("angle_deg.clear+9")}
        if each.label == "unstable" and np.ptp(list(angles.values())) > 180:
            leader = max(angles, key=angles.get).partition(".angle")[0]
            snapshots.append(as_sent(each, []) | {f"{leader}.status": 0})
    assert len(snapshots) > 20
    assert "stable" not in [each["label"] for each in trial.assess(snapshots)]


def test_rules_are_audited_on_a_network_that_has_a_unit_out():
    network = case("case39")
    network = replace(network, generators=replace(network.generators, in_service=np.arange(10) > 0))
    settings = TransientRulesSettings.of(**SMALL, **MODES["post_fault"], unit_outage_pct=0, merit_order_pct=0)
    model = trial_of("post_fault").model
    workflow = TransientRules(network, read_dynamics(network, "new_england"), settings)
    states = list(workflow.fresh_states(model, 100, np.random.default_rng(0)))
    verdicts = model.verdicts([state.snapshot for state in states])
    assert np.mean([state.label == verdict.label for state, verdict in zip(states, verdicts, strict=True)]) > 0.8


def test_the_published_rules_read_no_status():
    network = case("case39")
    settings = TransientRulesSettings.of(preset="published")
    workflow = TransientRules(network, read_dynamics(network, "new_england"), settings)
    sampler = workflow.sampler(settings.experiment(workflow.fleet))
    assert len(sampler.attributes) == 33
    assert not any(name.endswith("status") for each in sampler.attributes for name in each.inputs)
    assert all(sampler.state(number).start.running.all() for number in range(12))
