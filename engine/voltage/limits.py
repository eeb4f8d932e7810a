"""The limits that a P-V curve meets on its way to the nose: of voltage, of branches, of capacity and of each plant."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from math import inf, isnan, nan

import numpy as np

from engine.grid.contingencies import INTACT
from engine.grid.describing import about_buses
from engine.grid.network import DEAD
from engine.powerflow.crossings import Limits, first_crossing, loading_at_pick_up
from engine.powerflow.equations import PICK_UP, K
from engine.powerflow.noses import switch_distances
from engine.powerflow.openings import Watched
from engine.powerflow.scenario import Scenario
from engine.powerflow.solver import Curve, Solver

_WALK_POINTS = 80
_NO_LIMITS = Limits(
    np.empty(0, np.int64), np.empty(0), np.empty((0, 2), np.int64), np.empty((0, 2, 2), complex), np.empty(0)
)


def first_low_voltage(solver: Solver, curve: Curve, *, emergency: bool = False) -> tuple[float, str]:
    """The load at which a bus first falls below its lower limit, and that bus. NaN if none does."""
    limits = _voltage_limits(solver, curve.scenario, emergency=emergency)
    k, bus = _first(curve, lambda scenario: limits)
    return k * curve.scenario.load_mw, name_at(solver.network.bus_names, bus)


def first_overload(solver: Solver, curve: Curve, *, emergency: bool = False) -> tuple[float, str]:
    """The load at which a branch first exceeds its rating, and that branch. NaN if none does."""
    k, row = _first(curve, partial(_flow_limits, solver, emergency=emergency))
    return k * curve.scenario.load_mw, name_at(solver.network.branch_names, row)


def capacity_mw(solver: Solver, curve: Curve) -> float:
    """The load at which the last unit of the fleet reaches its rating. NaN if the nose comes first."""
    reserve = _reserve_pu(solver, curve.scenario)
    if curve.states[-1][1].z[PICK_UP] <= reserve:
        return nan
    loadings = (loading_at_pick_up(scenario.equations, reserve, points) for scenario, points in curve.stretches)
    return next(k for k in loadings if not isnan(k)) * curve.scenario.load_mw


def name_at(names: Sequence[str], position: float) -> str:
    return "" if position < 0 else names[int(position)]


def watched_after_outages(solver: Solver) -> Watched:
    """The intact grid's emergency limits and reserve."""
    intact = solver.intact
    voltages, flows = (limits(solver, intact, emergency=True) for limits in (_voltage_limits, _flow_limits))
    return Watched(voltages, flows, _reserve_pu(solver, intact))


def watching_limits(solver: Solver) -> Solver:
    """A solver whose curves have points where the intact one meets its emergency limits, so theirs are found sooner."""
    curve = solver.curve(solver.scenario(INTACT))
    if not curve.has_nose:
        return solver
    loads_mw = [first(solver, curve, emergency=True)[0] for first in (first_low_voltage, first_overload)]
    return solver.stopping_at(np.array([*loads_mw, capacity_mw(solver, curve)]) / curve.scenario.load_mw)


def _voltage_limits(solver: Solver, scenario: Scenario, *, emergency: bool) -> Limits:
    lowest_pu = solver.network.buses.lowest_pu(emergency=emergency) * (scenario.kind != DEAD)
    return _NO_LIMITS._replace(bus=solver.system.place, vm_min=lowest_pu)


def _flow_limits(solver: Solver, scenario: Scenario, *, emergency: bool) -> Limits:
    network = solver.network
    rating = network.branches.limit_mva(emergency=emergency) * (scenario.closed / network.base_mva)
    if not rating.any():
        return _NO_LIMITS
    admittances = solver.system.branch_admittances(scenario.settings, scenario.schedule.taps)
    return _NO_LIMITS._replace(ends=solver.system.ends, admittances=admittances, rating=rating)


def _reserve_pu(solver: Solver, scenario: Scenario) -> float:
    if scenario.equations.balanced < 0:
        return inf
    return float(scenario.equations.fleet.reserve.sum()) - scenario.overdrawn_mw / solver.network.base_mva


def _first(curve: Curve, limits_in: Callable[[Scenario], Limits]) -> tuple[float, int]:
    """Regulators act in steps too short to need dividing, so nothing is sought between two stretches."""
    for scenario, points in curve.stretches:
        k, element = first_crossing(scenario.equations, limits_in(scenario), points)
        if element >= 0:
            return k, element
    return nan, -1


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
