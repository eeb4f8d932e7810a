"""Relief-F's search for nearest neighbours."""

import numpy as np

from engine.arrays import Floats, Ints
from engine.compiled import kernel

# Samples are taken in tiles that stay in the cache while every query passes over them.
_TILE = 256
# So many attributes are summed in one pass. Their number is padded to a multiple of it.
LANES = 4


@kernel
def nearest(columns: Floats, means: Floats, first: int, last: int, queries: Floats, count: int) -> Ints:
    """For each query, the nearest of the samples first to last by city-block distance, nearest first."""
    found, distances = np.zeros((len(queries), count), np.int64), np.full((len(queries), count), np.inf, np.float32)
    tile, distance = np.zeros((len(columns), _TILE), np.float32), np.empty(_TILE, np.float32)
    for start in range(first, last, _TILE):
        size = min(_TILE, last - start)
        for a in range(len(columns)):
            for i in range(size):
                value = columns[a, np.uint64(start + i)]
                tile[a, i] = means[a] if np.isnan(value) else value
        for q in range(len(queries)):
            distance.fill(0)
            for a in range(0, len(columns), LANES):
                q0, q1, q2, q3 = queries[q, a], queries[q, a + 1], queries[q, a + 2], queries[q, a + 3]
                for i in range(_TILE):
                    distance[i] += (
                        abs(tile[a, i] - q0)
                        + abs(tile[a + 1, i] - q1)
                        + abs(tile[a + 2, i] - q2)
                        + abs(tile[a + 3, i] - q3)
                    )
            worst = distances[q, count - 1]
            for i in range(size):
                if distance[i] < worst:
                    place = count - 1
                    while place > 0 and distances[q, place - 1] > distance[i]:
                        distances[q, place], found[q, place] = distances[q, place - 1], found[q, place - 1]
                        place -= 1
                    distances[q, place], found[q, place] = distance[i], start + i
                    worst = distances[q, count - 1]
    return found


@kernel
def weighted_differences(columns: Floats, queries: Floats, found: Ints, factors: Floats) -> Floats:
    """Three sums over all the neighbours found: factor * |query - neighbour|, the factors of the pairs that are known,
    and those of the rest. Each is by the factor's sign, then by attribute."""
    tallies = np.zeros((3, 2, len(columns)))
    for a in range(len(columns)):
        for q in range(len(queries)):
            for j in range(found.shape[1]):
                factor, difference = factors[q, j], abs(columns[a, found[q, j]] - queries[q, a])
                if np.isnan(difference):
                    tallies[2, int(factor > 0), a] += factor
                else:
                    tallies[0, int(factor > 0), a] += factor * difference
                    tallies[1, int(factor > 0), a] += factor
    return tallies
