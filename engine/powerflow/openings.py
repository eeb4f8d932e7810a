"""The curves after many outages that each only open a branch, with the loop over them inside a kernel.

On a small grid, going through Python for each would take longer than its curve.
"""

from typing import NamedTuple

import numpy as np

from engine.arrays import Bools, Complexes, Floats, Ints
from engine.compiled import kernel
from engine.powerflow.continuation import trace_stacked
from engine.powerflow.crossings import Limits, first_crossing, loading_at_pick_up
from engine.powerflow.equations import Equations, K, new_workspace
from engine.powerflow.guides import Guide
from engine.powerflow.newton import UNSOLVED, axis, correct, point_of
from engine.powerflow.noses import lowest_voltage, weakest
from engine.powerflow.plants import take_up
from engine.powerflow.starting import QUICK
from engine.powerflow.steps import STALLED
from engine.powerflow.system import switch_branches


class Wiring(NamedTuple):
    """Of the intact grid, as `System` has them."""

    place: Ints
    ends: Ints
    entries: Ints
    terms: Complexes
    closed: Bools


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


@kernel
def trace_openings(
    equations: Equations, wiring: Wiring, branches: Ints, guide: Guide, folds: int, watched: Watched, stop: Bools
) -> Floats:
    """A curve counts as stalled unless it starts from the guide's first point, with no more than so many folds.

    The admittances and ratings are changed meanwhile, so they must be the caller's own.
    """
    found = np.full((len(branches), 9), float(STALLED))
    y_own = equations.y_own.copy()
    y_mutual = equations.y_mutual.copy()
    closed = wiring.closed.copy()
    rating = watched.flows.rating
    work = new_workspace(equations)
    today = axis(guide.z[0], len(guide.z[0]) + K)
    for row, branch in enumerate(branches):
        if stop[0]:
            break
        closed[branch] = False
        switch_branches(
            equations.y_own, equations.y_mutual, wiring.ends, wiring.entries, wiring.terms, wiring.closed, closed
        )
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
        closed[branch] = wiring.closed[branch]
        rating[branch : branch + 1] = rated
        for end in range(2):
            bus, entry = wiring.ends[branch, end], wiring.entries[branch, end]
            equations.y_own[bus], equations.y_mutual[entry] = y_own[bus], y_mutual[entry]
    return found
