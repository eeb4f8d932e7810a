"""Relief-F (Kononenko, 1994): how much better each attribute separates near misses than near hits."""

import numpy as np

from engine.arrays import Floats, Ints
from engine.learn.kernels.neighbours import LANES, nearest, weighted_differences
from engine.stop import StopFlag

_BATCH = 250


def relieff(
    values: Floats,
    labels: Ints,
    *,
    rows: Ints | None = None,
    ranges: Floats | None = None,
    neighbours: int = 10,
    iterations: int = 500,
    seed: int = 0,
    stop: StopFlag | None = None,
) -> Floats:
    """The weight of each column, from `iterations` of the rows, drawn without replacement. Values must be finite.

    Differences are scaled by each column's range, or by `ranges` (low, high), to which values are then clipped.
    """
    rows = np.arange(len(labels)) if rows is None else rows
    rows = rows[np.argsort(labels[rows], kind="stable")]
    labels, width = labels[rows], values.shape[1]
    scaled = np.zeros((-(-width // LANES) * LANES, len(rows)), np.float32)
    for attribute in range(width):
        column = values[:, attribute][rows]
        low, high = (column.min(), column.max()) if ranges is None else ranges[attribute]
        scaled[attribute] = (column.clip(low, high) - low) * (1 / (high - low) if high > low else 0)

    sizes, weights = np.bincount(labels), np.zeros(len(scaled))
    drawn = np.random.default_rng(seed).permutation(len(rows))[:iterations]
    for batch in np.array_split(drawn, -(-len(drawn) // _BATCH)):
        queries, others = np.ascontiguousarray(scaled[:, batch].T), (len(rows) - sizes[labels[batch]]).clip(min=1)
        for label, last in zip(np.flatnonzero(sizes), sizes[sizes > 0].cumsum(), strict=True):
            if stop:
                stop.check()
            # The nearest hit is the row itself, so hits are one more; a miss counts by its class's share of the others.
            rank = np.arange(min(neighbours + 1, sizes[label]))
            hit = -1.0 * (rank > 0) / max(len(rank) - 1, 1)
            miss = np.outer(sizes[label] / others, (rank < neighbours) / min(neighbours, len(rank)))
            found = nearest(scaled, last - sizes[label], last, queries, len(rank))
            weights += weighted_differences(scaled, queries, found, np.where(labels[batch, None] == label, hit, miss))
    return weights[:width] / len(drawn)
