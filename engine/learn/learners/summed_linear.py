"""Chooses the few terms of a linear model, where a term may be the plain sum of several columns of one family.

Many columns are chosen forwards. Then, one step at a time, the least useful term is dropped, or two terms whose
coefficients hardly differ become one, whichever costs less.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from engine.arrays import Floats
from engine.learn.learners.sparse_linear import choose_columns, moments

_MOST_COLUMNS = 100
_ROWS_A_COLUMN = 3
# A term must explain this many times what a column of noise would.
_SIGNIFICANT = 8


class Column(NamedTuple):
    family: str
    members: frozenset[str]
    """What it is a sum of. Two terms that share a member are never added."""
    sign: int = 0
    """That which its coefficient must have, or 0 for either."""


def choose_sums(
    values: Floats,
    targets: Floats,
    weights: Floats,
    columns: Sequence[Column],
    terms: int,
    *,
    copies: float = 1,
    least_error: float = 0,
) -> list[list[int]]:
    """For each of at most so many terms, the columns that it adds up. Every column must vary.

    `copies` is how many rows tell of one case. Targets are taken to be no more exact than `least_error`.
    """
    cases = weights.sum() ** 2 / (weights @ weights) / copies
    scale = values.std(axis=0).astype(float)
    standard = values / scale.astype(values.dtype)
    count = min(_MOST_COLUMNS, int(cases / _ROWS_A_COLUMN) + 2)
    centred = standard - standard.mean(axis=0)
    chosen = choose_columns(centred, np.arange(len(values)), targets, weights, count, 1 / cases)[0].tolist()
    _, level, products, wanted = moments(standard[:, chosen], targets, weights)
    products[np.diag_indices_from(products)] += 1 / cases
    products *= np.outer(scale[chosen], scale[chosen])
    wanted *= scale[chosen]
    variance = np.average((targets - level) ** 2, weights=weights)
    sums = [[column] for column in chosen]
    kept = [columns[column] for column in chosen]
    while kept:
        inverse = np.linalg.inv(products)
        coefficients = inverse @ wanted
        worth = coefficients**2 / inverse.diagonal()
        noise = max(variance - coefficients @ wanted, least_error**2) / max(cases - len(kept), 1)
        wrong = coefficients * [column.sign for column in kept] < 0
        gone = int(np.where(wrong == wrong.any(), worth, np.inf).argmin())
        if not wrong.any() and worth[gone] >= _SIGNIFICANT * noise:
            if len(kept) <= terms:
                break
            if pair := _cheapest_pair(kept, coefficients, inverse, worth[gone]):
                into, gone = pair
                products[into] += products[gone]
                products[:, into] += products[:, gone]
                wanted[into] += wanted[gone]
                sums[into] += sums[gone]
                kept[into] = kept[into]._replace(members=kept[into].members | kept[gone].members)
        products = np.delete(np.delete(products, gone, 0), gone, 1)
        wanted = np.delete(wanted, gone)
        del sums[gone], kept[gone]
    return sums


def _cheapest_pair(kept: list[Column], coefficients: Floats, inverse: Floats, most: float) -> tuple[int, int] | None:
    """The two terms that lose least by sharing a coefficient, if that is less than `most`."""
    families = np.array([column.family for column in kept])
    first, second = np.triu(families[:, None] == families, 1).nonzero()
    spread = inverse[first, first] + inverse[second, second] - 2 * inverse[first, second]
    costs = (coefficients[first] - coefficients[second]) ** 2 / spread
    cheap = (at for at in np.argsort(costs) if costs[at] < most)
    pairs = ((int(first[at]), int(second[at])) for at in cheap)
    return next((pair for pair in pairs if kept[pair[0]].members.isdisjoint(kept[pair[1]].members)), None)
