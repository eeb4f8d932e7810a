"""The search for a rule list, where a term may also test a short weighted sum.

Near one way of failing, the score is close to linear in a few attributes. So a sum is fitted to the score on the
samples that lie near one rule's boundary, and takes a spare column, where any rule may come to test it.
"""

from dataclasses import dataclass
from itertools import chain

import numpy as np

from engine.arrays import Array, Bools, Floats, Ints
from engine.learn.learners.kernels.linear import standardised
from engine.learn.learners.short_lists.kernels.cover import gather
from engine.learn.learners.short_lists.kernels.terms import LANES, MISSING, best_cut, passing, put_sum_in_bins
from engine.learn.learners.short_lists.search import Search
from engine.learn.learners.sparse_linear import fit_sparse
from engine.learn.models.sums import WeightedSum

_MAX_SUMS = 96
# Scores outside this range are too far from every class's edge to be linear, or to matter.
_LOW_SCORE = -1.5
_HIGH_SCORE = 2.3
_FITTED_UP_TO = 1.85
# How near a boundary a sample must lie to count, and how large an error marks it as failing in another way.
_WIDTH = 0.28
_OUTLIER = 0.25
_FITTED_ON = 1500
_MIN_ROWS_A_TERM = 8
_NEIGHBOURS = 600
_NEIGHBOURS_AMONG = 8000
_REFORMS_A_ROUND = 3
_FIRST_SUMS = 16
_ROUNDS_A_NEW_SUM = 3
_DIGITS = 3


@dataclass(frozen=True)
class Fitted:
    sum: WeightedSum
    cuts: Floats
    scores: Floats
    """By bin, the score that the sum estimates."""


class SumSearch(Search):
    def __init__(
        self, columns: Array, costs: Array, max_rules: int, max_terms: int, price: float, rng: np.random.Generator,
        *, values: Floats, scores: Floats, terms: int,
    ) -> None:  # fmt: skip
        """`scores` are 0 at the edge of the severest class and 1 at that of the safest."""
        self.first_sum = len(columns)
        spare = min(max_rules * 8 // 5 + 2, _MAX_SUMS)
        columns = np.r_[columns, np.full((spare, columns.shape[1]), MISSING, np.uint8)]
        super().__init__(columns, costs, max_rules, max_terms, price, rng)
        self._always = np.arange(self.first_sum // LANES, len(self.bins.blocks))
        self._values = np.ascontiguousarray(values.T, float)
        self._scores = scores.astype(np.float32)
        self._in_range = (scores > _LOW_SCORE) & (scores < _FITTED_UP_TO)
        some = self._values[:, :: 1 + len(values) // _NEIGHBOURS_AMONG].copy()
        self._spread = some.std(axis=1).clip(min=1e-9)
        self._centre = some.mean(axis=1)
        self._standard = standardised(self._values, self._centre, self._spread)
        candidates = np.flatnonzero(self._in_range)
        self._neighbours = np.sort(rng.permutation(candidates)[:_NEIGHBOURS_AMONG])
        self._points = self._standard[self._neighbours]
        self._lengths = np.einsum("ij,ij->i", self._points, self._points)
        self._codes = columns[-1].copy()
        self._terms = terms
        self._rounds = 0
        self.fitted: dict[int, Fitted] = {}
        """By column, the oldest first."""

    def _start(self, last: int) -> None:
        super()._start(last)
        for _ in range(min(len(self.bins.columns) - self.first_sum, _FIRST_SUMS) - len(self.fitted)):
            self._fit_around_an_error()

    def _improve(self) -> None:
        super()._improve()
        for _ in range(_REFORMS_A_ROUND):
            self._reform(int(self.rng.integers(len(self.rules))))
        self._rounds += 1
        if self._rounds % _ROUNDS_A_NEW_SUM == 0:
            self._fit_around_an_error()

    def _fit_around_an_error(self) -> None:
        """A sum for the neighbours of a sample that the rules get wrong."""
        wrong = np.flatnonzero(self.cover.paid > self._least + 0.3)
        if not len(wrong) or (column := self._free_column(self._tested())) is None:
            return
        # The squared distances, less the sample's own squared length.
        apart = self._lengths - 2 * (self._points @ self._standard[self.rng.choice(wrong)])
        nearest = self._neighbours[np.argsort(apart)[:_NEIGHBOURS]]
        if fitted := self._fit(nearest, np.ones(len(nearest), np.float32)):
            self._keep(fitted, column)

    def _reform(self, place: int) -> None:
        """Replaces one term of a rule, or adds one, with a sum fitted to the samples which that term decides."""
        if place == len(self.rules) - 1:
            return
        rule = self.rules[place]
        sums = np.flatnonzero(rule.terms[:, 0] >= self.first_sum)
        any_term = np.arange(min(len(rule.terms) + 1, self.max_terms))
        positions = sums if len(sums) and self.rng.random() < 0.8 else any_term
        position = int(positions[self.rng.integers(len(positions))])
        term = rule.terms[position] if position in sums and rule.terms[position, 0] in self.fitted else None
        tested = self._tested()
        column = free = self._free_column(tested)
        if free is None and term is not None and tested[term[0]] == 1:
            column = int(term[0])
        if column is None:
            return
        aim = self._aim(place, rule.label, replacing=True)
        among = passing(self.bins.columns, rule.terms, position, aim.rows)
        rows, gains = gather(self.cover, aim, among, len(self._scores) + 1)
        in_range = self._in_range[rows]
        near = self._near_the_edge(rows[in_range], gains[in_range] > 0, term)
        if near is None or (fitted := self._fit(*near)) is None:
            return
        cuts = [best_cut(self._codes, rows, gains, side) for side in (0, 1)]
        side = int(cuts[1][1] > cuts[0][1])
        cut, gain = cuts[side]
        tried = np.concatenate([rule.terms[:position], [[column, cut, side]], rule.terms[position + 1 :]])
        better = gain - self.price * (len(tried) + 2) > self.cover.useful[rule.slot] - self.price * len(rule.terms)
        if better or free is not None:
            self._keep(fitted, column)
        if better:
            rule.terms = tried
            self._commit(rule)

    def _near_the_edge(self, rows: Ints, helped: Bools, term: Ints | None) -> tuple[Ints, Floats] | None:
        """Some of the rows that a term has to part, with their weights. `term` is the present one, if it has a sum."""
        if helped.all() or not helped.any():
            return None
        scores = self._scores[rows]
        if term is None:
            estimates = scores
            edge = _parting_score(scores, helped)
        else:
            column, cut, _ = term.tolist()
            by_bin = self.fitted[column].scores
            estimates = by_bin[self.bins.columns[column][rows]]
            edge = float(by_bin[cut] + by_bin[cut + 1]) / 2
        near = _bell(estimates - edge) + 0.3 * _bell(scores - edge) * (estimates < edge + 2 * _WIDTH)
        weights = near / (1 + ((scores - estimates) / _OUTLIER) ** 2)
        each = weights.sum() / _FITTED_ON
        drawn = np.flatnonzero(self.rng.random(len(rows), np.float32) * each < weights)
        return rows[drawn], np.maximum(weights[drawn], each)

    def _tested(self) -> Ints:
        """By column, how many terms test it."""
        return np.bincount(np.concatenate([rule.terms for rule in self.rules])[:, 0], minlength=len(self.bins.columns))

    def _free_column(self, tested: Ints) -> int | None:
        """One that no rule tests. The oldest goes first, so that a new sum has time to be taken up."""
        unused = range(self.first_sum + len(self.fitted), len(tested))
        return next((column for column in chain(unused, self.fitted) if not tested[column]), None)

    def _keep(self, fitted: Fitted, column: int) -> None:
        """The sum that was fitted last."""
        self.fitted.pop(column, None)
        self.fitted[column] = fitted
        self._replace_column(column, self._codes)

    def _fit(self, rows: Ints, weights: Floats) -> Fitted | None:
        """Leaves its bins in `_codes`. None if the rows are too few."""
        terms = min(self._terms, len(rows) // _MIN_ROWS_A_TERM)
        if terms < 2:
            return None
        chosen, standard, level = fit_sparse(self._standard, rows, self._scores[rows], weights, terms)
        matters = abs(standard) > 1e-6
        if matters.sum() < 2:
            return None
        chosen = chosen[matters]
        slopes = standard[matters] / self._spread[chosen]
        factors = tuple(float(f"{factor:.{_DIGITS}g}") for factor in (slopes / slopes[0]).tolist())
        level -= slopes[0] * (self._centre[chosen] @ factors)
        start, step, cuts = _even_cuts(level, slopes[0])
        put_sum_in_bins(self._values, chosen, np.array(factors) / step, start, self._codes)
        scores = level + slopes[0] * step * (start - 0.5 + np.arange(MISSING))
        return Fitted(WeightedSum(tuple(chosen.tolist()), factors), cuts, scores.astype(np.float32))


def _bell(distance: Floats) -> Floats:
    return np.exp(-0.5 * (distance / _WIDTH) ** 2)


def _parting_score(scores: Floats, helped: Array) -> float:
    """The score that has as many samples on the helped side as are helped."""
    share = helped.mean()
    return float(np.quantile(scores, share if scores[helped].mean() < scores[~helped].mean() else 1 - share))


def _even_cuts(level: float, slope: float) -> tuple[float, float, Floats]:
    """For a sum whose score is about level + slope × the sum, round cuts across the scores that matter: the first
    in steps, the step, and all of them. The last is infinite."""
    low, high = sorted((score - level) / slope for score in (_LOW_SCORE, _HIGH_SCORE))
    count = MISSING - 1
    digits = 1 - int(np.floor(np.log10((high - low) / count)))
    step = round((high - low) / count, digits - (((high - low) / count) * 10.0**digits > 30))
    start = float(np.floor(low / step))
    return start, step, np.append(np.round((start + np.arange(count)) * step, digits), np.inf)
