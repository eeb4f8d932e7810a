"""The order in which buses are eliminated, and the pattern of the factors that it gives."""

import heapq
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from engine.arrays import Ints
from engine.compiled import kernel
from engine.errors import InputError

# Real grids need about 100 block updates a bus. Far more means a mesh that would exhaust the memory.
_MAX_UPDATES = 100_000_000
# A bus with more neighbours than this is ranked as if none of them were joined: counting would cost more than it saves.
_CROWDED = 48


class Pattern(NamedTuple):
    """With buses in elimination order. Unsigned indices spare the kernels a test for negative ones."""

    row_start: Ints
    """With `row` and `column`, the admittance matrix's off-diagonal entries by rows."""
    row: Ints
    column: Ints
    block: Ints
    """Where each of those entries goes in the factors."""
    pivot_start: Ints
    """With `pivot` and `later`, the strict upper triangle of the factors by rows."""
    pivot: Ints
    later: Ints
    target: Ints
    """The block that each elimination update changes, in the order in which `factor` makes them."""


def analyse(graph: sp.csr_array) -> tuple[Ints, Pattern]:
    """The buses of a symmetric graph in elimination order, and the pattern of its factors."""
    n = graph.shape[0]
    level, counts, reached = _eliminate(graph.indptr.astype(np.int64), graph.indices.astype(np.int64))
    if not len(level):
        raise InputError("The network is meshed far more densely than a power grid, and is too large to solve.")
    # Buses of one level do not wait for each other, and alike rows in a run let the processor predict its loops.
    order = np.lexsort((counts, level))
    place = np.argsort(order)
    keys = np.sort(np.repeat(place, counts) * n + place[reached])
    pivot, later = np.divmod(keys, n)
    pivot_start = np.r_[0, counts[order].cumsum()]
    row, column = np.divmod(np.sort(np.repeat(place, np.diff(graph.indptr)) * n + place[graph.indices]), n)
    block = n + 2 * np.searchsorted(keys, np.minimum(row, column) * n + np.maximum(row, column)) + (row > column)
    row_start = np.searchsorted(row, np.arange(n + 1))
    parts = (part.astype(np.uint32) for part in (row_start, row, column, block, pivot_start, pivot, later))
    return order, Pattern(*parts, _targets(pivot_start, later, np.empty(counts @ counts, np.uint32)))  # type: ignore[call-arg]


@kernel
def _rank(neighbours: list[Ints], bus: int, marked: Ints) -> int:
    """Lowest for the bus whose elimination joins the fewest new pairs. The bus is the remainder by their count."""
    own = neighbours[bus]
    missing = len(own) * (len(own) - 1)
    if 1 < len(own) <= _CROWDED:
        for other in own:
            marked[other] = 1
        for other in own:
            for third in neighbours[other]:
                missing -= marked[third]
        for other in own:
            marked[other] = 0
    return (missing // 2 + len(own) // _CROWDED) * len(marked) + bus


@kernel
def _joined(old: Ints, gained: Ints, bus: int, gone: int, marked: Ints) -> Ints:
    """A bus's neighbours, once one of them has gone and left it its own. Those are marked."""
    new = np.empty(len(old) + len(gained), np.int64)
    count = 0
    for other in gained:
        new[count] = other
        count += other != bus
    for other in old:
        new[count] = other
        count += other != gone and not marked[other]
    return new[:count]


@kernel
def _eliminate(starts: Ints, columns: Ints) -> tuple[Ints, Ints, Ints]:
    """By least fill. Gives each bus's height in the elimination tree, and the count and list of its later neighbours.

    The heights are empty if the mesh is too dense.
    """
    n = len(starts) - 1
    neighbours = [columns[starts[bus] : starts[bus + 1]] for bus in range(n)]
    marked = np.zeros(n, np.int64)
    level = np.zeros(n, np.int64)
    counts = np.zeros(n, np.int64)
    ranks = [_rank(neighbours, bus, marked) for bus in range(n)]
    waiting = ranks.copy()
    heapq.heapify(waiting)
    updates = 0
    while waiting:
        rank = heapq.heappop(waiting)
        bus = rank % n
        if rank != ranks[bus]:
            continue
        ranks[bus] = -1
        own = neighbours[bus]
        counts[bus] = len(own)
        updates += len(own) ** 2
        if updates > _MAX_UPDATES:
            return level[:0], counts, marked
        for other in own:
            marked[other] = 1
        for other in own:
            neighbours[other] = _joined(neighbours[other], own, other, bus, marked)
            level[other] = max(level[other], level[bus] + 1)
        for other in own:
            marked[other] = 0
        for other in own:
            rank = _rank(neighbours, other, marked)
            if rank != ranks[other]:
                ranks[other] = rank
                heapq.heappush(waiting, rank)
    return level, counts, np.array([other for bus in range(n) for other in neighbours[bus]])


@kernel
def _targets(pivot_start: Ints, later: Ints, target: Ints) -> Ints:
    """Fill in the block of each pair of a pivot's later neighbours."""
    n = len(pivot_start) - 1
    done = 0
    for bus in range(n):
        first = pivot_start[bus]
        count = pivot_start[bus + 1] - first
        for i in range(count):
            row = later[first + i]
            target[done + i * count + i] = row
            entry = pivot_start[row]
            for j in range(i + 1, count):
                while later[entry] != later[first + j]:
                    entry += 1
                target[done + i * count + j] = n + 2 * entry
                target[done + j * count + i] = n + 2 * entry + 1
        done += count * count
    return target
