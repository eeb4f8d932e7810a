"""Least squares with only a few terms."""

import numpy as np

from engine.arrays import Floats, Ints
from engine.learn.learners.kernels.linear import FLOOR, RIDGE, backwards, forwards


def fit_sparse(values: Floats, rows: Ints, targets: Floats, weights: Floats, terms: int) -> tuple[Ints, Floats, float]:
    """The columns chosen, their coefficients and the constant, from weighted rows of standardised values.

    Twice as many columns are chosen forwards, and the least useful are then dropped. The largest term comes first.
    """
    chosen, mean, level, products, wanted = choose_columns(values, rows, targets, weights, 2 * terms)
    coefficients = backwards(products, wanted, terms)
    kept = np.argsort(-(coefficients**2) * products.diagonal(), kind="stable")[:terms]
    return chosen[kept], coefficients[kept], level - float(mean @ coefficients)


def choose_columns(
    values: Floats, rows: Ints, targets: Floats, weights: Floats, count: int, ridge: float = 0
) -> tuple[Ints, Floats, float, Floats, Floats]:
    """Up to so many, each of which explains most of what the earlier ones leave; then their `moments` on these rows.

    `ridge` is added to the variances.
    """
    share = (weights / weights.sum()).astype(np.float32)
    level = float(share @ targets)
    centred = (targets - level).astype(np.float32)
    table = np.ascontiguousarray(values, np.float32)
    chosen, mean, products, wanted = forwards(table, rows, centred, share, min(count, values.shape[1]), float(ridge))
    return chosen, mean, level, products, wanted


def moments(values: Floats, targets: Floats, weights: Floats) -> tuple[Floats, float, Floats, Floats]:
    """The means of the columns and of the targets; the columns' covariances with each other, and with the targets."""
    share = (weights / weights.sum()).astype(values.dtype)
    mean = share @ values
    level = float(share @ targets)
    root = np.sqrt(share)
    centred = (values - mean) * root[:, None]
    products = (centred.T @ centred).astype(float)
    products[np.diag_indices_from(products)] += RIDGE * products.diagonal() + FLOOR
    wanted = (centred.T @ ((targets - level) * root).astype(values.dtype)).astype(float)
    return mean, level, products, wanted
