"""Relief-F's search for nearest neighbours."""

import numpy as np

from engine.arrays import Floats, Ints
from engine.compiled import kernel

# Rows are taken in tiles that stay in the cache while every query passes over them.
_TILE = 512


@kernel
def nearest(rows: Floats, queries: Floats, count: int) -> Ints:
    """For each query, its nearest rows by city-block distance, nearest first."""
    found, distances = np.zeros((len(queries), count), np.int64), np.full((len(queries), count), np.inf, np.float32)
    width = rows.shape[1]
    tile, distance = np.zeros((width + 3, _TILE), np.float32), np.empty(_TILE, np.float32)
    query = np.zeros(width + 3, np.float32)
    for first in range(0, len(rows), _TILE):
        size = min(_TILE, len(rows) - first)
        for i in range(size):
            for a in range(width):
                tile[a, i] = rows[first + i, a]
        for q in range(len(queries)):
            for a in range(width):
                query[a] = queries[q, a]
            distance.fill(0)
            for a in range(0, width, 4):
                x0, x1, x2, x3 = tile[a], tile[a + 1], tile[a + 2], tile[a + 3]
                q0, q1, q2, q3 = query[a], query[a + 1], query[a + 2], query[a + 3]
                for i in range(size):
                    distance[i] += abs(x0[i] - q0) + abs(x1[i] - q1) + abs(x2[i] - q2) + abs(x3[i] - q3)
            worst = distances[q, count - 1]
            for i in range(size):
                if distance[i] < worst:
                    place = count - 1
                    while place > 0 and distances[q, place - 1] > distance[i]:
                        distances[q, place], found[q, place] = distances[q, place - 1], found[q, place - 1]
                        place -= 1
                    distances[q, place], found[q, place] = distance[i], first + i
                    worst = distances[q, count - 1]
    return found
