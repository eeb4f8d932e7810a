"""The compiled parts of learning, against the plain way of computing the same."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from engine.learn.checks.envelope import Envelope
from engine.learn.checks.ranges import Guards
from engine.learn.learners.short_lists.kernels.cover import gather
from engine.learn.learners.short_lists.kernels.terms import MISSING, best_attribute, put_in_bins
from engine.learn.learners.short_lists.search import Search
from engine.learn.learners.sparse_linear import fit_sparse
from engine.measurements.attributes import Attribute
from engine.stop import StopFlag

ROWS = 1000


@pytest.fixture(scope="module")
def search():
    """Noisy costs of four classes, and bins of which some are missing. The rows do not fill their last word."""
    rng = np.random.default_rng(0)
    columns = np.full((20, 1024), MISSING, np.uint8)
    columns[:, :ROWS] = np.where(rng.random((20, ROWS)) < 0.05, MISSING, rng.integers(MISSING, size=(20, ROWS)))
    costs = (rng.random((ROWS, 4)) + columns[:4, :ROWS].T / 200).astype(np.float32)
    found = Search(columns, costs, 12, 4, 0.1, rng)
    found.run(2, 40, StopFlag(), ordered=True)
    return found


def paid(search, rules):
    """Each row's cost, by reading (terms, label) from the top."""
    given = np.zeros(ROWS, int)
    for terms, label in reversed(rules):
        fits = np.ones(ROWS, bool)
        for attribute, cut, side in terms:
            codes = search.bins.columns[attribute, :ROWS]
            fits &= ((codes > cut) == side) & (codes != MISSING)
        given[fits] = label
    return search.cover.costs[np.arange(ROWS), given].astype(float)


def test_the_search_knows_what_each_row_costs_and_each_rule_saves(search):
    rules = [(rule.terms, rule.label) for rule in search.rules]
    assert len(rules) == 12
    assert search.cover.paid == pytest.approx(paid(search, rules))
    for place, rule in enumerate(search.rules[:-1]):
        added = paid(search, rules[:place] + rules[place + 1 :]) - paid(search, rules)
        assert search.cover.useful[rule.slot] == pytest.approx(added.sum(), abs=1e-3)


@pytest.mark.parametrize(("place", "replacing"), [(0, False), (5, False), (5, True), (11, False)])
def test_a_rule_gains_on_a_row_what_putting_it_in_the_list_would(search, place, replacing):
    rules = [(rule.terms, rule.label) for rule in search.rules]
    without = paid(search, rules[:place] + rules[place + replacing :])
    for label in range(4):
        aim = search._aim(place, label, replacing)
        rows, gains = gather(search.cover, aim, aim.rows, ROWS + 1)
        expected = without - paid(search, [*rules[:place], ((), label)])
        assert np.bincount(rows, gains, ROWS) == pytest.approx(expected, abs=1e-5)


def test_no_term_gains_more_than_one_on_the_best_attribute(search):
    gains = np.random.default_rng(1).normal(size=ROWS).astype(np.float32)
    codes = search.bins.columns[:, None, :ROWS]
    above = codes > np.arange(MISSING - 1)[:, None]
    totals = np.stack([~above, above & (codes != MISSING)], axis=1) @ gains
    attribute, side = best_attribute(search.bins.blocks, np.arange(2), np.arange(ROWS), gains)
    assert totals[attribute % 20, side].max() == totals.max()


@pytest.mark.parametrize("finite", [[], [3.0], [-1e300, *np.linspace(0, 1, 200)], np.geomspace(1e-9, 1e9, 254)])
def test_a_value_gets_the_bin_that_a_binary_search_gives(finite):
    cuts = np.append(finite, np.inf)
    values = np.r_[cuts, np.nextafter(cuts, np.inf), np.nextafter(cuts, -np.inf), -np.inf, 0, np.nan]
    codes = np.empty(len(values), np.uint8)
    put_in_bins(values, cuts, codes)
    assert codes.tolist() == [*cuts.searchsorted(values[:-1]), MISSING]


def test_a_sparse_fit_is_the_least_squares_fit_of_its_terms_on_its_rows():
    rng = np.random.default_rng(2)
    values = rng.normal(size=(900, 25)) + 3
    rows = rng.permutation(900)[:403]
    targets = values[rows] @ 0.7 ** np.arange(25)
    weights = rng.random(403)
    chosen, coefficients, constant = fit_sparse(values, rows, targets, weights, 4)
    root = np.sqrt(weights)
    expected = np.linalg.lstsq(np.c_[values[rows, :4], np.ones(403)] * root[:, None], targets * root)[0]
    assert chosen.tolist() == [0, 1, 2, 3]
    assert [*coefficients, constant] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("column", "ends", "gap"),
    [
        ([0, 0, np.nan, 80, 100, 61], [0, 100], [0, 61]),
        ([-5, 1, 3, 4, 7.5], [-5, 7.5], [-5, -5]),
        ([0, 1, 2, 5, 6, 7], [0, 7], [2, 2]),
        ([4, 4, np.nan], [4, 4], [4, 4]),
        ([np.nan], [0, 0], [0, 0]),
    ],
)
def test_a_range_pauses_only_for_a_gap_that_is_most_of_it(column, ends, gap):
    guards = Guards.fit([Attribute("x", "x", "", ("x",))], [np.array(column, float)])
    assert (guards.ranges.tolist(), guards.gaps.tolist()) == ([ends], [gap])


def test_the_distance_from_a_wide_and_thin_envelope_is_that_of_mahalanobis():
    rng = np.random.default_rng(3)
    values = 1000 + rng.normal(size=(2100, 30)) @ rng.normal(size=(30, 200)) + 0.02 * rng.normal(size=(2100, 200))
    envelope = Envelope.fit(values)
    covariance = np.cov(values.T, bias=True) + np.diag((0.003 * envelope.sd) ** 2)
    expected = cdist(values[-50:], envelope.mean[None], "mahalanobis", VI=np.linalg.inv(covariance))[:, 0]
    assert envelope.distance(values)[-50:] == pytest.approx(expected, rel=1e-4)
    assert Envelope.from_json(envelope.to_json(), 200).distance(values) == pytest.approx(envelope.distance(values))
