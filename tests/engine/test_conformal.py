import numpy as np
import pytest
from scipy.stats import norm

from engine.learn.conformal import COVERAGE, Conformal, count_covered


def test_intervals_from_few_errors_cover_as_promised_on_average():
    rng = np.random.default_rng(0)
    ends = np.array([Conformal.fit(rng.normal(size=39)).interval(np.zeros(1))[0] for _ in range(2000)])
    assert np.diff(norm.cdf(ends)).mean() == pytest.approx(COVERAGE, abs=0.005)


def test_zones_and_sizes_each_keep_the_coverage_where_errors_are_small_and_where_they_are_large():
    rng = np.random.default_rng(1)
    estimates = rng.uniform(1, 20, 40_000)
    errors = estimates * rng.normal(size=len(estimates))
    held = slice(20_000)
    by_zone = Conformal.fit(errors[held], keys=estimates[held]).interval(estimates, keys=estimates)
    by_size = Conformal.fit((errors / estimates)[held]).interval(estimates, estimates)
    fresh = np.arange(len(estimates)) >= held.stop
    for intervals in by_zone, by_size:
        for rows in fresh & (estimates < 6), fresh & (estimates > 15):
            covered = count_covered(intervals[rows], (estimates + errors)[rows])
            assert covered / rows.sum() == pytest.approx(COVERAGE, abs=0.025)


def test_a_few_large_keys_do_not_get_the_small_errors_of_the_rest_when_scores_are_few():
    rng = np.random.default_rng(3)

    def draw(count):
        keys = np.where(rng.random(count) < 0.06, rng.uniform(20, 70, count), rng.uniform(1, 10, count))
        return keys, 0.2 * keys * rng.normal(size=count)

    covered = []
    for _ in range(100):
        keys, errors = draw(400)
        conformal = Conformal.fit(errors, keys=keys, method="linear")
        keys, errors = draw(2000)
        large = keys > 20
        intervals = conformal.interval(keys[large], keys=keys[large])
        covered.append(count_covered(intervals, (keys + errors)[large]) / large.sum())
    assert np.mean(covered) == pytest.approx(COVERAGE, abs=0.04)


def test_the_chance_below_a_threshold_follows_the_errors_distribution_within_the_levels():
    conformal = Conformal.fit(np.random.default_rng(2).normal(size=20_000), np.linspace(0.01, 0.99, 99))
    chances = conformal.chance_below(10, np.array([8.0, 10, 13, 100]), 2.0)
    assert chances == pytest.approx([*norm.cdf([1, 0, -1.5]), 0.01], abs=0.01)
