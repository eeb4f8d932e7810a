"""Sparse LU with 2 x 2 blocks, on a pattern that is worked out once per network.

Buses are numbered in elimination order. Block i is bus i's diagonal. For entry e of the strict upper triangle,
block n + 2e is in U and block n + 2e + 1 is its mirror in L. A block is stored by columns.
"""

import numpy as np

from engine.arrays import Floats
from engine.compiled import kernel, lean_kernel
from engine.powerflow.blocks import block_of, entries, load, product, store
from engine.powerflow.ordering import Pattern

# Blocks are not exchanged, so a vanishing pivot is shifted instead. That slows Newton's method a little
# and cannot change its answer, because convergence is judged on the true mismatch.
_VANISHING = 1e-11
_SHIFT = 1e-4


@lean_kernel
def factor(pattern: Pattern, blocks: Floats) -> int:
    """Factor in place, leaving the inverse pivots on the diagonal. Returns how many negative eigenvalues those have.

    That count is odd just when the determinant is negative. For a nearly symmetric matrix it is the matrix's own.
    """
    pivot_start = pattern.pivot_start
    target = pattern.target
    n = len(pivot_start) - 1
    negative = 0
    update = np.uint64(0)
    for bus in range(n):
        a, c, b, d = entries(load(blocks, bus))
        if abs(a * d - b * c) < _VANISHING:
            a = a + _SHIFT
            d = d + _SHIFT
        determinant = a * d - b * c
        negative += 1 if determinant < 0 else 2 if a + d < 0 else 0
        inverse = block_of(d, -c, -b, a) / determinant
        store(blocks, bus, inverse)
        first = np.int64(pivot_start[bus])
        last = np.int64(pivot_start[bus + 1])
        for e in range(first, last):
            lower = product(load(blocks, n + 2 * e + 1), inverse)
            store(blocks, n + 2 * e + 1, lower)
            for f in range(first, last):
                t = target[update]
                update += np.uint64(1)
                store(blocks, t, load(blocks, t) - product(lower, load(blocks, n + 2 * f)))
    return negative


@lean_kernel
def solve(pattern: Pattern, blocks: Floats, x: Floats) -> None:
    """Solve in place for two right-hand sides at once: row i of x holds bus i's pair of each."""
    pivot_start = pattern.pivot_start
    pivot = pattern.pivot
    later = pattern.later
    n = len(pivot_start) - 1
    for e in range(len(later)):
        store(x, later[e], load(x, later[e]) - product(load(blocks, n + 2 * e + 1), load(x, pivot[e])))
    for count in range(n):
        bus = np.uint64(n - 1 - count)
        left = load(x, bus)
        for e in range(pivot_start[bus], pivot_start[bus + np.uint64(1)]):
            left = left - product(load(blocks, n + 2 * np.int64(e)), load(x, later[e]))
        store(x, bus, product(load(blocks, bus), left))


@kernel
def transposed(blocks: Floats, n: int) -> Floats:
    """The blocks of the transposed matrix, before factoring."""
    result = np.empty_like(blocks)
    for block in range(len(blocks)):
        a, c, b, d = entries(load(blocks, block))
        store(result, block if block < n else n + ((block - n) ^ 1), block_of(a, b, c, d))
    return result
