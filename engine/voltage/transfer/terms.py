"""The terms that an equation may have: what a dispatcher knows or sets, and sums of that.

Voltages, flows, reactive outputs and the sink's own loads move with the transfer, and would make its limit circular.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import dijkstra

from engine.arrays import Bools, Floats, Ints
from engine.errors import InputError, name_some
from engine.grid.contingencies import Contingency
from engine.grid.network import DEAD, PQ
from engine.measurements.attributes import Attribute
from engine.measurements.quantities import measured, split
from engine.powerflow.solver import Solver
from engine.powerflow.variation import Variation

# Of a larger network, only so many are watched: in the sink or at the outages that bind, and then nearest to those.
_MAX_UNITS = 400, 120
_MAX_BUSES = 100, 150
_MAX_BRANCHES = 600, 400
_MAX_AREAS = 10
# A unit with no reactive limit counts with this much.
_MOST_MVAR = 1000.0
_MAX_NAMED = 4


class Family(NamedTuple):
    ending: str
    words: str
    unit: str
    sign: int
    """That which physics gives its coefficients. 0 where it depends on the place."""


# By quantity. In a sum, each unit's status counts for its reactive capability, and setpoints are averaged.
FAMILIES = {
    "closed": Family("closed", "Number in service", "", 1),
    "status": Family("capability_mvar", "Running reactive capability", "Mvar", 1),
    "p_mw": Family("p_mw", "Output", "MW", 0),
    "vm_set_pu": Family("vm_set_pu", "Mean voltage setpoint", "pu", 1),
    "shunt_mvar": Family("shunt_mvar", "Shunt compensation", "Mvar", 1),
    "load_mw": Family("load_mw", "Load", "MW", 0),
    "load_mvar": Family("load_mvar", "Reactive load", "Mvar", -1),
}


@dataclass(frozen=True)
class Term:
    weights: dict[str, float]
    """By measurement, all of one family."""
    part: str = ""
    place: str = ""
    """Of a sum over a part of the grid: that part's name, and its words."""

    @property
    def family(self) -> str:
        element, quantity = split(next(iter(self.weights)))
        return "closed" if element.startswith("branch.") else quantity

    def attribute(self, number: int = 0) -> Attribute:
        """The number names a sum that is over no part of the grid."""
        inputs = tuple(self.weights)
        if len(inputs) == 1:
            return measured(*split(inputs[0]))
        family = FAMILIES[self.family]
        place = self.place or name_some((split(name)[0] for name in inputs), _MAX_NAMED)
        count = len(inputs) if self.family == "vm_set_pu" else 1
        weights = tuple(weight / count for weight in self.weights.values())
        name = f"{self.part or f'group.{number}'}.{family.ending}"
        return Attribute(name, f"{family.words} of {place}", family.unit, inputs, "signed_sum", weights)


@dataclass(frozen=True)
class Candidates:
    terms: list[Term]
    totals: list[Term]
    """Over the sink, and over all else that is watched. They show a state that is unlike those of the study."""
    statuses: list[str]
    """Of the branches and units whose outage would be noticed."""
    while_off: dict[str, float]
    """By measurement, what it counts as while its element's status is 0."""
    may_add: bool = True
    """Whether an equation may add up terms of its own choosing."""


def candidates(
    solver: Solver,
    variation: Variation,
    binding: Sequence[Contingency],
    switched: Collection[str],
    wanted: Sequence[str],
    weak_buses: Collection[str] = (),
) -> Candidates:
    """`wanted` restricts the terms to those of these names, or of these elements. Raises InputError if one is none.

    What is near the `weak_buses` is watched, as is what is near the sink.
    """
    network = solver.network
    units = network.generators
    table = network.branches
    sink = np.isin(np.arange(network.bus_count), solver.stress.sink)
    distance = _distances(solver, sink | np.isin(network.bus_names, list(weak_buses)), binding)
    named = {*wanted, *(split(name)[0] for name in wanted)}

    def nearest(names: Sequence[str], distances: Floats, allowed: Bools, limits: tuple[int, int]) -> Ints:
        rows = np.flatnonzero(allowed)
        most = min(int(np.sum(distances[rows] == 0)), limits[0]) + limits[1]
        listed = rows[np.isin(np.array(names)[rows], list(named))]
        return np.union1d(rows[np.argsort(distances[rows], kind="stable")[:most]], listed)

    may_run = units.in_service | np.isin(network.generator_names, list(switched))
    running = nearest(network.generator_names, distance[units.bus], may_run, _MAX_UNITS)
    regulates = ((network.buses.kind[units.bus] != PQ) | ~units.in_service) & (units.q_max_mvar > units.q_min_mvar)
    live = (network.buses.kind != DEAD) & ~network.inner_buses
    has_load = live & ~sink & (network.buses.load_mva != 0)
    loads = nearest(network.bus_names, distance, has_load, _MAX_BUSES)
    has_shunt = network.buses.shunt_mva.imag != 0
    has_shunt[network.regulators.bus[network.regulators.branch < 0]] = True
    shunts = nearest(network.bus_names, distance, live & has_shunt, _MAX_BUSES)
    reactive_varies = variation.reactive_scatter > 0 or any(name.endswith(".load_mvar") for name in wanted)
    buses = np.arange(network.bus_count)
    capability = units.q_max_mvar.clip(1, _MOST_MVAR).round(1)
    terms: list[Term] = []
    totals: list[Term] = []
    for quantity, names, at, rows, every in (
        ("status", network.generator_names, units.bus, running, may_run),
        ("p_mw", network.generator_names, units.bus, running, may_run),
        ("vm_set_pu", network.generator_names, units.bus, running[regulates[running]], may_run & regulates),
        ("shunt_mvar", network.bus_names, buses, shunts, live & has_shunt),
        ("load_mw", network.bus_names, buses, loads, has_load),
        # Otherwise they only repeat the active loads.
        ("load_mvar", network.bus_names, buses, loads if reactive_varies else loads[:0], has_load),
    ):
        weight = {row: (f"{names[row]}.{quantity}", capability[row] if quantity == "status" else 1) for row in rows}
        terms += [Term({name: float(factor)}) for name, factor in weight.values()]
        for part, place, inside in _parts(solver, sink, at[rows]):
            if len(members := rows[inside[at[rows]]]) > 1:
                words = place if len(members) == np.sum(every & inside[at]) else f"the nearer part of {place}"
                terms.append(Term({weight[row][0]: float(weight[row][1]) for row in members}, part, words))
                totals += terms[-1:] if part in ("sink", "outside") and quantity != "status" else []

    may_carry = (table.in_service | np.isin(network.branch_names, list(switched))) & network.can_be_metered
    ends = np.minimum(distance[table.from_bus], distance[table.to_bus])
    statuses = [network.branch_names[row] for row in nearest(network.branch_names, ends, may_carry, _MAX_BRANCHES)]
    terms += [Term({f"{name}.status": 1.0}) for name in statuses if name in switched]
    statuses += [network.generator_names[row] for row in running]
    while_off = {f"{network.generator_names[row]}.p_mw": 0.0 for row in running}
    while_off |= {f"{network.generator_names[row]}.vm_set_pu": float(units.vm_set_pu[row]) for row in running}
    found = Candidates(terms, totals, [f"{name}.status" for name in statuses], while_off)
    return replace(found, terms=_only(terms, wanted), may_add=False) if wanted else found


def _distances(solver: Solver, centres: Bools, binding: Sequence[Contingency]) -> Floats:
    """Each bus's, as the impedance of the shortest path."""
    network = solver.network
    table = network.branches
    near = centres.copy()
    for outage in binding:
        lost = list(outage.branches)
        near[np.r_[table.from_bus[lost], table.to_bus[lost], network.generators.bus[list(outage.generators)]]] = True
    rows = np.flatnonzero(solver.system.can_close)
    ends = table.from_bus[rows], table.to_bus[rows]
    graph = sp.csr_array((1 / abs(table.impedance_pu[rows]), ends), (network.bus_count,) * 2)
    graph.data = 1 / graph.data  # Parallel circuits have added their admittances.
    distances: Floats = dijkstra(graph, directed=False, indices=np.flatnonzero(near), min_only=True)
    return distances


def _parts(solver: Solver, sink: Bools, watched: Ints) -> Iterator[tuple[str, str, Bools]]:
    """The name, the words and the buses of each."""
    yield "sink", "the sink", sink
    yield "outside", "the rest of the grid", ~sink
    if sink[watched].any() and not sink[watched].all():
        yield "system", "the grid", np.ones(len(sink), bool)
    area = solver.network.buses.area
    numbers, counts = np.unique(area[watched[~sink[watched]]], return_counts=True)
    for number in np.sort(numbers[np.argsort(-counts)[:_MAX_AREAS]]) if len(numbers) > 1 else ():
        place = f"area {number} outside the sink" if sink[area == number].any() else f"area {number}"
        yield f"area.{number}", place, ~sink & (area == number)


def _only(terms: Sequence[Term], wanted: Sequence[str]) -> list[Term]:
    names = [term.attribute().name for term in terms]
    parts = [split(name)[0] for name in names]
    for name in wanted:
        if name not in names and name not in parts:
            nearest = get_close_matches(name[:200], names, 3)
            raise InputError(
                f"“{name[:200]}” cannot be a term. A term is a unit's status, output or setpoint, a shunt, a load "
                "outside the sink, or a sum such as sink.p_mw. Whatever moves with the transfer would make its limit "
                f"circular.{f' Nearest: {name_some(nearest)}.' if nearest else ''}"
            )
    return [term for term, name, part in zip(terms, names, parts, strict=True) if name in wanted or part in wanted]


def added(terms: Sequence[Term]) -> Term:
    """Of terms of one family that share no measurement."""
    return terms[0] if len(terms) == 1 else Term(dict(sorted(pair for term in terms for pair in term.weights.items())))
