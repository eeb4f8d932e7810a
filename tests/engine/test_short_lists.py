from dataclasses import replace
from functools import cache
from math import inf, nan

import numpy as np
import pytest

from engine.errors import InputError
from engine.learn.evaluation import validation
from engine.learn.models.rule_list import RuleList
from engine.learn.models.rules import UNDECIDED, Condition
from engine.learn.recipe import Recipe, graded_costs
from engine.learn.samples import Samples
from engine.learn.selection.metering import MeterChoice
from engine.learn.training import train
from engine.measurements.attributes import Attribute
from engine.predictors import load_rules
from engine.voltage.rules.classes import Edges
from engine.voltage.rules.margin_training import fit_margin_estimator

LIST = Recipe(learner="rule_list", selection="none", safe_class="N")
CLASSES = "N", "A", "E"


def samples_of(values, labels, notes=None, groups=None):
    names = [f"bus.{column}.vm_pu" for column in range(values.shape[1])]
    attributes = tuple(Attribute(name, name, "pu", (name,)) for name in names)
    return Samples(attributes, values, CLASSES, labels, notes or {}, groups or {})


def given(trained, values):
    return trained.model.classify(values[:, trained.used])[0]


def test_it_finds_planted_rules_and_no_others():
    def truth(x):
        return np.where((x[:, 0] <= 0.3) & (x[:, 1] > 0.5), 2, (x[:, 2] > 0.8) | (x[:, 3] <= 0.1))

    values, fresh = np.random.default_rng(0).random((2, 6000, 12)).round(2)
    trained = train(samples_of(values, truth(values)), LIST)
    assert (given(trained, fresh) == truth(fresh)).all()
    assert trained.model.rule_count <= 4
    assert sorted(trained.used) == [0, 1, 2, 3]


@pytest.mark.parametrize("max_rules", [10, 30])
@pytest.mark.parametrize("level", [-20, 0])
def test_a_list_calls_nothing_safe_if_none_of_its_samples_is(max_rules, level):
    values = np.random.default_rng(0).normal(size=(3000, 6))
    margins = np.minimum(level + values[:, :3].sum(axis=1), 3)
    samples = samples_of(values, Edges().classify(margins), {"margin_pct": margins})
    options = {"soft_edges": Edges().soft(at_nose=False)}
    for seed in range(3):
        recipe = replace(LIST, max_rules=max_rules, costs=graded_costs(3, 1.5), seed=seed, options=options)
        assert 0 not in train(samples, recipe).model.decider.labels


@pytest.fixture(scope="module")
def oblique():
    rng = np.random.default_rng(1)
    values = rng.normal(size=(2, 8000, 6))
    labels = np.digitize(values[..., :3].sum(axis=-1) + rng.normal(0, 0.2, (2, 8000)), [-0.8, 0.8])
    return samples_of(values[0], labels[0]), values[1], labels[1]


def test_a_list_keeps_to_its_cap_and_beats_a_tree_of_as_many_rules(oblique):
    samples, fresh, truth = oblique
    rules, tree = (train(samples, replace(LIST, learner=name, max_rules=12)) for name in ("rule_list", "c45"))
    assert rules.model.rule_count <= 12
    assert all(len(rule.conditions) <= 5 for rule in rules.model.rules.values())
    assert (given(rules, fresh) == truth).mean() > (given(tree, fresh) == truth).mean() + 0.02


@pytest.mark.parametrize("learner", ["rule_list", "c45"])
def test_a_cost_trades_misses_for_false_alarms(oblique, learner):
    samples, fresh, truth = oblique
    recipes = (replace(LIST, learner=learner, max_rules=12, costs=costs) for costs in (None, graded_costs(3, 6)))
    even, wary = ((given(train(samples, recipe), fresh) < truth).mean() for recipe in recipes)
    assert wary < even / 2


def test_a_list_agrees_with_reading_it_from_the_top_whatever_is_missing():
    rng = np.random.default_rng(2)
    sides = [(0.3, inf), (-inf, 0.4), (0.2, 0.7)]
    rules = [tuple(Condition(int(a), *sides[rng.integers(3)]) for a in rng.choice(4, 2, False)) for _ in range(5)]
    rules = RuleList((*rules, ()), np.array([0, 1, 2, 0, 1, 2]))
    values = rng.choice([0.1, 0.2, 0.3, 0.4, 0.7, 0.9, nan], (500, 4))

    def from_the_top(row):
        for number, rule in enumerate(rules.conditions):
            holds = [None if np.isnan(v := row[t.attribute]) else bool(t.above < v <= t.at_most) for t in rule]
            if False not in holds:
                return UNDECIDED if None in holds else number
        raise AssertionError

    assert rules.decide(values).tolist() == [from_the_top(row) for row in values]
    possible = dict(rules.possible(np.nan_to_num(values, nan=-inf), np.nan_to_num(values, nan=inf)))
    for _ in range(10):
        outcomes = rules.decide(np.where(np.isnan(values), rng.random(values.shape), values))
        assert all(row in possible[outcome] for row, outcome in enumerate(outcomes))


def test_steered_states_are_learned_from_but_never_scored():
    labels, steered = np.arange(60) % 3, np.arange(60) >= 30
    samples = samples_of(np.zeros((60, 1)), labels, {"steered": steered})
    figures = validation.metrics(samples, np.where(steered, 0, labels), np.zeros(1, int))
    assert (figures["accuracy"], figures["samples"]) == (1, 30)


def test_a_meter_that_repeats_another_comes_after_one_that_adds():
    rng = np.random.default_rng(3)
    first, second, noise = rng.normal(size=(3, 2000))
    values = np.c_[noise, first, first + 0.05 * rng.normal(size=2000), second]
    samples, scores, rows = samples_of(values, None), (2 * first + second) / 4, np.arange(2000)
    choice = MeterChoice(samples, scores, rows)
    assert choice.ranked(2) in (["bus.1", "bus.3"], ["bus.2", "bus.3"])
    assert MeterChoice(samples, scores, rows, given=2).ranked(1) == ["bus.3"]
    assert choice.readable({"bus.3", "bus.0"}).tolist() == [0, 3]


def curves(rng, count):
    """Ten states on each, whose voltages fall as the root of the margin."""
    margin_pct, curve = rng.uniform(0, 12, 10 * count), np.arange(10 * count) // 10
    values = 0.7 + 0.06 * np.sqrt(margin_pct)[:, None] * [1, 0.8, 0.5] + rng.normal(0, 0.004, (len(curve), 3))
    notes = {"margin_pct": margin_pct, "margin_mw": 20 * margin_pct, "load_mw": 20 * (100 - margin_pct), "curve": curve}
    return samples_of(values, (margin_pct < 5) * 1 + (margin_pct < 1), notes, {"unseen_states": "curve"})


@pytest.fixture
def advised():
    return with_opinion()


@cache
def with_opinion():
    samples = curves(np.random.default_rng(4), 500)
    model = train(samples, replace(LIST, max_rules=3)).model
    opinion = fit_margin_estimator(samples, Edges(), 0).estimator
    return load_rules(replace(model, advisor=opinion).to_json())


def test_the_second_opinions_intervals_hold_on_fresh_states_and_disagreement_is_flagged(advised):
    fresh = curves(np.random.default_rng(5), 300)
    names = [attribute.name for attribute in fresh.attributes]
    verdicts = advised.assess([dict(zip(names, row, strict=True)) for row in fresh.values.tolist()])
    seconds = [verdict.more["second_opinion"] for verdict in verdicts]
    margin_pct = fresh.notes["margin_pct"]
    for name, truth in (("margin_pct", margin_pct), ("margin_mw", fresh.notes["margin_mw"])):
        low, high = np.array([second[f"{name}_interval"] for second in seconds]).T
        assert 0.86 < ((low <= truth) & (truth <= high)).mean() < 0.94
    assert np.mean([abs(second["margin_pct"] - true) for second, true in zip(seconds, margin_pct, strict=True)]) < 0.3
    differs = [second["label"] != verdict.label for second, verdict in zip(seconds, verdicts, strict=True)]
    assert any(differs)
    assert differs == [not second["agrees"] for second in seconds] == [bool(each.warnings) for each in verdicts]
    named = {warning.partition("which is ")[2].partition(".")[0] for each in verdicts for warning in each.warnings}
    assert named <= {"Normal", "Alert", "Emergency"}


def test_there_is_no_second_opinion_on_a_missing_or_unseen_reading(advised):
    state = dict.fromkeys(advised.measurements, 0.8)
    for verdict in advised.assess([state | {advised.measurements[-1]: value} for value in (None, 1.9)]):
        assert verdict.more["second_opinion"] is None
        assert verdict.warnings[-1].startswith("No answer" if verdict.label is None else "No second opinion")


def test_readings_that_never_occur_together_get_no_mild_class(advised):
    """Each voltage is well within its own range, but the first has collapsed while the others have not."""
    usual = dict(zip(("bus.0.vm_pu", "bus.1.vm_pu", "bus.2.vm_pu"), (0.88, 0.844, 0.79), strict=True))
    calm, *odd = advised.assess([usual, usual | {"bus.2.vm_pu": 0.71}, usual | {"bus.1.vm_pu": 0.72}])
    assert (calm.label, calm.warnings) == ("N", [])
    for verdict in odd:
        assert (verdict.label in (None, "E"), verdict.more["second_opinion"]) == (True, None)
        assert "never seen together" in verdict.warnings[-1]


@pytest.mark.parametrize(
    ("part", "change"),
    [
        ("decider", {"labels": [0]}),
        ("decider", {"conditions": [[[9, 0.5, None]], [], []]}),
        ("decider", {"conditions": [[[0, None, None]], [], []]}),
        ("opinion", {"edges": [1, 5]}),
        ("opinion", {"errors": []}),
        ("opinion", {"novelty": {"centre": [0] * 3, "whitening": [1] * 5, "limits": [1, 1]}}),
    ],
)
def test_a_malformed_list_or_opinion_is_refused(advised, part, change):
    data = advised.to_json()
    with pytest.raises(InputError, match="malformed"):
        load_rules(data | {part: data[part] | change})


@pytest.mark.parametrize("learner", ["c45", "rule_list", "elm"])
def test_only_a_model_with_no_safe_class_that_learned_from_gaps_answers_across_one(learner):
    rng = np.random.default_rng(0)
    stress = rng.uniform(0, 3, 900)
    whole = stress[:, None] + rng.normal(0, 0.2, (900, 5))
    gappy, labels = np.where(rng.random(whole.shape) < 0.15, nan, whole), stress.astype(int)

    def answers(values, safe_class):
        trained = train(samples_of(values[:600], labels[:600]), replace(LIST, learner=learner, safe_class=safe_class))
        model, rows = load_rules(trained.model.to_json()), gappy[600:, trained.used]
        *verdicts, empty = model.assess([*(dict(zip(model.measurements, row, strict=True)) for row in rows), {}])
        codes = given(trained, gappy[600:])
        assert [verdict.label for verdict in verdicts] == [(*CLASSES, None)[code] for code in codes]
        assert all(verdict.warnings for verdict, row in zip(verdicts, rows, strict=True) if np.isnan(row).any())
        assert empty.label is None
        return codes

    assert (answers(gappy, None) == labels[600:]).mean() > 0.8
    assert min((answers(*pair) < 0).mean() for pair in ((gappy, "N"), (whole, None))) > 0.1
