"""Turns a network, an outage and a load pattern into equations, under the textbook assumptions.

Every load's P and Q and every unit's P are scaled by the loading k. The slack takes the rest, with no limits.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.arrays import Array, Bools, Complexes, Floats, Ints
from engine.errors import InputError
from engine.grid.contingencies import INTACT, Contingency
from engine.grid.network import DEAD, PQ, PV, SLACK, Network
from engine.grid.topology import Bridges, adjacency, islands
from engine.powerflow.equations import Equations
from engine.powerflow.lu import analyse, elimination_order


@dataclass(frozen=True)
class Schedule:
    """Each bus's load and each unit's output at k = 1."""

    load_mva: Complexes
    p_mw: Floats


@dataclass(frozen=True)
class Scenario:
    """What remains after a contingency. The arrays follow the network's order; the equations have their own."""

    equations: Equations
    kind: Ints
    closed: Bools
    running: Bools
    schedule: Schedule
    lost_load_mw: float
    lost_generation_mw: float

    @property
    def load_mw(self) -> float:
        """The load served at k = 1."""
        return float(self.schedule.load_mva.real.sum())


class System:
    """Holds what all scenarios of one network share: the ordering, the pattern and the admittances."""

    def __init__(self, network: Network, *, q_limits: bool = True) -> None:
        self.network, self.q_limits = network, q_limits
        branches = network.branches
        graph = adjacency(network, branches.in_service)
        self.place = elimination_order(graph)
        """Each bus's position in the equations."""
        self.order = np.argsort(self.place)
        self.pattern = analyse(graph[self.order][:, self.order])
        self.island = islands(network, branches.in_service)

        n = network.bus_count
        self._ends = np.stack([self.place[branches.from_bus], self.place[branches.to_bus]], axis=1)
        keys = np.repeat(np.arange(n), np.diff(self.pattern.row_start)) * n + self.pattern.column
        self._entries = np.searchsorted(keys, self._ends * n + self._ends[:, ::-1])
        self._y_own = (network.buses.shunt_mva / network.base_mva)[self.order]
        self._y_mutual = np.zeros(len(keys), complex)
        self._stamp(self._y_own, self._y_mutual, np.flatnonzero(branches.in_service), 1)
        self.schedule = Schedule(
            np.where(network.buses.kind == DEAD, 0, network.buses.load_mva),
            network.generators.p_mw * network.generators.in_service,
        )
        """As in the file."""

    def scenario(self, contingency: Contingency = INTACT, schedule: Schedule | None = None) -> Scenario:
        """Keeps the main island, shares out lost generation and replaces a lost slack."""
        network, schedule = self.network, schedule or self.schedule
        branches, units = network.branches, network.generators
        closed, running, kind = branches.in_service.copy(), units.in_service.copy(), network.buses.kind.copy()
        closed[list(contingency.branches)] = False
        running[list(contingency.generators)] = False
        cut_off = self._cut_off(contingency, closed, running, schedule)
        load_mva, lost_load = schedule.load_mva, schedule.load_mva.real[cut_off]
        if len(cut_off):
            load_mva = load_mva.copy()
            kind[cut_off], load_mva[cut_off] = DEAD, 0
            closed &= (kind[branches.from_bus] != DEAD) & (kind[branches.to_bus] != DEAD)
            running &= kind[units.bus] != DEAD

        p_mw, lost = schedule.p_mw * running, units.in_service & ~running
        unit_island = self.island[units.bus]
        for island in set(unit_island[lost].tolist()):
            remaining = running & (unit_island == island)
            shortfall = schedule.p_mw[lost & (unit_island == island)].sum()
            # Load that went with the units needs no replacing.
            shortfall -= np.clip(lost_load[self.island[cut_off] == island].sum(), 0, max(shortfall, 0))
            self._take_over(remaining, shortfall, p_mw, kind)

        schedule_after = Schedule(load_mva, p_mw)
        equations = self._equations(kind, closed, running, schedule_after)
        lost_mw = float(lost_load.sum()), float(schedule.p_mw[lost].sum())
        return Scenario(equations, equations.kind[self.place], closed, running, schedule_after, *lost_mw)

    @cached_property
    def _bridges(self) -> Bridges:
        return Bridges(self.network, self.island)

    def _cut_off(self, contingency: Contingency, closed: Bools, running: Bools, schedule: Schedule) -> Ints:
        """The buses outside the main part of each island: of the parts with a unit, the one with the most load."""
        if len(contingency.branches) > 1:
            part = islands(self.network, closed)
        elif contingency.branches and len(beyond := self._bridges.beyond(contingency.branches[0])):
            part = self.island.copy()
            part[beyond] = part.max() + 1
        else:
            return np.empty(0, np.int64)
        size = np.bincount(part)
        has_unit = np.bincount(part[self.network.generators.bus[running]], minlength=len(size)) > 0
        parent = np.empty(len(size), np.int64)
        parent[part] = self.island
        main = np.empty(parent.max() + 1, np.int64)
        ranked = np.lexsort((size, np.bincount(part, schedule.load_mva.real), has_unit))
        main[parent[ranked]] = ranked
        return np.flatnonzero(main[self.island] != part)

    def _take_over(self, remaining: Bools, shortfall_mw: float, p_mw: Floats, kind: Ints) -> None:
        units = self.network.generators
        if not remaining.any():
            raise InputError("No generator is left to serve the load.")
        if not (kind[units.bus[remaining]] == SLACK).any():
            largest = np.lexsort((p_mw, units.p_max_mw, remaining))[-1]
            kind[units.bus[largest]] = SLACK
        share = p_mw.clip(min=0) * remaining
        if share.sum() > 0:
            p_mw += shortfall_mw * share / share.sum()

    def _stamp(self, y_own: Complexes, y_mutual: Complexes, branches: Ints, sign: int) -> None:
        terms = sign * self.network.admittances_pu[branches].reshape(-1, 4)
        np.add.at(y_own, self._ends[branches], terms[:, ::3])
        np.add.at(y_mutual, self._entries[branches], terms[:, 1:3])

    def _equations(self, kind: Ints, closed: Bools, running: Bools, schedule: Schedule) -> Equations:
        network, units = self.network, self.network.generators
        y_own, y_mutual = self._y_own.copy(), self._y_mutual.copy()
        self._stamp(y_own, y_mutual, np.flatnonzero(closed != network.branches.in_service), -1)
        at = self.place[units.bus[running]]

        def by_bus(values: Floats) -> Array:
            return np.bincount(at, values[running] / network.base_mva, network.bus_count)

        kind = kind[self.order]
        vm_set = np.zeros(network.bus_count)
        vm_set[at] = units.vm_set_pu[running]
        idle = vm_set == 0
        kind[idle & (kind != DEAD)], vm_set[idle] = PQ, 1
        q_fixed = by_bus(units.q_mvar) * (kind == PQ)
        if self.q_limits:
            q_min, q_max = by_bus(units.q_min_mvar), by_bus(units.q_max_mvar)
            rigid = (kind == PV) & (q_max - q_min < 1e-6)
            kind[rigid], q_fixed[rigid] = PQ, q_max[rigid]
        else:
            q_min, q_max = np.full(network.bus_count, -np.inf), np.full(network.bus_count, np.inf)
        s_fixed = network.buses.fixed_mva[self.order] * (1 / network.base_mva) + 1j * q_fixed
        s_scaled = by_bus(schedule.p_mw) - schedule.load_mva[self.order] * (1 / network.base_mva)
        return Equations(self.pattern, y_own, y_mutual, kind, vm_set, q_min, q_max, s_fixed, s_scaled)
