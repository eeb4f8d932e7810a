"""From samples to a model: choose the attributes, then learn. Validation repeats all of it inside each fold."""

from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import Floats, Ints
from engine.learn.attributes import measurements_of
from engine.learn.model import RuleModel
from engine.learn.ranking import leading
from engine.learn.relieff import relieff
from engine.learn.samples import Samples
from engine.stop import StopFlag

# Thresholds are rounded to about this many steps across an attribute's usual range.
_STEPS = 2000


@dataclass(frozen=True)
class Recipe:
    attributes_kept: int | None = None
    """How many attributes Relief-F keeps. None leaves the cut to `leading`."""
    max_rules: int | None = None
    safe_class: str | None = None
    seed: int = 0


@dataclass(frozen=True)
class Trained:
    model: RuleModel
    weights: Floats
    """Relief-F's, for every attribute of the samples."""
    kept: Ints
    used: Ints
    """The columns of the samples that are the model's attributes."""


def train(samples: Samples, recipe: Recipe, rows: Ints | None = None, stop: StopFlag | None = None) -> Trained:
    """Learn from the given rows, or from all."""
    from engine.learn.c45 import C45Classifier  # Brings in scikit-learn, which only workers need.

    rows = np.arange(len(samples.labels)) if rows is None else rows
    # Relief-F scales by the range, which a rare reading, such as 0 pu at a bus cut off, must not set.
    usual = np.quantile(samples.values[rows[:: 1 + len(rows) // 2000]], [0.005, 0.995], axis=0).T
    weights = relieff(samples.values, samples.labels, rows=rows, ranges=usual, seed=recipe.seed, stop=stop)
    kept = leading(weights, recipe.attributes_kept, most=150)

    columns = np.empty((len(kept), len(rows)))
    for position, attribute in enumerate(kept):
        column = samples.values[:, attribute][rows]
        columns[position] = _rounded_up(column, float(np.ptp(usual[attribute]) or np.ptp(column) or 1))
    learner = C45Classifier(max_leaves=recipe.max_rules, resolution=0)
    tree = learner.fit(columns.T, samples.labels[rows], stop).tree_
    counts = np.zeros((len(tree.counts), len(samples.classes)))
    counts[:, learner.classes_] = tree.counts
    tested = np.unique(tree.attribute[tree.child_count > 0])
    used = np.r_[kept[tested], _hidden_inputs(samples, kept[tested])]
    seen = np.array([_extent(samples.values[:, attribute][rows]) for attribute in used]).reshape(-1, 4)
    model = RuleModel(
        classes=samples.classes,
        attributes=tuple(samples.attributes[column] for column in used),
        tree=replace(
            tree, attribute=np.where(tree.child_count > 0, tested.searchsorted(tree.attribute), -1), counts=counts
        ),
        ranges=seen[:, [0, 3]],
        confidence=tree.distribution.max(axis=1),
        safe_class=recipe.safe_class,
        gaps=seen[:, [1, 2]],
    )
    return Trained(model, weights, kept, used)


def _hidden_inputs(samples: Samples, tested: Ints) -> Ints:
    """The lowest of many readings hides one that is far too high, or zero. So the model keeps their ranges too."""
    lowest = (samples.attributes[column] for column in tested if samples.attributes[column].operation == "lowest_live")
    inputs = set(measurements_of(lowest))
    plain = [attribute.operation == "value" and attribute.inputs[0] in inputs for attribute in samples.attributes]
    return np.setdiff1d(np.flatnonzero(plain), tested)


def _extent(column: Floats) -> tuple[float, float, float, float]:
    """Where the values start, pause, resume and end. They pause only for a gap that is most of their range."""
    ordered = np.sort(column)
    widest = np.diff(ordered).argmax()
    pause, resume = ordered[widest : widest + 2]
    return ordered[0], pause, resume if resume - pause > np.ptp(ordered) / 2 else pause, ordered[-1]


def _rounded_up(column: Floats, span: float) -> Floats:
    """C4.5's thresholds are training values, so these make them short.

    Rounding upwards keeps every test exact: a value is at most a round threshold just when its rounded value is.
    """
    scale = 10.0 ** np.clip(np.ceil(np.log10(_STEPS / span)), 0, 15)
    steps = np.rint(column * scale)
    rounded: Floats = (steps + (steps / scale < column)) / scale
    return rounded
