"""Relief-F (Kononenko, 1994): how much better each attribute separates near misses than near hits."""

import numpy as np

from engine.arrays import Floats, Ints
from engine.learn.kernels.neighbours import nearest
from engine.stop import StopFlag

_BATCH = 250


def relieff(
    values: Floats,
    labels: Ints,
    *,
    neighbours: int = 10,
    iterations: int = 500,
    seed: int = 0,
    stop: StopFlag | None = None,
) -> Floats:
    """The weight of each column, from `iterations` rows drawn without replacement. Values must be finite."""
    low, span = values.min(axis=0), np.ptp(values, axis=0)
    scaled = np.ascontiguousarray((values - low) / np.where(span > 0, span, 1), np.float32)
    drawn = np.random.default_rng(seed).permutation(len(labels))[:iterations]
    prior = np.bincount(labels) / len(labels)
    weights = np.zeros(values.shape[1])
    for label in np.flatnonzero(prior):
        members = scaled[labels == label]
        for batch in np.array_split(drawn, -(-len(drawn) // _BATCH)):
            if stop:
                stop.check()
            queries, hit = scaled[batch], labels[batch] == label
            found = nearest(members, queries, min(neighbours + 1, len(members)))
            difference = abs(members[found] - queries[:, None])
            if len(members) > 1:  # The nearest hit is the row itself.
                weights -= difference[hit, 1:].mean(axis=1).sum(axis=0)
            weights += (prior[label] / (1 - prior[labels[batch[~hit]]])) @ difference[~hit, :neighbours].mean(axis=1)
    return weights / len(drawn)
