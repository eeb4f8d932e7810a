"""The network's equations Y V = I, by complex sparse LU on the power flow's pattern.

Devices meet the network only at a few buses, its ports. Where those are so few that their own impedance matrix is
smaller than the factors, that matrix is worked out after each switching and used instead.

A solution is one flat list of updates, which leaves the processor no short loops to mispredict. It goes forward and
then back through the buses on which the ports depend, and on to the others only if their voltages are wanted.
"""

from typing import NamedTuple

import numpy as np

from engine.arrays import Bools, Complexes, Ints
from engine.compiled import kernel
from engine.powerflow.ordering import Pattern
from engine.transient.devices.phasor_vectors import subtract_product

# Rows are not exchanged, so a pivot that all but cancels is reported rather than used.
_CANCELLED = 1e-13


class Updates(NamedTuple):
    """In turn, each takes its weight times the source from the target."""

    targets: Ints
    sources: Ints
    entries: Ints
    """Of the factors, which give the weights."""
    weights: Complexes
    back: int
    beyond: int
    """Where the way back begins, and where it passes the last of the ports."""


class Grid(NamedTuple):
    pattern: Pattern
    ports: Ints
    """Their places in the elimination order."""
    factors: Complexes
    updates: Updates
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
    return Grid(
        pattern,
        ports.astype(np.uint32),
        np.zeros(entries, complex),
        _updates(pattern, ports),
        *(np.zeros(shape, complex) for shape in ((dense, dense), buses, count, count)),
    )


def _updates(pattern: Pattern, ports: Ints) -> Updates:
    """Buses of one level do not depend on one another, so in this order an update seldom waits for the one before."""
    buses = len(pattern.pivot_start) - 1
    is_reached = np.zeros(buses, bool)
    is_reached[ports] = True
    level = _climb(pattern, is_reached)
    pivot = np.repeat(np.arange(buses), np.diff(pattern.pivot_start))
    later = pattern.later
    rising = np.argsort(level[pivot], kind="stable")
    forward = rising[is_reached[pivot[rising]]]
    back = np.lexsort((later, -level[later], ~is_reached[pivot]))
    targets = np.concatenate([later[forward], pivot[back]])
    sources = np.concatenate([pivot[forward], later[back]])
    entries = buses + np.concatenate([2 * forward + 1, 2 * back])
    # Unsigned indices spare the loops a test for negative ones.
    targets, sources, entries = (each.astype(np.uint32) for each in (targets, sources, entries))
    return Updates(targets, sources, entries, np.zeros(len(entries), complex), len(forward), 2 * len(forward))


@kernel
def _climb(pattern: Pattern, is_reached: Bools) -> Ints:
    """Mark all that lies above the marked buses in the elimination tree. Returns each bus's level in that tree."""
    level = np.zeros(len(is_reached), np.int64)
    for bus in range(len(is_reached)):
        for e in range(pattern.pivot_start[bus], pattern.pivot_start[bus + 1]):
            above = pattern.later[e]
            level[above] = max(level[above], level[bus] + 1)
            is_reached[above] |= is_reached[bus]
    return level


@kernel
def _factor(pattern: Pattern, factors: Complexes, scale: Complexes) -> bool:
    """In place, into two triangles with unit diagonals, and the inverse pivots."""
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
        for e in range(pivot_start[bus], pivot_start[bus + 1]):
            factors[n + 2 * e] *= inverse
    return True


@kernel
def _apply(updates: Updates, first: int, end: int, x: Complexes) -> None:
    targets = updates.targets
    sources = updates.sources
    weights = updates.weights
    for at in range(np.uint64(first), np.uint64(end)):
        subtract_product(x, targets[at], weights[at], x[sources[at]])


@kernel
def _substitute(grid: Grid) -> None:
    """From the ports' currents in `work` to their voltages."""
    work = grid.work
    factors = grid.factors
    updates = grid.updates
    _apply(updates, 0, updates.back, work)
    for bus in range(len(work)):
        work[bus] *= factors[bus]
    _apply(updates, updates.back, updates.beyond, work)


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
    updates = grid.updates
    for at in range(len(updates.weights)):
        updates.weights[at] = factors[updates.entries[at]]
    for column in range(len(grid.impedances)):
        work[:] = 0
        work[ports[column]] = 1
        _substitute(grid)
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
    _substitute(grid)
    for port in range(len(ports)):
        voltages[port] = work[ports[port]]


@kernel
def solve_other_buses(grid: Grid) -> None:
    """Once the ports are solved, leave every bus's voltage in `work`."""
    if len(grid.impedances):
        solve_sparse(grid)
    _apply(grid.updates, grid.updates.beyond, len(grid.updates.weights), grid.work)
