"""Rules that test weighted sums: the fit, the search, what a missing reading does, and the stored form."""

import re
from dataclasses import replace
from math import inf, nan

import numpy as np
import pytest

from engine.errors import InputError
from engine.learn.export.tables import rule_table
from engine.learn.learners.sparse_linear import fit_sparse
from engine.learn.models.rule_list import RuleList
from engine.learn.models.rules import UNDECIDED, Condition
from engine.learn.models.sums import Sums, WeightedSum
from engine.learn.recipe import Recipe
from engine.learn.training import train
from engine.predictors import load_rules
from engine.voltage.rules.classes import Edges
from tests.engine.test_short_lists import LIST, samples_of
from tests.rule_models import MEASUREMENTS, readings, with_sums


def test_a_sparse_fit_finds_planted_terms_among_near_copies():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(3000, 30))
    values[:, 20:] = values[:, :10] + 0.3 * rng.normal(size=(3000, 10))
    targets = 5 + values[:, [2, 7, 15]] @ [1.5, -2, 0.5]
    weights = np.r_[np.ones(2500), np.zeros(500)]
    targets[2500:] = 99
    chosen, coefficients, constant = fit_sparse(values, np.arange(3000), targets, weights, 3)
    assert dict(zip(chosen.tolist(), coefficients, strict=True)) == pytest.approx({2: 1.5, 7: -2, 15: 0.5}, abs=1e-3)
    assert constant == pytest.approx(5, abs=1e-3)


def test_five_rules_with_sums_beat_forty_without_where_the_margin_is_the_least_of_two_planes():
    def states(rng):
        values = rng.normal(size=(8000, 20))
        margins = 4.5 + np.minimum(values[:, :5].sum(axis=1), values[:, 5:9] @ [1, -1, 2, 0.5])
        return samples_of(values, Edges().classify(margins), {"margin_pct": margins})

    samples, fresh = (states(np.random.default_rng(seed)) for seed in (1, 2))
    recipe = Recipe(learner="rule_list", selection="none", options={"soft_edges": Edges().soft(at_nose=False)})

    def accuracy(**changes):
        trained = train(samples, replace(recipe, **changes))
        assert trained.model.rule_count <= changes["max_rules"]
        assert all(len(each.attributes) <= changes["sum_terms"] for each in trained.model.sums.each)
        return (trained.model.classify(fresh.values[:, trained.used])[0] == fresh.labels).mean()

    assert accuracy(max_rules=5, sum_terms=5) > 0.95 > 0.85 > accuracy(max_rules=40, sum_terms=1)


@pytest.mark.parametrize("max_rules", [3, 20])
def test_short_and_long_lists_find_four_ways_of_failing_with_any_seed(max_rules):
    """Three rules can be exact if each tests all four ways, and nine if each tests one."""

    def states(rng):
        values = rng.normal(size=(8000, 16))
        margins = 6 + 1.5 * values[:, :12].reshape(-1, 4, 3).sum(axis=2).min(axis=1)
        return samples_of(values, Edges().classify(margins), {"margin_pct": margins})

    samples, fresh = (states(np.random.default_rng(seed)) for seed in (1, 2))
    options = {"soft_edges": Edges().soft(at_nose=False)}
    for seed in range(3):
        trained = train(samples, replace(LIST, max_rules=max_rules, sum_terms=3, seed=seed, options=options))
        assert (trained.model.classify(fresh.values[:, trained.used])[0] == fresh.labels).mean() > 0.97


def test_a_sum_is_applied_as_its_text_reads():
    model = with_sums()
    snapshots = [dict(zip(MEASUREMENTS, row, strict=True)) for row in readings(np.random.default_rng(3), 200).tolist()]
    checked = 0
    for values, verdict in zip(model.inputs.read(snapshots).values, model.assess(snapshots), strict=True):
        for test in (test for test in verdict.conditions if "formula" in test):
            text = test["formula"]
            for attribute, value in zip(model.attributes, values.tolist(), strict=False):
                text = text.replace(f"{attribute.label} [{attribute.unit}]", repr(value))
            terms = (term.split(" × ") for term in text.replace(" − ", " + -1 × ").split(" + "))
            assert test["value"] == pytest.approx(sum(np.prod(np.array(term, float)) for term in terms), abs=1e-8)
            assert test.get("above", -inf) < test["value"] <= test.get("at_most", inf)
            checked += 1
    assert checked > 100


def test_a_missing_term_leaves_open_only_the_rules_that_it_could_decide():
    sums = Sums((WeightedSum((0, 1), (1.0, -2.0)),), 3)
    rules = RuleList(((Condition(2, 5, inf),), (Condition(3, -inf, 0),), ()), np.array([2, 1, 0]), sums)
    values = np.array([[1, 1, 0], [3, 1, 0], [1, nan, 9], [1, nan, 0]])
    assert rules.decide(values).tolist() == [1, 2, 0, UNDECIDED]
    assert rules.lacking(values[3:]).tolist() == [1]
    for (low, high), reachable in {(0.5, inf): {1}, (-inf, 0.4): {2}, (-inf, inf): {1, 2}}.items():
        possible = rules.possible(np.array([[1, low, 0]]), np.array([[1, high, 0]]))
        assert {outcome for outcome, rows in possible if len(rows)} == reachable


def test_a_stored_model_keeps_its_sums_and_a_damaged_one_is_refused():
    model = with_sums()
    stored = model.to_json()
    assert load_rules(stored).sum_texts == model.sum_texts != {}
    stored["decider"]["sums"][0][0][0] = len(model.attributes)
    with pytest.raises(InputError, match="a sum has a term that is no attribute"):
        load_rules(stored)
    stored["decider"]["sums"] = []
    with pytest.raises(InputError, match="a rule tests no attribute"):
        load_rules(stored)


def test_the_table_of_rules_spells_out_each_sum_that_a_rule_tests():
    for row in rule_table(with_sums()).to_pylist():
        assert set(re.findall(r"Sum \d+", row["conditions"])) == set(re.findall(r"(Sum \d+) = ", row["sums"]))
    assert "Sum 1 = " in " ".join(rule_table(with_sums())["sums"].to_pylist())
