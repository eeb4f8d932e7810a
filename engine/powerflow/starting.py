"""Finds the first solution of a scenario, from which its curve starts."""

from collections.abc import Iterator

import numpy as np

from engine.arrays import Floats, Ints
from engine.grid.network import DEAD, SLACK
from engine.powerflow import lu
from engine.powerflow.equations import ANGLES, PICK_UP, VOLTS, K
from engine.powerflow.newton import UNSOLVED, Effort, Point, correct_at
from engine.powerflow.plants import take_up
from engine.powerflow.scenario import Scenario
from engine.powerflow.system import System
from engine.stop import StopFlag

QUICK = Effort(15, 1.0, 1)
ROUGH = QUICK._replace(rough=True)
_PATIENT = Effort(80, 1e-4, 4)
_UNLIMITED = Effort(30, 0.0, 4)
# Of the stressed load.
_LIGHTER_LOADS = (0.9, 0.75, 0.5, 0.3, 0.15, 0.05, 0.01, 0.001)
# A grid whose units cannot absorb its lines' charging at light load solves only within a narrow range of load.
_LOADS_BETWEEN = tuple(step / 40 for step in range(39, 12, -1) if step / 40 not in _LIGHTER_LOADS)


def stored_state(system: System) -> Floats:
    """The voltages in the file, where they are credible."""
    buses = system.network.buses
    order = system.order
    z = np.ones(2 * len(order) + 2)
    z[ANGLES] = np.radians(buses.va_deg[order])
    z[PICK_UP] = 0
    z[VOLTS] = np.where(abs(buses.vm_pu[order] - 1) < 0.5, buses.vm_pu[order], 1)
    return z


def solve_from(scenario: Scenario, z: Floats, limit: Ints, effort: Effort = QUICK) -> Point:
    """At the loading in `z`."""
    return correct_at(scenario.equations, z, limit, K, effort)


def first_point(
    system: System, scenario: Scenario, z: Floats, limit: Ints, folds: int, stop: StopFlag, *, or_lighter: bool = True
) -> Point | None:
    """A solution on the upper branch, which should have no more than so many folds, at today's load if possible."""
    best = None
    for guess, effort in _guesses(system, scenario, z):
        stop.check()
        if guess[K] < 1 and not or_lighter:
            break
        held = take_up(scenario.equations.plants, guess, limit if effort is QUICK else np.zeros_like(limit))
        point = solve_from(scenario, guess, held, effort)
        if point.folds != UNSOLVED and effort is _UNLIMITED:
            point = solve_from(scenario, point.z, held, _PATIENT)
        if point.folds == UNSOLVED:
            continue
        if point.folds <= folds:
            return point
        if best is None or point.folds < best.folds:
            best = point
        elif point.z[K] < 1:
            break  # A lighter load has as many, so they come from series capacitors.
    return best


def _guesses(system: System, scenario: Scenario, z: Floats) -> Iterator[tuple[Floats, Effort]]:
    warm = z.copy()
    if warm[K] < 1:
        warm[K] = max(warm[K], scenario.lightest)
    yield warm.copy(), QUICK
    yield warm, _UNLIMITED
    most_load_varies = scenario.lightest < 0.25
    linear = _LinearFlow(system, scenario, z)
    for share in (1.0, *_LIGHTER_LOADS, *(_LOADS_BETWEEN if most_load_varies else ())):
        yield linear.guess(1 - (1 - share) * (1 - scenario.lightest)), _UNLIMITED


class _LinearFlow:
    """A DC power flow whose losses are drawn by the loads. It is the first entry of each block of the factors."""

    def __init__(self, system: System, scenario: Scenario, z: Floats) -> None:
        self._system = system
        self._scenario = scenario
        self._angles = z[ANGLES]
        branches = system.network.branches
        pattern = system.pattern
        n = len(system.order)
        impedance = branches.impedance_pu[scenario.closed]
        susceptance = np.where(impedance.imag < 0, -1, 1) / abs(impedance)
        ends = system.ends[scenario.closed].ravel()
        shifted = susceptance * np.angle(branches.tap[scenario.closed])
        anchor = np.where(scenario.equations.kind >= SLACK, 1e12, 1e-9)
        self._fixed = np.bincount(ends, np.outer(shifted, [1, -1]).ravel(), n) + anchor * self._angles
        mutual = np.bincount(system.entries[scenario.closed].ravel(), susceptance.repeat(2), len(pattern.block))
        self._factors = np.zeros((n + 2 * len(pattern.later), 4))
        self._factors[pattern.block, 0] = -mutual
        self._factors[:n, 0] = np.bincount(ends, susceptance.repeat(2), n) + anchor
        self._factors[:n, 3] = 1
        lu.factor(pattern, self._factors)

    def guess(self, k: float) -> Floats:
        """With flat voltages."""
        equations = self._scenario.equations
        guess = np.ones(2 * len(self._angles) + 2)
        guess[PICK_UP] = (k - 1) * self._scenario.load_mw / self._system.network.base_mva * (equations.balanced >= 0)
        guess[K] = k
        power = (equations.s_fixed + k * equations.s_scaled).real * (equations.kind != DEAD)
        power[equations.dependent_bus] -= (equations.dependent_load @ [1, k, 1, k]).real
        np.add.at(power, equations.fleet_bus, guess[PICK_UP] * equations.fleet.falling)
        drawn = (-power).clip(min=0)
        power -= max(power.sum(), 0) * drawn / max(drawn.sum(), 1e-12)
        columns = np.zeros((len(power), 4))
        columns[:, 0] = power + self._fixed
        lu.solve(equations.pattern, self._factors, columns)
        guess[ANGLES] = np.where(equations.kind >= SLACK, self._angles, columns[:, 0])
        return guess
