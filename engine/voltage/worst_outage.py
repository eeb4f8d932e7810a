"""A state's worst outage, found without tracing the curve of every outage.

An outage that still has a solution at the load at which another collapses cannot be the worst, and one power flow shows
that.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from math import inf
from typing import NamedTuple

import numpy as np

from engine.arrays import Ints
from engine.errors import InputError
from engine.grid.contingencies import INTACT, Contingency
from engine.powerflow.equations import Equations, K
from engine.powerflow.newton import Point
from engine.powerflow.openings import Wiring, count_survived, ready_to_open
from engine.powerflow.plants import take_up
from engine.powerflow.regulation import State
from engine.powerflow.scenario import Scenario
from engine.powerflow.solver import Curve, Solver
from engine.powerflow.starting import QUICK, ROUGH, solve_from
from engine.voltage.margins import assured_loading, follow_outage

# An outage is near the worst if it takes this share of the margin that the worst takes.
NEAR = 0.7


class Worst(NamedTuple):
    """What a state can carry after the worst of some outages."""

    loading: float
    """A multiple of its load. 0 if no load has a solution."""
    outage: Contingency = INTACT
    """INTACT if none leaves less than the state has as it stands."""
    every_load_lightened: bool = False
    """Whether that is a multiple of every load, since none along the direction of stress has a solution."""

    def missed_mw(self, truth: "Worst", curve: Curve) -> float:
        """By how much it overstates the margin of the state whose curve that is."""
        return (self.loading - truth.loading) * curve.scenario.load_mw


def trace_all(solver: Solver, outages: Sequence[Contingency]) -> Worst:
    """The worst outage by every outage's curve: what the screen is checked against."""
    return _search(solver, None, outages, 1)[0]


def worst_outage(solver: Solver, curve: Curve | None, outages: Sequence[Contingency]) -> Worst:
    """`curve` is the state's own. It is quickest with the likeliest outage first."""
    return _search(solver, curve, outages, 1)[0]


def near_worst(solver: Solver, curve: Curve, outages: Sequence[Contingency]) -> tuple[Worst, list[Contingency]]:
    """Also the outages that take nearly as much of the margin, the worst first."""
    worst, traced = _search(solver, curve, outages, NEAR)
    bar = worst.loading + (1 - NEAR) * (curve.k_max - worst.loading)
    return worst, sorted((outage for outage in traced if traced[outage] <= bar), key=traced.__getitem__)


class _Sieve:
    """Gives the outages in turn, but for those that have a solution at the bar, which may be moved meanwhile."""

    def __init__(self, solver: Solver, outages: Sequence[Contingency]) -> None:
        self._solver = solver
        self._outages = outages
        self.bar: Point | None = None

    def __iter__(self) -> Iterator[Contingency]:
        position = 0
        while (position := self._first_in_doubt(position)) < len(self._outages):
            yield self._outages[position]
            position += 1

    def _first_in_doubt(self, position: int) -> int:
        solver = self._solver
        while self.bar is not None and position < len(self._outages):
            if self._opened[position] >= 0:
                position += count_survived(*self._wired, self._opened[position:], self.bar, solver.stop.cell)
                solver.stop.check()
                has_failed = position < len(self._outages) and self._opened[position] >= 0
                if has_failed:  # Otherwise the count ended at an outage that does more than open a branch.
                    break
            elif solution_after(solver, self._outages[position], self.bar, rough=True):
                position += 1
            else:
                break
        return position

    @cached_property
    def _opened(self) -> Ints:
        """The branch that each outage opens, or -1 if it does more than that."""
        return np.array([each.branches[0] if self._solver.only_opens(each) else -1 for each in self._outages])

    @cached_property
    def _wired(self) -> tuple[Equations, Wiring]:
        return ready_to_open(self._solver.system, self._solver.scenario(INTACT))


def _search(
    solver: Solver, curve: Curve | None, outages: Sequence[Contingency], near: float
) -> tuple[Worst, dict[Contingency, float]]:
    """Also the loading after each outage that was traced: at least those that take `near` times the worst's toll."""
    own = curve.k_max if curve and curve.has_nose else inf
    worst = Worst(own)
    traced = {}
    sieve = _Sieve(solver, outages)
    for outage in sieve:
        margin, after = follow_outage(solver, outage)
        loading = traced[outage] = assured_loading(margin, after)
        if loading == 0:
            return Worst(0.0, outage), {outage: 0.0}
        if margin.every_load_lightened:
            return _with_every_load(solver, Worst(loading, outage, True), outages, screened=curve is not None)
        if loading < worst.loading:
            worst = Worst(loading, outage)
            if curve:
                sieve.bar = point_at(solver, curve, loading if own == inf else own - near * (own - loading))
    return worst, traced


def _with_every_load(
    solver: Solver, found: Worst, outages: Sequence[Contingency], *, screened: bool
) -> tuple[Worst, dict[Contingency, float]]:
    """Margins in different directions cannot be compared, so the other outages are judged in this one's too."""
    even = solver.with_stress(solver.stress.even)
    curve = follow_outage(even, INTACT)[1] if screened else None
    worst = _search(even, curve, [found.outage, *(each for each in outages if each != found.outage)], 1)[0]
    return worst._replace(every_load_lightened=worst.loading > 0), {found.outage: 0.0}


def has_free_regulators(solver: Solver) -> bool:
    """Whether any acts along a curve. One power flow then cannot tell where they would stand."""
    return bool(len(solver.network.regulators.setting) and (solver.stress.taps or solver.stress.shunts))


def point_at(solver: Solver, curve: Curve, loading: float) -> Point | None:
    if has_free_regulators(solver):
        return None
    return next(iter(solver.points_at(curve, np.array([loading]))), None)


def solution_after(
    solver: Solver,
    outage: Contingency,
    before: Point,
    loading: Callable[[Scenario], float] | None = None,
    *,
    rough: bool = False,
) -> State | None:
    """By a power flow from the point before the outage, if that lands on the upper branch of the curve after it.

    It keeps the point's loading, unless one is given for what the outage leaves. A `rough` point only shows that
    there is a solution, within about 0.0001 pu of it.
    """
    solver.stop.check()
    try:
        scenario = solver.scenario(outage)
    except InputError:
        return None
    guess = before.z.copy()
    if loading:
        guess[K] = loading(scenario)
    held = take_up(scenario.equations.plants, guess, before.limit)
    after = solve_from(scenario, guess, held, ROUGH if rough else QUICK)
    return (scenario, after) if after.folds == before.folds else None
