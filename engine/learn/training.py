"""From samples to a model: choose the attributes, then learn. Validation repeats all of it inside each fold."""

from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import Floats, Ints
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
    """The columns of the samples that the model tests."""


def train(samples: Samples, recipe: Recipe, rows: Ints | None = None, stop: StopFlag | None = None) -> Trained:
    """Learn from the given rows, or from all."""
    from engine.learn.c45 import C45Classifier  # Brings in scikit-learn, which only workers need.

    rows = np.arange(len(samples.labels)) if rows is None else rows
    # Relief-F scales by the range, which a rare reading, such as 0 pu at a bus cut off, must not set.
    usual = np.quantile(samples.values[rows[:: 1 + len(rows) // 2000]], [0.005, 0.995], axis=0).T
    weights = relieff(samples.values, samples.labels, rows=rows, ranges=usual, seed=recipe.seed, stop=stop)
    kept = leading(weights, recipe.attributes_kept, most=150)

    columns, ranges = np.empty((len(kept), len(rows))), np.empty((len(kept), 2))
    for position, attribute in enumerate(kept):
        column = samples.values[:, attribute][rows]
        ranges[position] = column.min(), column.max()
        columns[position] = _rounded_up(column, np.ptp(usual[attribute]) or np.ptp(ranges[position]) or 1)
    learner = C45Classifier(max_leaves=recipe.max_rules, resolution=0)
    tree = learner.fit(columns.T, samples.labels[rows], stop).tree_
    counts = np.zeros((len(tree.counts), len(samples.classes)))
    counts[:, learner.classes_] = tree.counts
    tested = np.unique(tree.attribute[tree.child_count > 0])
    used = kept[tested]
    gaps = [_wide_gap(samples.values[:, attribute][rows]) for attribute in used]
    model = RuleModel(
        classes=samples.classes,
        attributes=tuple(samples.attributes[column] for column in used),
        tree=replace(
            tree, attribute=np.where(tree.child_count > 0, tested.searchsorted(tree.attribute), -1), counts=counts
        ),
        ranges=ranges[tested],
        confidence=tree.distribution.max(axis=1),
        safe_class=recipe.safe_class,
        gaps=np.array(gaps).reshape(-1, 2),
    )
    return Trained(model, weights, kept, used)


def _wide_gap(column: Floats) -> tuple[float, float]:
    """The empty stretch that takes up most of a column's range, or else one of no width."""
    ordered = np.sort(column)
    widest = np.diff(ordered).argmax()
    start, end = ordered[widest : widest + 2]
    return (start, end) if end - start > np.ptp(ordered) / 2 else (start, start)


def _rounded_up(column: Floats, span: float) -> Floats:
    """C4.5's thresholds are training values, so these make them short.

    Rounding upwards keeps every test exact: a value is at most a round threshold just when its rounded value is.
    """
    scale = 10.0 ** np.clip(np.ceil(np.log10(_STEPS / span)), 0, 15)
    steps = np.rint(column * scale)
    rounded: Floats = (steps + (steps / scale < column)) / scale
    return rounded
