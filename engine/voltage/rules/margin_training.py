"""Fits a second opinion, calibrates its intervals and tests it, each on states of its own."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from engine.arrays import Bools, Ints
from engine.learn.checks.ranges import Guards
from engine.learn.conformal import Conformal, count_covered
from engine.learn.evaluation.validation import scored
from engine.learn.learners.frozen_check_fitting import Labelled, fit_frozen_check
from engine.learn.learners.perceptron_fitting import fit_perceptron
from engine.learn.samples import Samples, part_of
from engine.stop import StopFlag
from engine.voltage.rules.classes import Edges
from engine.voltage.rules.margin_estimator import HELD_SHARE, MarginEstimator, MarginNets, fit_novelty

# With fewer groups of states than this, too few can be held out to calibrate an interval.
MIN_GROUPS = 100
# As a share of the alert band: up to where the scale of the margin is linear. Near a nose it bends sooner.
_SOFT_AT_NOSE = 0.4
_SOFT = 2.0
_HIDDEN = 64, 48, 32
# The margin is learned in about so many steps, within these numbers of passes. Its rate falls evenly from the first.
_STEPS = 10_000
_PASSES = 24, 54
_FIRST_RATE = 5e-3
# A few states collapse in a way that the readings hardly show. Their errors would outweigh those of all the others.
_OUTLIER = 0.1


@dataclass(frozen=True)
class Tested:
    estimator: MarginEstimator
    held: Bools
    """The samples that played no part in its training."""
    predicted: Ints
    """Their classes."""
    coverage: float
    """How often an interval that was calibrated on half of their groups held the margin in the other half."""


def fit_margin_estimator(samples: Samples, edges: Edges, seed: int, stop: StopFlag | None = None) -> Tested | None:
    """From samples with the notes `margin_pct`, `margin_mw` and `load_mw`. None if they are in too few groups."""
    groups = samples.group_codes("unseen_states")
    plain = scored(samples)
    candidates = np.random.default_rng(seed).permutation(np.unique(groups[plain]))
    if len(candidates) < MIN_GROUPS:
        return None
    held_groups = candidates[: int(HELD_SHARE * len(candidates))]
    held = np.isin(groups, held_groups)
    first_half = np.isin(groups, held_groups[::2])
    columns = np.arange(len(samples.attributes))
    margin_pct = samples.notes["margin_pct"]
    load_mw = samples.notes["load_mw"]

    values = part_of(samples, np.flatnonzero(~held), columns)
    guards = Guards.fit((samples.attributes[column] for column in columns), values.T)
    guards = guards.with_least_spread(values.T.__getitem__)
    batch = int(np.clip(len(values) // 100, 16, 256))
    options: dict[str, Any] = {"batch_size": batch, "seed": seed, "stop": stop}
    soft = edges.width * (_SOFT_AT_NOSE if edges.emergency > 0 else _SOFT)
    scaled = np.arcsinh(samples.notes[edges.note][~held] / soft)
    passes = int(np.clip(_STEPS * batch / len(values), *_PASSES))
    rates = [(_FIRST_RATE * (left - 0.7) / passes, 1) for left in range(passes, 0, -1)]
    margin = fit_perceptron(
        values, scaled, hidden=_HIDDEN, rates=rates, alpha=0.015, outlier=_OUTLIER, decorrelate=True, **options
    )
    load = fit_perceptron(
        values,
        np.log(load_mw[~held].clip(min=1e-6)),
        hidden=(16,),
        rates=((2e-3, 6), (2e-4, 3)),
        alpha=0.002,
        **options,
    )
    nets = MarginNets(margin, load, soft, edges.in_mw)
    learned_from = values
    values = part_of(samples, np.flatnonzero(held), columns)
    novelty = fit_novelty(learned_from, values, np.r_[margin_pct[~held], margin_pct[held]])
    estimates = np.array(nets.estimate(values))
    truth = np.array([margin_pct, samples.notes["margin_mw"]])[:, held]
    errors = truth - estimates
    estimated_pct = estimates[0]
    conformal_pct, conformal_mw = (Conformal.fit(each, keys=estimated_pct, method="linear") for each in errors)
    estimator = MarginEstimator(
        guards, novelty, nets, np.array([edges.alert, edges.emergency]), conformal_pct, conformal_mw
    )
    fitted = Labelled(learned_from, samples.labels[~held] == 0)
    held_out = Labelled(values, samples.labels[held] == 0)
    frozen = fit_frozen_check(guards.attributes, fitted, held_out, estimator.is_of_first_class, seed, stop)
    estimator = replace(estimator, frozen=frozen)

    half = first_half[held]
    on_half = Conformal.fit(errors[0, half], keys=estimated_pct[half], method="linear")
    intervals = on_half.interval(estimated_pct, keys=estimated_pct)
    coverage = count_covered(intervals[~half], truth[0, ~half]) / int((~half).sum())
    return Tested(estimator, held, estimator.classify(*estimates), coverage)
