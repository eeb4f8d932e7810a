"""The attributes of the state before a contingency that may explain its severity."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from engine.arrays import Bools, Floats, Ints
from engine.grid.contingencies import INTACT, Contingency
from engine.grid.network import DEAD, PQ, Network
from engine.grid.selection import between
from engine.measurements.attributes import Attribute
from engine.measurements.quantities import in_words, measured
from engine.powerflow.regulation import State
from engine.powerflow.solver import Curve, Solver
from engine.voltage.curves import curve_to_nose
from engine.voltage.sums import interface_flow, reactive_capability, reactive_reserve

MARGIN = Attribute("margin_mw", "Margin before the contingency", "MW", ("margin_mw",))
# Of a larger network, only so many are watched: those that the outages and their collapses move the most.
_MAX_BUSES = 200
_MAX_BRANCHES = 300
_MAX_UNITS = 100
_MAX_AREAS = 20
# More statuses are watched than flows, since an outage that goes unnoticed leaves the intervals too narrow.
_MAX_BRANCH_STATUSES = 700
_MAX_UNIT_STATUSES = 200


def candidates(
    solver: Solver, outages: Sequence[Contingency], switched: Collection[str] = (), others: Iterable[Curve] = ()
) -> list[Attribute]:
    """Reactive reserves and capabilities, setpoints, loads, outputs, voltages, flows and breaker states.

    An element that the case has out of service is watched only if it is among those that are `switched`. The
    collapses of the `others`, which are curves of other states, count beside the case's.
    """
    network = solver.network
    table = network.branches
    units = network.generators
    bus_score, unit_score = _involvement(solver, outages, others)
    branch_score = bus_score[table.from_bus] + bus_score[table.to_bus]
    for outage in outages:
        branch_score[list(outage.branches)] = unit_score[list(outage.generators)] = np.inf
    may_carry = (table.in_service | np.isin(network.branch_names, list(switched))) & network.can_be_metered
    may_run = units.in_service | np.isin(network.generator_names, list(switched))
    buses = _best(bus_score, (network.buses.kind != DEAD) & ~network.inner_buses, _MAX_BUSES)
    branches = _best(branch_score, may_carry, _MAX_BRANCHES)
    chosen = _best(unit_score, may_run, _MAX_UNITS)
    loads = buses[network.buses.load_mva[buses] != 0]
    regulates = ((network.buses.kind[units.bus] != PQ) | ~units.in_service) & (units.q_max_mvar > units.q_min_mvar)
    limited = chosen[(regulates & np.isfinite(units.q_max_mvar))[chosen]]

    found = [*_sink_flows(solver)]
    for part in _parts(solver, loads):
        found += _totals(network, part, loads, chosen[regulates[chosen]])
    for bus in np.unique(units.bus[limited]):
        name = network.bus_names[bus]
        title = f"the plant at {in_words(name).lower()}"
        found.append(
            reactive_reserve(network, name, f"Reactive reserve of {title}", limited[units.bus[limited] == bus])
        )
    for unit in chosen[regulates[chosen]]:
        name = network.generator_names[unit]
        found.append(_setpoint_fall(network, name, f"{in_words(name)} setpoint below the case's", [unit]))
    for names, rows, quantities in (
        (network.bus_names, loads, ("load_mw", "load_mvar")),
        (network.bus_names, buses, ("vm_pu",)),
        (network.generator_names, np.setdiff1d(chosen, limited), ("q_mvar",)),
        (network.generator_names, chosen, ("p_mw",)),
        (network.generator_names, _best(unit_score, may_run, _MAX_UNIT_STATUSES), ("status",)),
        (network.branch_names, branches, ("p_mw", "q_mvar")),
        (network.branch_names, _best(branch_score, may_carry, _MAX_BRANCH_STATUSES), ("status",)),
    ):
        found += [measured(names[row], quantity) for row in rows for quantity in quantities]
    return found


def _moves(solver: Solver, outages: Sequence[Contingency], others: Iterable[Curve]) -> Iterator[tuple[State, State]]:
    """A starting point and a nose. The case's outages all start from before any of them."""
    start = None
    for outage in (INTACT, *outages):
        if curve := curve_to_nose(solver, outage):
            start = start or curve.states[0]
            yield start, curve.states[-1]
    yield from ((curve.states[0], curve.states[-1]) for curve in others)


def _involvement(solver: Solver, outages: Sequence[Contingency], others: Iterable[Curve]) -> tuple[Floats, Floats]:
    """How far each bus's voltage and each unit's output move on the way to the noses, against the largest move."""
    buses = np.zeros(solver.network.bus_count)
    units = np.zeros(len(solver.network.generator_names))
    for ends in _moves(solver, outages, others):
        start, nose = (solver.quantities([state]) for state in ends)
        for score, move in (
            (buses, abs(nose.vm_pu - start.vm_pu)[0] * nose.live),
            (units, abs(nose.generator_mva - start.generator_mva)[0]),
        ):
            np.maximum(score, move / (move.max() or 1), out=score)
    return buses, units + buses[solver.network.generators.bus]


def _best(scores: Floats, allowed: Bools, most: int) -> Ints:
    rows = np.flatnonzero(allowed)
    return np.sort(rows[np.argsort(-scores[rows], kind="stable")[:most]])


class _Part(NamedTuple):
    name: str
    title: str
    buses: Bools


def _sink(solver: Solver) -> Bools:
    return np.isin(np.arange(solver.network.bus_count), solver.stress.sink)


def _sink_flows(solver: Solver) -> Iterator[Attribute]:
    network = solver.network
    ties = between(network, "into the sink", ~_sink(solver), _sink(solver))
    if len(ties.branches) and network.can_be_metered[ties.branches].all():
        yield from (interface_flow(network, ties, quantity) for quantity in ("p_mw", "q_mvar"))


def _parts(solver: Solver, loads: Ints) -> Iterator[_Part]:
    """The whole grid, the sink, and each area that has the most of the watched loads."""
    area = solver.network.buses.area
    yield _Part("system", "the grid", np.ones(len(area), bool))
    if solver.stress.sink:
        yield _Part("sink", "the sink", _sink(solver))
    numbers, counts = np.unique(area[loads], return_counts=True)
    if len(numbers) > 1:
        for number in np.sort(numbers[np.argsort(-counts)[:_MAX_AREAS]]):
            yield _Part(f"area.{number}", f"area {number}", area == number)


def _totals(network: Network, part: _Part, loads: Ints, regulating: Ints) -> Iterator[Attribute]:
    """Over the watched loads and units that lie in it."""
    units = network.generators
    name, title, inside = part
    buses = loads[inside[loads]]
    whole = len(buses) == np.count_nonzero(network.buses.load_mva[inside])
    place = title if whole else f"the watched part of {title}"
    if len(buses) > 1:
        for quantity, words, unit in (("load_mw", "Load", "MW"), ("load_mvar", "Reactive load", "Mvar")):
            inputs = tuple(f"{network.bus_names[bus]}.{quantity}" for bus in buses)
            yield Attribute(f"{name}.{quantity}", f"{words} of {place}", unit, inputs, "sum")
    rows = regulating[inside[units.bus[regulating]]]
    limited = rows[np.isfinite(units.q_max_mvar[rows])]
    if len(np.unique(units.bus[limited])) > 1:
        yield reactive_reserve(network, name, f"Reactive reserve of {place}", limited)
        yield reactive_capability(network, name, f"Running reactive capability of {place}", limited)
    if len(np.unique(units.bus[rows])) > 1:
        outputs = tuple(f"{network.generator_names[row]}.p_mw" for row in rows)
        yield Attribute(f"{name}.p_mw", f"Output of the regulating units of {place}", "MW", outputs, "sum")
        yield _setpoint_fall(network, name, f"Setpoints below the case's, summed over {place}", rows)


def _setpoint_fall(network: Network, name: str, label: str, units: Ints | list[int]) -> Attribute:
    """It is reckoned as a reserve is, so that the setpoint of a unit that is off counts for nothing."""
    inputs = [f"{network.generator_names[unit]}.{quantity}" for quantity in ("vm_set_pu", "status") for unit in units]
    usual = tuple(network.generators.vm_set_pu[units].tolist())
    return Attribute(f"{name}.setpoint_fall_pu", label, "pu", tuple(inputs), "reserve", usual)
