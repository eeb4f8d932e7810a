"""The limits that a P-V curve meets on its way to the nose: of voltage, of branches, of capacity and of each plant."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from math import nan

import numpy as np

from engine.grid.describing import about_buses
from engine.grid.network import DEAD
from engine.powerflow.crossings import Limits, first_crossing, worst_excess
from engine.powerflow.equations import PICK_UP, K
from engine.powerflow.newton import UNSOLVED, correct_at
from engine.powerflow.noses import switch_distances
from engine.powerflow.scenario import Scenario
from engine.powerflow.solver import Curve, Solver
from engine.powerflow.steps import SWITCHING

_TOLERANCE = 1e-7
_WALK_POINTS = 80
_NO_LIMITS = Limits(
    np.empty(0, np.int64), np.empty(0), np.empty((0, 2), np.int64), np.empty((0, 2, 2), complex), np.empty(0)
)


def first_low_voltage(solver: Solver, curve: Curve, *, emergency: bool = False) -> tuple[float, str]:
    """The load at which a bus first falls below its lower limit, and that bus. NaN if none does."""
    lowest_pu = solver.network.buses.lowest_pu(emergency=emergency) * (curve.scenario.kind != DEAD)
    limits = _NO_LIMITS._replace(bus=solver.system.place, vm_min=lowest_pu)
    k, bus = _first(curve, lambda scenario: limits)
    return k * curve.scenario.load_mw, "" if bus < 0 else solver.network.bus_names[bus]


def first_overload(solver: Solver, curve: Curve, *, emergency: bool = False) -> tuple[float, str]:
    """The load at which a branch first exceeds its rating, and that branch. NaN if none does."""
    network = solver.network
    system = solver.system
    rating = network.branches.limit_mva(emergency=emergency) * (curve.scenario.closed / network.base_mva)
    if not rating.any():
        return nan, ""

    def limits_in(scenario: Scenario) -> Limits:
        admittances = system.branch_admittances(scenario.settings, scenario.schedule.taps)
        return Limits(_NO_LIMITS.bus, _NO_LIMITS.vm_min, system.ends, admittances, rating)

    k, row = _first(curve, limits_in)
    return k * curve.scenario.load_mw, "" if row < 0 else network.branch_names[row]


def _first(curve: Curve, limits_in: Callable[[Scenario], Limits]) -> tuple[float, int]:
    """A limit that is already passed where the curve starts is reported at that load, with the worst element."""
    earlier = None
    previous = curve.states[0][1]
    for scenario, point in curve.states:
        if scenario is not earlier:
            limits = limits_in(scenario)
        past, row = worst_excess(limits, point.z)
        if past > _TOLERANCE:
            if scenario is not earlier:  # Regulators act in steps too short to need dividing.
                return float(point.z[K]), row
            return first_crossing(scenario.equations, limits, previous, point)
        earlier, previous = scenario, point
    return nan, -1


def watching_limits(solver: Solver) -> Solver:
    """A solver whose curves have points where the intact one meets its emergency limits, so theirs are found sooner."""
    curve = solver.curve(solver.intact)
    if not curve.has_nose:
        return solver
    loads_mw = [first(solver, curve, emergency=True)[0] for first in (first_low_voltage, first_overload)]
    return solver.stopping_at(np.array([*loads_mw, capacity_mw(solver, curve)]) / curve.scenario.load_mw)


def capacity_mw(solver: Solver, curve: Curve) -> float:
    """The load at which the last unit of the fleet reaches its rating. NaN if the nose comes first."""
    equations = curve.scenario.equations
    nose = curve.states[-1][1]
    if equations.balanced < 0:
        return nan
    reserve = float(equations.fleet.reserve.sum()) - curve.scenario.overdrawn_mw / solver.network.base_mva
    if nose.z[PICK_UP] <= reserve:
        return nan
    passed = next(index for index, (_, point) in enumerate(curve.states) if point.z[PICK_UP] > reserve)
    (scenario, low) = curve.states[max(passed - 1, 0)]
    high = curve.states[passed][1]
    heading = high.z - low.z if passed else low.tangent
    guess = low.z + heading * (reserve - low.z[PICK_UP]) / heading[PICK_UP]
    point = correct_at(scenario.equations, guess, low.limit, PICK_UP, SWITCHING)
    return float((guess if point.folds == UNSOLVED else point.z)[K]) * scenario.load_mw


@dataclass(frozen=True)
class LimitEvent:
    load_mw: float
    generator: str
    event: str
    generator_at: str


def reactive_limit_order(solver: Solver, curve: Curve) -> list[LimitEvent]:
    """When each unit reaches or leaves a reactive limit, starting with those that are at one already."""
    network = solver.network
    first = curve.states[0][1]
    loadings = curve.k_max - (curve.k_max - first.z[K]) * np.linspace(1, 0, _WALK_POINTS, endpoint=False)[1:] ** 1.5
    states = [curve.states[0], *solver.states_at(curve, loadings), curve.states[-1]]
    buses = curve.scenario.equations.plants.bus
    words = ["leaves its limit", "reaches Qmax", "reaches Qmin"]
    found = [
        (first.z[K], bus, ["", "starts at Qmax", "starts at Qmin"][first.limit[bus]])
        for bus in np.flatnonzero(first.limit)
    ]
    for (scenario, low), (_, high) in pairwise(states):
        if len(changed := np.flatnonzero(low.limit[buses] != high.limit[buses])):
            ahead = switch_distances(scenario.equations, low, low.tangent)[changed, 0]
            loads = np.minimum(low.z[K] + ahead, high.z[K])
            found += [(k, bus, words[high.limit[bus]]) for k, bus in zip(loads, buses[changed], strict=True)]
    at = np.where(curve.scenario.running, solver.system.place[network.generators.bus], -1)
    return [
        LimitEvent(
            float(k * curve.scenario.load_mw),
            network.generator_names[unit],
            event,
            about_buses(network, [network.generators.bus[unit]]),
        )
        for k, bus, event in sorted(found, key=lambda item: item[0])
        for unit in np.flatnonzero(at == bus)
    ]
