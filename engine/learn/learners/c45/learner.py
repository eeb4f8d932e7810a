"""C4.5 Release 8 (Quinlan, 1996), giving the trees of Weka's J48."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils._param_validation import Interval
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from engine.arrays import Array, Floats, Ints
from engine.learn.learners.c45.kernels.routing import divide
from engine.learn.learners.c45.kernels.splits import SMALL, best_test, new_cases
from engine.learn.learners.c45.pruning import cap_leaves, collapse, prune
from engine.learn.learners.c45.sorted_cases import SortedCases
from engine.learn.learners.thresholds import rounded_up, usual_ranges
from engine.learn.models.tree import Tree
from engine.learn.recipe import Recipe
from engine.stop import StopFlag

_MAX_VALUES = 1000
# A node with more values than this looks them up as it needs them, which takes a third of the memory.
_MAX_HELD = 10_000_000


class C45Classifier(ClassifierMixin, BaseEstimator):
    """A decision tree on numeric and nominal attributes, any of which may be missing (NaN).

    Parameters
    ----------
    confidence : The confidence factor of the pruning. Lower values prune more.
    min_cases : A test needs two branches with at least this many samples.
    max_leaves : If given, the pruned tree is cut back to its best subtree of at most this many leaves.
    nominal : The columns that hold categories, coded 0, 1, 2...
    resolution : No threshold falls between values closer together than this.

    Attributes
    ----------
    classes_ : The class labels.
    tree_ : The fitted `Tree`. Every threshold is a value of the training data.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "confidence": [Interval(Real, 0, 0.5, closed="right")],
        "min_cases": [Interval(Integral, 1, None, closed="left")],
        "max_leaves": [Interval(Integral, 1, None, closed="left"), None],
        "nominal": ["array-like"],
        "resolution": [Interval(Real, 0, None, closed="left")],
    }

    def __init__(
        self,
        *,
        confidence: float = 0.25,
        min_cases: int = 2,
        max_leaves: int | None = None,
        nominal: Sequence[int] = (),
        resolution: float = 1e-5,
    ) -> None:
        self.confidence = confidence
        self.min_cases = min_cases
        self.max_leaves = max_leaves
        self.nominal = nominal
        self.resolution = resolution

    def fit(self, X: ArrayLike, y: ArrayLike, stop: StopFlag | None = None) -> Self:
        self._validate_params()
        values, y = validate_data(self, X, y, dtype=np.float64, order="F", ensure_all_finite="allow-nan")
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        columns = np.require(values.T, requirements=["C", "W"])
        labels = codes.astype(np.uint32)
        stop = stop or StopFlag()
        tree = collapse(self._grow(columns, labels, stop))
        _lower_thresholds(tree, columns)
        tree = prune(tree, columns, labels, float(self.confidence), stop.check)
        self.tree_ = cap_leaves(tree, self.max_leaves) if self.max_leaves else tree
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return self.tree_.probabilities(
            validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan", reset=False)
        )

    def predict(self, X: ArrayLike) -> Array:
        likeliest = self.predict_proba(X).argmax(axis=1)
        labels: Array = self.classes_[likeliest]
        return labels

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _value_counts(self, columns: Floats) -> Ints:
        """How many values each nominal attribute has; 0 for a numeric one."""
        counts = np.zeros(len(columns), np.int64)
        for attribute in self.nominal:
            codes = columns[attribute][~np.isnan(columns[attribute])]
            if ((codes < 0) | (codes >= _MAX_VALUES) | (codes % 1 != 0)).any():
                raise ValueError(f"Nominal column {attribute} must hold whole numbers from 0 to {_MAX_VALUES - 1}.")
            counts[attribute] = codes.max(initial=0) + 1
        return counts

    def _grow(self, columns: Floats, labels: Ints, stop: StopFlag) -> Tree:
        n = len(labels)
        classes = len(self.classes_)
        values = self._value_counts(columns)
        # Attributes with nearly a value per sample have a high gain by chance, so they stay out of the average.
        averaged = values < 0.3 * n
        averaged |= not averaged.any()
        cases = new_cases(columns, labels, classes)
        counts = [np.bincount(labels).astype(float)]
        tests = {}
        marks = np.zeros(n, np.uint8)
        pending: list[tuple[int, SortedCases, Ints, Floats]] = []
        if self._may_split(counts[0]):
            pending.append((0, SortedCases.of(columns, stop), np.arange(n, dtype=np.uint32), np.ones(n)))
        while pending:
            stop.check()
            node, by_value, rows, weights = pending.pop()
            if not len(by_value.values) and by_value.order.size <= _MAX_HELD:
                by_value = by_value.with_values(columns)
            cases.weights[rows] = weights
            options = values, averaged, int(self.min_cases), float(self.resolution)
            attribute, threshold = best_test(cases, columns, by_value.order, by_value.values, counts[node], *options)
            if attribute < 0:
                continue
            parts = divide(columns[attribute], threshold, int(values[attribute]) or 2, rows, weights)
            tests[node] = attribute, threshold, len(counts), len(parts)
            children = dict(enumerate(parts, len(counts)))
            counts += [np.bincount(labels[part[0]], part[1], classes).astype(float) for part in parts]
            growing = [child for child in children if self._may_split(counts[child])]
            growing.sort(key=lambda child: len(children[child][0]))
            shared = by_value.shared_out([children[child][0] for child in growing], marks)
            pending += [(child, each, *children[child]) for child, each in zip(growing, shared, strict=True)]
            del shared
        table = np.array([tests.get(node, (-1, np.nan, 0, 0)) for node in range(len(counts))])
        attributes, first_child, child_count = table[:, [0, 2, 3]].astype(np.int64).T
        return Tree.reachable(attributes, table[:, 1], first_child, child_count, np.array(counts))

    def _may_split(self, counts: Floats) -> bool:
        by_class = counts.tolist()
        return bool(sum(by_class) > 2 * self.min_cases - SMALL and sum(by_class) - max(by_class) > SMALL)


def fit(values: Floats, labels: Ints, classes: int, recipe: Recipe, stop: StopFlag | None = None) -> Tree:
    """A tree with round thresholds, whose leaves give the class that costs least. It rounds `values` in place."""
    for column, usual in zip(values.T, usual_ranges(values), strict=True):
        column[:] = rounded_up(column, usual)
    learner = C45Classifier(max_leaves=recipe.max_rules, nominal=recipe.options.get("nominal", ()), resolution=0)
    tree = learner.fit(values, labels, stop).tree_
    counts = np.zeros((len(tree.counts), classes))
    counts[:, learner.classes_] = tree.counts
    tree = replace(tree, counts=counts)
    return tree if recipe.costs is None else replace(tree, chosen=(tree.distribution @ recipe.costs).argmin(axis=1))


def _lower_thresholds(tree: Tree, columns: Floats) -> None:
    """Move each threshold from the midpoint of its gap down to the nearest value in the whole training set."""
    numeric = ~np.isnan(tree.threshold)
    for attribute in np.unique(tree.attribute[numeric]):
        nodes = numeric & (tree.attribute == attribute)
        values = np.sort(columns[attribute])
        tree.threshold[nodes] = values[np.searchsorted(values, tree.threshold[nodes], side="right") - 1]
