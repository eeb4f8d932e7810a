"""Learns the estimator of one severity, or of the margin before: a tree, then a perceptron, then the choice."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from engine.arrays import Bools, Floats
from engine.errors import InputError, name_some
from engine.learn.checks.envelope import Envelope
from engine.learn.learners.perceptron import Perceptron
from engine.learn.learners.perceptron_fitting import Rates, fit_perceptron
from engine.measurements.attributes import Attribute, Formulas
from engine.voltage.severity.attributes import MARGIN
from engine.voltage.severity.estimator import LEARNERS, Estimator
from engine.voltage.severity.simulation import States
from engine.voltage.severity.tree import fit_tree

HELD_OUT = 0.3
_MIN_STATES = 80
_MIN_RANGE_MW = 1e-4
_MAX_INPUTS = 110
# The linear fit chooses up to this share of them.
_FIRST_ROUND = 0.65
# In the second round an error counts up to this many times the median, so that a few large ones do not choose.
_USUAL_ERRORS = 2
_STATES_PER_INPUT = 8
# An attribute is added while it removes at least this share of the squared error that is left.
_MIN_GAIN = 0.0012
_FIXED = 1e-4
# Each learning state is read several times, with other meter errors, up to about so many rows in all.
_MAX_READINGS = 4
_ROWS = 14_000
# A simpler learner is about as good if its error is within this factor of the best, or this share of the margin.
_AS_GOOD = 1.05
_NEGLIGIBLE = 2e-4
# The margin is the least of several ways to collapse, each nearly linear, which rectified units suit.
_PERCEPTRON: dict[str, Any] = {"alpha": 0.3, "decorrelate": True}
_HIDDEN = 48, 24
_DIFFICULTY_RATES = (5e-3, 10), (1e-3, 4)
_RATES = (5e-3, 45), (1e-3, 12), (2e-4, 3)
_TRIAL_RATES = (5e-3, 18), (1e-3, 6)
_BATCHES = 40


@dataclass(frozen=True)
class TrainingSet:
    """Simulated states as the learners see them: through meters, and with a part held out."""

    attributes: Sequence[Attribute]
    states: States
    error_sd: Floats
    """Of each reading. Zero for exact meters."""
    seed: int

    @property
    def names(self) -> list[str]:
        """Of the columns of `values`."""
        return [attribute.name for attribute in (*self.attributes, MARGIN)]

    @cached_property
    def held_out(self) -> Bools:
        groups, group = np.unique(self.states.group, return_inverse=True)
        return np.random.default_rng([self.seed, 0, 1]).permutation(len(groups))[group] < HELD_OUT * len(groups)

    def readings(self, reading: int = 0) -> Floats:
        exact = self.states.readings
        return exact + np.random.default_rng([self.seed, reading, 2]).standard_normal(exact.shape) * self.error_sd

    def values(self, reading: int = 0) -> Floats:
        """The attributes, and last the margin before."""
        return np.column_stack([Formulas(self.attributes).compute(self.readings(reading)), self.states.before_mw])

    @cached_property
    def learning(self) -> Floats:
        """The values of the states that are not held out, by reading, state and column."""
        count = np.clip(_ROWS // (~self.held_out).sum(), 1, _MAX_READINGS) if self.error_sd.any() else 1
        values = np.array([self.values(reading)[~self.held_out].astype(np.float32) for reading in range(count)])
        # What never varies is all meter error, in which a learner would still find patterns.
        exact = Formulas(self.attributes).compute(self.states.readings[~self.held_out].astype(float))
        fixed = np.flatnonzero(np.ptp(exact, axis=0) < _FIXED)
        values[..., fixed] = exact[0, fixed]
        return values


def check_learnable(states: States, drawn: int, contingencies: Sequence[str], threshold_mw: float) -> None:
    """Raises InputError unless each contingency's severity can be learned from these states."""
    solved = len(states.number)
    if solved < _MIN_STATES:
        raise InputError(
            f"Only {solved:,} of {drawn:,} states have a solution before any contingency, and {_MIN_STATES} are "
            "needed. Draw more states, or lighter loads."
        )
    if np.ptp(states.before_mw) < _MIN_RANGE_MW:
        raise InputError("Every state has the same margin, so there is nothing to learn. Let the load vary.")
    for name, relevant in zip(contingencies, (~np.isnan(states.after_mw)).sum(axis=0), strict=True):
        if relevant < _MIN_STATES:
            raise InputError(
                f"{name} is relevant in only {relevant:,} of {solved:,} states, and {_MIN_STATES} are "
                "needed. In the others it is out of service already, or its nose was not found. "
                "Draw more states, or fewer with it as a prior outage."
            )
    hopeless = np.isneginf(states.after_mw)
    if (states.margins_mw[hopeless] >= threshold_mw).any():
        names = name_some(compress(contingencies, np.any(hopeless, axis=0)))
        raise InputError(
            f"After {names} some states have no solution at any load, and so low a threshold would count "
            "them as secure. Set it to 0 MW or more."
        )


def learn_estimator(
    training_set: TrainingSet, contingency: int | None, *, max_inputs: int = _MAX_INPUTS
) -> tuple[Estimator, dict[str, float]]:
    """Of a contingency's severity, or with None of the margin before; and each learner's held-out error in MW.

    The perceptron always has the tree's attributes, so with `max_inputs` at 0 it has no others, as in the paper.
    """
    states = training_set.states
    held = training_set.held_out
    targets = states.before_mw if contingency is None else states.before_mw - states.margins_mw[:, contingency]
    relevant = ~np.isnan(targets)
    width = len(training_set.names) - (contingency is None)
    readings = training_set.learning[:, relevant[~held], :width]
    wanted = targets[relevant & ~held]
    tree = fit_tree(readings[0, :, : len(training_set.attributes)], wanted)
    importance = tree.importance(width)
    tested = sorted(set(tree.attribute.tolist()), key=lambda column: -importance[column])
    # The margin before explains nothing, so the tree does without it. It is a severity's input all the same, and one
    # that does not fit the readings makes the state strange.
    first = [*tested, *range(len(training_set.attributes), width)]
    tree = replace(tree, attribute=np.array([first.index(column) for column in tree.attribute], np.int64))

    rows = readings.reshape(-1, width)
    wanted = np.tile(wanted, len(readings))
    most = min(max_inputs, readings.shape[1] // _STATES_PER_INPUT)
    columns = _choose_inputs(rows, wanted, first, most, training_set.seed)
    values = rows[:, columns].astype(float)
    names = tuple(training_set.names[column] for column in columns)
    envelope = Envelope.fit(values)
    direct, bends = _fit(values, wanted, _RATES, training_set.seed)

    few = Envelope.fit(values[:, : len(first)])
    options = {learner: Estimator(names[: len(first)], learner, tree, few) for learner in LEARNERS[:-1]}
    options["perceptron"] = Estimator(names, "perceptron", tree, envelope, bends, direct)
    test = training_set.values()[relevant & held][:, columns]
    predicted = {learner: option.predict(test) for learner, option in options.items()}
    predicted["linear"] = _linear(test, direct)
    errors = {name: float(np.sqrt(np.mean((mw - targets[relevant & held]) ** 2))) for name, mw in predicted.items()}
    good_enough = _AS_GOOD * min(errors[learner] for learner in LEARNERS) + _NEGLIGIBLE * states.before_mw.mean()
    kept = options[next(learner for learner in LEARNERS if errors[learner] <= good_enough)]
    return _with_difficulty(kept, values[:, : len(kept.inputs)], wanted, training_set.seed), errors


def _choose_inputs(rows: Floats, targets: Floats, first: list[int], most: int, seed: int) -> list[int]:
    """First those that a linear fit needs, and then those that explain what a perceptron on them leaves over.

    The bends that units going off put in the margin hide a setpoint's small effect from the linear fit.
    """
    columns = _extend(rows, targets, first, int(most * _FIRST_ROUND)) or [0]
    if len(columns) >= most:
        return columns
    values = rows[:, columns].astype(float)
    direct, bends = _fit(values, targets, _TRIAL_RATES, seed)
    left = targets - _linear(values, direct) - bends.predict(values)
    limit = _USUAL_ERRORS * np.median(abs(left))
    return _extend(rows, left.clip(-limit, limit), columns, most)


def _fit(values: Floats, targets: Floats, rates: Rates, seed: int) -> tuple[Floats, Perceptron]:
    """The direct weights, and a perceptron for what they leave over."""
    from sklearn.linear_model import Ridge

    mean = values.mean(axis=0)
    spread = values.std(axis=0).clip(min=1e-6)
    linear = Ridge().fit((values - mean) / spread, targets)
    weights = linear.coef_ / spread
    direct = np.append(weights, linear.intercept_ - weights @ mean)
    return direct, _fit_perceptron(values, targets - _linear(values, direct), _HIDDEN, rates, seed)


def _fit_perceptron(values: Floats, targets: Floats, hidden: tuple[int, ...], rates: Rates, seed: int) -> Perceptron:
    batch = int(np.clip(len(values) // _BATCHES, 32, 256))
    return fit_perceptron(values, targets, hidden=hidden, rates=rates, seed=seed, batch_size=batch, **_PERCEPTRON)


def _linear(values: Floats, direct: Floats) -> Floats:
    return values @ direct[:-1] + direct[-1]


def _with_difficulty(estimator: Estimator, values: Floats, targets: Floats, seed: int) -> Estimator:
    if not estimator.inputs:
        return estimator
    errors = abs(estimator.predict(values) - targets) + _FIXED
    # Errors on the learning states are a rough guide, so a third of the difficulty is the same for all.
    fitted = _fit_perceptron(values, (1 + 2 * errors / errors.mean()) / 3, (16,), _DIFFICULTY_RATES, seed)
    return replace(estimator, difficulty=fitted)


def _extend(values: Floats, targets: Floats, first: list[int], count: int) -> list[int]:
    """After the first columns, those that best explain what a linear fit on the chosen ones leaves over.

    A tree finds the few attributes with large effects. The many small ones, and the meters that repeat a reading and
    so average out its error, are found by this forward selection.
    """
    standard = values - values.mean(axis=0, dtype=float).astype(values.dtype)
    standard /= standard.std(axis=0).clip(min=1e-6) * np.sqrt(len(values))
    left = (targets - targets.mean()).astype(values.dtype)
    # By column: its product with what is left of the targets, and its square, both outside the span of the chosen.
    products = (left @ standard).astype(float)
    squares = np.ones(values.shape[1])
    unexplained = float(left @ left)
    chosen: list[int] = []
    factors: Floats = np.empty((0, values.shape[1]))
    while len(chosen) < min(max(count, len(first)), values.shape[1]):
        gains = np.where(squares > 1e-4, products**2 / squares.clip(min=1e-4), 0)
        column = first[len(chosen)] if len(chosen) < len(first) else int(gains.argmax())
        if len(chosen) >= len(first) and gains[column] <= max(_MIN_GAIN * unexplained, 1e-9):
            break
        chosen.append(column)
        if gains[column]:
            size = np.sqrt(squares[column])
            factor = (standard[:, column] @ standard - factors[:, column] @ factors) / size
            products = products - factor * products[column] / size
            squares = squares - factor**2
            factors = np.vstack([factors, factor])
            unexplained = unexplained - gains[column]
    return chosen
