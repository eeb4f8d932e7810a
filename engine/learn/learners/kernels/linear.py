"""Stepwise least squares on some rows of a table, which is in single precision and has each row contiguous."""

import numpy as np

from engine.arrays import Array, Floats, Ints
from engine.compiled import kernel

# As a share of each column's own variance. It keeps near-copies of a column from cancelling each other.
RIDGE = 1e-4
FLOOR = 1e-5
_TILE = 64


def standardised(columns: Floats, centre: Floats, spread: Floats) -> Array:
    """Such a table, from one that has each column contiguous."""
    table = np.empty((columns.shape[1], len(columns)), np.float32)  # numpy asks for large pages, and numba does not.
    _standardise(columns, centre, spread, table)
    return table


@kernel
def _standardise(columns: Floats, centre: Floats, spread: Floats, table: Array) -> None:
    for first in range(0, len(table), _TILE):
        for column in range(len(columns)):
            scale = 1 / spread[column]
            for row in range(np.uint64(first), np.uint64(min(first + _TILE, len(table)))):
                table[row, column] = (columns[column, row] - centre[column]) * scale


@kernel
def _weighted_sum(table: Array, rows: Ints, weights: Array) -> Array:
    """Four rows are added at a time, since storing the sums takes longer than adding to them."""
    sums = np.zeros(table.shape[1], np.float32)
    whole = len(rows) - len(rows) % 4
    for at in range(0, whole, 4):
        a, b, c, d = np.uint64(rows[at]), np.uint64(rows[at + 1]), np.uint64(rows[at + 2]), np.uint64(rows[at + 3])
        p, q, r, s = weights[at], weights[at + 1], weights[at + 2], weights[at + 3]
        for column in range(len(sums)):
            sums[column] += p * table[a, column] + q * table[b, column] + r * table[c, column] + s * table[d, column]
    for at in range(whole, len(rows)):
        for column in range(len(sums)):
            sums[column] += weights[at] * table[rows[at], column]
    return sums


@kernel
def forwards(
    table: Array, rows: Ints, targets: Array, shares: Array, count: int, ridge: float
) -> tuple[Ints, Floats, Floats, Floats]:
    """Each column explains most of what the earlier ones leave. The shares add up to 1, and the targets' mean is 0.

    Gives the columns, their means, and their covariances with each other and with the targets. Only the chosen
    columns' covariances are ever computed. `factor` grows as the Cholesky factor does.
    """
    width = table.shape[1]
    mean = _weighted_sum(table, rows, shares)
    squares = np.zeros(width, np.float32)
    wanted = np.zeros(width, np.float32)
    for at in range(len(rows)):
        row = np.uint64(rows[at])
        share = shares[at]
        target = targets[at]
        for column in range(width):
            centred = table[row, column] - mean[column]
            squares[column] += share * centred * centred
            wanted[column] += share * target * centred
    own = np.empty(width)
    variance = np.empty(width)
    left = np.empty(width)
    for column in range(width):
        own[column] = variance[column] = squares[column] * (1 + RIDGE) + FLOOR + ridge
        left[column] = wanted[column]
    chosen = np.empty(count, np.int64)
    taken = np.zeros(width, np.bool_)
    factor = np.empty((count, width))
    products = np.empty((count, count))
    weights = np.empty(len(rows), np.float32)
    for step in range(count):
        best = 0
        most = -1.0
        for column in range(width):
            worth = left[column] ** 2 / max(variance[column], RIDGE * own[column] / 2)
            if worth > most and not taken[column]:
                best, most = column, worth
        chosen[step] = best
        taken[best] = True
        total = 0.0
        for at in range(len(rows)):
            weights[at] = shares[at] * (table[np.uint64(rows[at]), np.uint64(best)] - mean[best])
            total += weights[at]
        sums = _weighted_sum(table, rows, weights)
        for column in range(width):
            factor[step, column] = sums[column] - total * mean[column]
        factor[step, best] = own[best]
        for earlier in range(step + 1):
            products[step, earlier] = products[earlier, step] = factor[step, chosen[earlier]]
        for earlier in range(step):
            shared = factor[earlier, best]
            for column in range(width):
                factor[step, column] -= shared * factor[earlier, column]
        size = np.sqrt(max(variance[best], RIDGE * own[best] / 2))
        explained = left[best] / size
        for column in range(width):
            factor[step, column] /= size
            left[column] -= factor[step, column] * explained
            variance[column] -= factor[step, column] ** 2
    means = np.empty(count)
    with_targets = np.empty(count)
    for step in range(count):
        means[step] = mean[chosen[step]]
        with_targets[step] = wanted[chosen[step]]
    return chosen, means, products, with_targets


@kernel
def _sweep(matrix: Floats, pivot: int, sign: float) -> None:
    """Brings a column into a regression, or with a sign of -1 takes it out."""
    size = matrix[pivot, pivot]
    for row in range(len(matrix)):
        for column in range(len(matrix)):
            if pivot not in (row, column):
                matrix[row, column] -= matrix[row, pivot] * matrix[pivot, column] / size
    for other in range(len(matrix)):
        matrix[other, pivot] = matrix[pivot, other] = sign * matrix[other, pivot] / size
    matrix[pivot, pivot] = -1 / size


@kernel
def backwards(products: Floats, wanted: Floats, terms: int) -> Floats:
    """The coefficients that are left when the least useful columns have been dropped, one by one. Theirs are 0."""
    count = len(wanted)
    matrix = np.zeros((count + 1, count + 1))
    for row in range(count):
        matrix[row, count] = matrix[count, row] = wanted[row]
        for column in range(count):
            matrix[row, column] = products[row, column]
    for column in range(count):
        _sweep(matrix, column, 1.0)
    kept = np.ones(count, np.bool_)
    for _ in range(count - terms):
        weakest = 0
        least = np.inf
        for column in range(count):
            worth = matrix[column, count] ** 2 / -matrix[column, column]
            if kept[column] and worth < least:
                weakest, least = column, worth
        kept[weakest] = False
        _sweep(matrix, weakest, -1.0)
    coefficients = np.empty(count)
    for column in range(count):
        coefficients[column] = matrix[column, count] if kept[column] else 0
    return coefficients
