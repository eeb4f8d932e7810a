"""From samples to a model: choose the attributes, then learn. Validation repeats all of it inside each fold."""

from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import Floats, Ints
from engine.learn.attributes import measurements_of
from engine.learn.deciders import Decider, Opaque
from engine.learn.guards import Guards
from engine.learn.learners import LEARNERS, SELECTIONS, Recipe
from engine.learn.model import RuleModel
from engine.learn.rule_list import RuleList
from engine.learn.rules import UNDECIDED
from engine.learn.samples import Samples
from engine.learn.thresholds import at_the_edges
from engine.learn.tree import Tree
from engine.stop import StopFlag

# A selection sees a random part of a table that has more values than this.
_MOST_SELECTED_FROM = 20_000_000


@dataclass(frozen=True)
class Trained:
    model: RuleModel
    weights: Floats
    """The selection's, for every attribute of the samples."""
    kept: Ints
    used: Ints
    """The columns of the samples that are the model's attributes."""


def part_of(samples: Samples, rows: Ints, columns: Ints) -> Floats:
    """A copy in which each column is contiguous."""
    part = np.empty((len(columns), len(rows)))
    for position, column in enumerate(columns):
        part[position] = samples.values[:, column][rows]
    return part.T


def in_blocks(rows: Ints) -> list[Ints]:
    """So that a large table is not copied whole."""
    return np.array_split(rows, 1 + len(rows) // 10_000)


def _for_columns(recipe: Recipe, samples: Samples, columns: Ints) -> Recipe:
    nominal = [position for position, column in enumerate(columns) if samples.attributes[column].categories]
    return replace(recipe, options=recipe.options | {"nominal": nominal})


def select(
    samples: Samples, recipe: Recipe, rows: Ints | None = None, stop: StopFlag | None = None
) -> tuple[Floats, Ints]:
    """The weight of every attribute, and the columns kept."""
    rows, columns = np.arange(len(samples.labels)) if rows is None else rows, np.arange(len(samples.attributes))
    most = 0 if recipe.selection == "none" else _MOST_SELECTED_FROM // len(columns)
    if len(rows) > most:
        rows = np.sort(np.random.default_rng(recipe.seed).choice(rows, most, replace=False))
    values, recipe = part_of(samples, rows, columns), _for_columns(recipe, samples, columns)
    return SELECTIONS[recipe.selection].run(values, samples.labels[rows], recipe, stop)


def train(samples: Samples, recipe: Recipe, rows: Ints | None = None, stop: StopFlag | None = None) -> Trained:
    """Learn from the given rows, or from all. The learner may change the table that it is given."""
    rows = np.arange(len(samples.labels)) if rows is None else rows
    weights, kept = select(samples, recipe, rows, stop)
    labels, classes = samples.labels[rows], len(samples.classes)
    if soft := recipe.options.get("soft_edges"):
        shares = class_shares(samples.notes[soft["note"]][rows], soft["edges"], soft["widths"])
        recipe = replace(recipe, options=recipe.options | {"shares": shares})
    fitted = LEARNERS[recipe.learner].run(
        part_of(samples, rows, kept), labels, classes, _for_columns(recipe, samples, kept), stop
    )
    decider: Decider
    if isinstance(fitted, Tree | RuleList):
        decider, tested = fitted.renumbered(fitted.tested), kept[fitted.tested]
    else:
        decider, tested = Opaque(fitted, np.arange(classes)), kept
    if soft and isinstance(decider, Tree):
        decider = at_the_edges(
            decider, part_of(samples, rows, tested), samples.notes[soft["note"]][rows], soft["edges"]
        )
    used = tested if isinstance(decider, Opaque) else np.r_[tested, _hidden_inputs(samples, tested)]
    guards = Guards.fit((samples.attributes[column] for column in used), (samples.values[:, c][rows] for c in used))
    guards = guards.with_least_spread(lambda attribute: samples.values[:, used[attribute]][rows])
    outcomes = np.concatenate([decider.decide(part_of(samples, block, tested)) for block in in_blocks(rows)])
    size = len(decider.labels)
    decided = outcomes != UNDECIDED
    counts = np.bincount(outcomes[decided] * classes + labels[decided], minlength=size * classes).reshape(size, -1)
    model = RuleModel(
        classes=samples.classes,
        guards=guards,
        decider=decider,
        counts=counts,
        confidence=counts[np.arange(size), decider.labels] / counts.sum(axis=1).clip(min=1),
        safe_class=recipe.safe_class,
        weighs_missing=recipe.safe_class is None and not decided.all(),
    )
    return Trained(model, weights, kept, used)


def class_shares(margins: Floats, edges: list[float], widths: list[float]) -> Floats:
    """Classes that blend into each other at their falling edges. No meter can tell a margin of 4.99% from one of 5.01%,
    so a learner that takes such labels as certain spends its rules on noise."""
    below = (1 + np.tanh(0.85 * (np.array(edges) - margins[:, None]) / widths)) / 2
    return -np.diff(below, axis=1, prepend=1, append=0)


def _hidden_inputs(samples: Samples, tested: Ints) -> Ints:
    """The lowest or the mean of many readings hides one that is far out. So the model keeps their ranges too."""
    attributes = (samples.attributes[column] for column in tested)
    inputs = set(measurements_of(each for each in attributes if each.operation in ("lowest_live", "mean_live")))
    plain = [attribute.operation == "value" and attribute.inputs[0] in inputs for attribute in samples.attributes]
    return np.setdiff1d(np.flatnonzero(plain), tested)
