"""Curves and power flows after many outages that each only open a branch, with the loop over them inside a kernel.

On a small grid, going through Python for each would take longer than its curve.
"""

from typing import NamedTuple

import numpy as np

from engine.arrays import Bools, Complexes, Floats, Ints
from engine.compiled import kernel, lean_kernel
from engine.powerflow.continuation import trace_stacked
from engine.powerflow.crossings import Limits, first_crossing, loading_at_pick_up
from engine.powerflow.equations import Equations, K, new_workspace
from engine.powerflow.guides import Guide
from engine.powerflow.newton import UNSOLVED, Point, axis, correct, point_of
from engine.powerflow.noses import lowest_voltage, weakest
from engine.powerflow.plants import take_up
from engine.powerflow.scenario import Scenario
from engine.powerflow.starting import QUICK, ROUGH
from engine.powerflow.steps import STALLED
from engine.powerflow.system import System, stamp_branch


class Wiring(NamedTuple):
    """Of the grid before the outages, as `System` has them."""

    place: Ints
    ends: Ints
    entries: Ints
    terms: Complexes
    y_own: Complexes
    y_mutual: Complexes


def ready_to_open(system: System, scenario: Scenario) -> tuple[Equations, Wiring]:
    """A copy of the equations, whose admittances a kernel may change."""
    equations = scenario.equations
    terms = system.branch_admittances(scenario.settings, scenario.schedule.taps) * scenario.closed[:, None, None]
    wiring = Wiring(system.place, system.ends, system.entries, terms, equations.y_own, equations.y_mutual)
    return equations._replace(y_own=equations.y_own.copy(), y_mutual=equations.y_mutual.copy()), wiring


class Watched(NamedTuple):
    voltages: Limits
    flows: Limits
    reserve: float


class Opened(NamedTuple):
    """A row of what `trace_openings` gives. Elements are positions in the network, or -1."""

    end: float
    k_max: float
    weakest_bus: float
    lowest_vm_pu: float
    k_low_voltage: float
    low_voltage_bus: float
    k_overload: float
    overloaded_branch: float
    k_capacity: float


@lean_kernel
def _open(equations: Equations, wiring: Wiring, branch: int) -> None:
    stamp_branch(equations.y_own, equations.y_mutual, wiring.ends, wiring.entries, wiring.terms, branch, -1.0)


@lean_kernel
def _close(equations: Equations, wiring: Wiring, branch: int) -> None:
    """Adding the terms again would leave rounding errors behind."""
    for end in range(2):
        bus, entry = wiring.ends[branch, end], wiring.entries[branch, end]
        equations.y_own[bus], equations.y_mutual[entry] = wiring.y_own[bus], wiring.y_mutual[entry]


@lean_kernel
def _are_twins(wiring: Wiring, branch: int, other: int) -> bool:
    """Whether opening either leaves the very same equations."""
    same = wiring.entries[branch, 0] == wiring.entries[other, 0]
    for end in range(2):
        for term in range(2):
            same &= wiring.terms[branch, end, term] == wiring.terms[other, end, term]
    return bool(same)


@kernel
def count_survived(equations: Equations, wiring: Wiring, branches: Ints, before: Point, stop: Bools) -> int:
    """How many of the first outages have a solution at the point's loading, on its side of the nose.

    The count also ends at a branch of -1.
    """
    work = new_workspace(equations)
    guess = before.z.copy()
    held = take_up(equations.plants, guess, before.limit)
    same_loading = axis(guess, len(guess) + K)
    for row, branch in enumerate(branches):
        if stop[0] or branch < 0:
            return row
        if row and _are_twins(wiring, branch, branches[row - 1]):
            continue
        _open(equations, wiring, branch)
        after = correct(equations, work, guess, held, same_loading, ROUGH)
        _close(equations, wiring, branch)
        if after.folds != before.folds:
            return row
    return len(branches)


@kernel
def trace_openings(
    equations: Equations, wiring: Wiring, branches: Ints, guide: Guide, folds: int, watched: Watched, stop: Bools
) -> Floats:
    """A curve counts as stalled unless it starts from the guide's first point, with no more than so many folds.

    The ratings are changed meanwhile, so they must be the caller's own.
    """
    found = np.full((len(branches), 9), float(STALLED))
    rating = watched.flows.rating
    work = new_workspace(equations)
    today = axis(guide.z[0], len(guide.z[0]) + K)
    for row, branch in enumerate(branches):
        if stop[0]:
            break
        _open(equations, wiring, branch)
        rated = rating[branch] if len(rating) else 0.0
        rating[branch : branch + 1] = 0.0
        guess = guide.z[0].copy()
        start = correct(equations, work, guess, take_up(equations.plants, guess, guide.limit[0]), today, QUICK)
        if UNSOLVED != start.folds <= folds:
            points, found[row, 0] = trace_stacked(equations, start, guide, stop)
            nose = point_of(points, len(points[0]) - 1)
            found[row, 1] = nose.z[K]
            found[row, 2] = weakest(wiring.place, nose.tangent)
            found[row, 3] = lowest_voltage(equations.kind, nose.z)
            found[row, 4], found[row, 5] = first_crossing(equations, watched.voltages, points)
            found[row, 6], found[row, 7] = first_crossing(equations, watched.flows, points)
            found[row, 8] = loading_at_pick_up(equations, watched.reserve, points)
        rating[branch : branch + 1] = rated
        _close(equations, wiring, branch)
    return found
