"""The network's equations Y V = I, by complex sparse LU on the power flow's pattern.

Devices meet the network only at a few buses, its ports. Where those are so few that their own impedance matrix is
smaller than the factors, that matrix is worked out after each switching and used instead.
"""

from typing import NamedTuple

import numpy as np

from engine.arrays import Complexes, Ints
from engine.compiled import kernel
from engine.powerflow.ordering import Pattern

# Rows are not exchanged, so a pivot that all but cancels is reported rather than used.
_CANCELLED = 1e-13


class Grid(NamedTuple):
    pattern: Pattern
    ports: Ints
    """Their places in the elimination order."""
    factors: Complexes
    impedances: Complexes
    """Between the ports, or empty."""
    work: Complexes
    currents: Complexes
    voltages: Complexes
    """At the ports."""


def empty_grid(pattern: Pattern, ports: Ints) -> Grid:
    buses = len(pattern.pivot_start) - 1
    count = len(ports)
    entries = buses + 2 * len(pattern.later)
    dense = count if count**2 < 2 * entries else 0
    shapes = (entries, (dense, dense), buses, count, count)
    return Grid(pattern, ports.astype(np.uint32), *(np.zeros(shape, complex) for shape in shapes))


@kernel
def _factor(pattern: Pattern, factors: Complexes, scale: Complexes) -> bool:
    pivot_start = pattern.pivot_start
    target = pattern.target
    n = len(pivot_start) - 1
    update = 0
    for bus in range(n):
        scale[bus] = factors[bus]
    for bus in range(n):
        if not abs(factors[bus]) > _CANCELLED * abs(scale[bus]):
            return False
        factors[bus] = inverse = 1 / factors[bus]
        for e in range(pivot_start[bus], pivot_start[bus + 1]):
            factors[n + 2 * e + 1] = lower = factors[n + 2 * e + 1] * inverse
            for f in range(pivot_start[bus], pivot_start[bus + 1]):
                factors[target[update]] -= lower * factors[n + 2 * f]
                update += 1
    return True


@kernel
def _substitute(pivot_start: Ints, later: Ints, factors: Complexes, x: Complexes) -> None:
    # Unsigned indices spare the loops a test for negative ones.
    n = np.uint64(len(x))
    one = np.uint64(1)
    two = np.uint64(2)
    for bus in range(n):
        value = x[bus]
        for e in range(pivot_start[bus], pivot_start[bus + one]):
            x[later[e]] -= factors[n + two * e + one] * value
    for count in range(n):
        row = n - one - count
        value = x[row]
        for e in range(pivot_start[row], pivot_start[row + one]):
            value -= factors[n + two * e] * x[later[e]]
        x[row] = value * factors[row]


@kernel
def switch(grid: Grid, matrix: Complexes, entries: Ints, changes: Complexes) -> bool:
    """Take up the matrix with these changes to its entries. Returns whether it could be factored."""
    factors = grid.factors
    work = grid.work
    ports = grid.ports
    for entry in range(len(matrix)):
        factors[entry] = matrix[entry]
    for index in range(len(entries)):
        factors[entries[index]] += changes[index]
    if not _factor(grid.pattern, factors, work):
        return False
    for column in range(len(grid.impedances)):
        work[:] = 0
        work[ports[column]] = 1
        _substitute(grid.pattern.pivot_start, grid.pattern.later, factors, work)
        for row in range(len(ports)):
            grid.impedances[row, column] = work[ports[row]]
    return True


@kernel
def solve_dense(impedances: Complexes, currents: Complexes, voltages: Complexes) -> None:
    for row in range(len(voltages)):
        total = 0j
        for column in range(len(currents)):
            total += impedances[row, column] * currents[column]
        voltages[row] = total


@kernel
def solve_sparse(grid: Grid) -> None:
    work = grid.work
    ports = grid.ports
    currents = grid.currents
    voltages = grid.voltages
    work[:] = 0
    for port in range(len(ports)):
        work[ports[port]] = currents[port]
    _substitute(grid.pattern.pivot_start, grid.pattern.later, grid.factors, work)
    for port in range(len(ports)):
        voltages[port] = work[ports[port]]
