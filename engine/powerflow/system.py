"""What all scenarios of one network share: the ordering, the pattern, the admittances and the islands."""

from functools import cached_property, lru_cache

import numpy as np
import scipy.sparse as sp

from engine.arrays import Bools, Complexes, Floats, Ints
from engine.compiled import lean_kernel
from engine.grid.network import MACHINE, PV, SLACK, TIE_PU, Network
from engine.grid.topology import Bridges, adjacency, islands
from engine.powerflow.ordering import analyse
from engine.powerflow.plant_building import Units, build_plants
from engine.powerflow.plants import Plants

# The plants of scenarios are kept until they add up to this many buses: about 20 MB.
_MAX_KEPT_BUSES = 500_000


class System:
    def __init__(self, network: Network, *, q_limits: bool = True) -> None:
        self.network = network
        self.q_limits = q_limits
        branches = network.branches
        units = network.generators
        n = network.bus_count
        self.island = islands(network, branches.in_service)
        self.gives_mw = (units.kind == MACHINE) & (
            (units.p_max_mw > 0) | (units.p_mw > 0) | (network.buses.kind[units.bus] == SLACK)
        )
        regulates = (network.buses.kind[units.bus] == PV) & (units.q_max_mvar > units.q_min_mvar)
        self.can_lead = self.gives_mw & (regulates | (network.buses.kind[units.bus] == SLACK))
        """Whether each unit can keep an island alive and be its slack. A condenser or a fixed injection cannot."""
        self.can_close = network.can_close & (self.island[branches.from_bus] == self.island[branches.to_bus])
        self._is_tie = abs(branches.impedance_pu) < 10 * TIE_PU
        within_reach = self.island[units.regulated_bus] == self.island[units.bus]
        self._regulated = np.where(within_reach, units.regulated_bus, units.bus)
        self._watched = self._common_targets()
        buses = network.buses
        self.dependent = np.flatnonzero((buses.current_load_mva != 0) | (buses.impedance_load_mva != 0))
        """The buses whose load varies with the voltage."""
        self.unit_island = self.island[units.bus]
        self._plants: dict[tuple[object, ...], tuple[Ints, Plants, Floats]] = {}

        plant = np.tile(units.bus, 2)
        target = np.r_[self._regulated, self._watched]
        remote = sp.csr_array(
            (np.ones((plant != target).sum()), (plant[plant != target], target[plant != target])), (n, n)
        )
        graph = adjacency(network, self.can_close) + remote + remote.T
        self.order, self.pattern = analyse(graph)
        self.place = np.argsort(self.order)
        """Each bus's position in the equations."""

        self._units = Units.of(units, network.base_mva, self.place)
        self.ends = np.stack([self.place[branches.from_bus], self.place[branches.to_bus]], axis=1)
        keys = self.pattern.row.astype(np.int64) * n + self.pattern.column
        self.entries = np.searchsorted(keys, self.ends * n + self.ends[:, ::-1])
        """Each branch's two off-diagonal entries of the admittance matrix."""
        self._y_own = (network.buses.shunt_mva / network.base_mva)[self.order]
        self._y_mutual = np.zeros(len(keys), complex)
        self._none = np.zeros_like(branches.in_service)
        self._stamp(self._y_own, self._y_mutual, network.admittances_pu, self._none, branches.in_service)

    def admittances(
        self, closed: Bools, settings: Floats, shunt_mvar: Floats | None = None, taps: Complexes | None = None
    ) -> tuple[Complexes, Complexes]:
        """The matrix's diagonal and other entries: with these branches closed, these settings and these added Mvar."""
        network = self.network
        regulators = self.network.regulators
        y_own = self._y_own.copy()
        y_mutual = self._y_mutual.copy()
        terms = network.closed_admittances_pu
        self._stamp(y_own, y_mutual, terms, network.branches.in_service, closed)
        if shunt_mvar is not None:
            y_own += 1j * shunt_mvar[self.order] / network.base_mva
        if settings is not regulators.setting:
            shunts = regulators.branch < 0
            change = 1j * (settings - regulators.setting)[shunts] / network.base_mva
            np.add.at(y_own, self.place[regulators.bus[shunts]], change)
        if settings is not regulators.setting or taps is not None:
            moved = closed & (network.taps_at(settings, taps) != network.branches.tap)
            self._stamp(y_own, y_mutual, self.branch_admittances(settings, taps) - terms, self._none, moved)
        return y_own, y_mutual

    def branch_admittances(self, settings: Floats, taps: Complexes | None) -> Complexes:
        """`Network.closed_admittances_pu` with these taps, and the tap changers at these settings."""
        network = self.network
        if settings is network.regulators.setting and taps is None:
            return network.closed_admittances_pu
        moved = network.taps_at(settings, taps)
        rows = np.flatnonzero(network.can_close & (moved != network.branches.tap))
        ratio = network.branches.tap[rows] / moved[rows]
        terms = network.closed_admittances_pu.copy()
        outside = network.branches.from_shunt_pu[rows]
        terms[rows, 0, 0] = (terms[rows, 0, 0] - outside) * abs(ratio) ** 2 + outside
        terms[rows, 0, 1] *= ratio.conj()
        terms[rows, 1, 0] *= ratio
        return terms

    def plants(
        self, kind: Ints, running: Bools, closed: Bools, vm_set_pu: Floats, *, limit_slack: bool
    ) -> tuple[Ints, Plants, Floats]:
        """In the equations' order: each bus's kind, the plants, and the fixed Q. Most scenarios share them."""
        watched = self.watched(closed)
        key = (
            kind.tobytes(),
            running.tobytes(),
            vm_set_pu.tobytes(),
            limit_slack,
            watched is self._watched or watched.tobytes(),
        )
        if (found := self._plants.get(key)) is None:
            ordered = kind[self.order]
            unlimited = (ordered == SLACK) & (not limit_slack) if self.q_limits else np.ones(len(kind), bool)
            built = build_plants(self._units, running, self.place[watched], vm_set_pu, self.pattern, ordered, unlimited)
            found = ordered, *built
            if len(self._plants) * len(kind) >= _MAX_KEPT_BUSES:
                self._plants.clear()
            self._plants[key] = found
        return found

    def among(self, buses: tuple[int, ...]) -> Bools:
        """Whether each bus is one of these."""
        return _mask(buses, len(self.order))

    def watched(self, closed: Bools) -> Ints:
        """The bus whose voltage each unit holds."""
        if (closed == self.network.branches.in_service)[self._is_tie].all():
            return self._watched
        group = islands(self.network, closed & self._is_tie)
        return np.where(group[self._watched] == group[self._regulated], self._watched, self._regulated)

    def changes_only_admittances(self, branches: tuple[int, ...]) -> bool:
        """Whether it is plain that opening these branches cuts off no bus and parts no plants."""
        if len(branches) != 1 or self._is_tie[branches[0]] or not self.can_close[branches[0]]:
            return False
        return not len(self._bridges.beyond(branches[0]))

    def cut_off(self, closed: Bools, running: Bools, load_mw: Floats) -> Ints:
        """The buses outside the main part of each island: of the parts with a supply, the one with the most load."""
        switched = (closed != self.network.branches.in_service).nonzero()[0].tolist()
        if len(switched) > 1:
            part = islands(self.network, closed)
        elif switched and len(beyond := self._bridges.beyond(switched[0])):
            part = self.island.copy()
            part[beyond] = part.max() + 1
        else:
            return np.empty(0, np.int64)
        size = np.bincount(part)
        units = self.network.generators
        has_machine = np.bincount(part[units.bus[running & self.can_lead]], minlength=len(size)) > 0
        parent = np.empty(len(size), np.int64)
        parent[part] = self.island
        main = np.empty(parent.max() + 1, np.int64)
        ranked = np.lexsort((size, np.bincount(part, load_mw), has_machine))
        main[parent[ranked]] = ranked
        return np.flatnonzero(main[self.island] != part)

    @cached_property
    def _bridges(self) -> Bridges:
        return Bridges(self.network, self.island)

    def _common_targets(self) -> Ints:
        """Buses joined without impedance have one voltage, so the units that hold it all watch the same one of them."""
        group = islands(self.network, self.network.branches.in_service & self._is_tie)
        running = self.network.generators.in_service
        chosen = np.arange(self.network.bus_count)
        chosen[group[self._regulated]] = self._regulated
        chosen[group[self._regulated[running]]] = self._regulated[running]
        return chosen[group[self._regulated]]

    def _stamp(self, y_own: Complexes, y_mutual: Complexes, terms: Complexes, before: Bools, after: Bools) -> None:
        _switch_branches(y_own, y_mutual, self.ends, self.entries, terms, before, after)


@lru_cache(maxsize=8)
def _mask(chosen: tuple[int, ...], count: int) -> Bools:
    return np.isin(np.arange(count), chosen)


@lean_kernel
def stamp_branch(
    y_own: Complexes, y_mutual: Complexes, ends: Ints, entries: Ints, terms: Complexes, branch: int, sign: float
) -> None:
    for end in range(2):
        y_own[ends[branch, end]] += sign * terms[branch, end, end]
        y_mutual[entries[branch, end]] += sign * terms[branch, end, 1 - end]


@lean_kernel
def _switch_branches(
    y_own: Complexes, y_mutual: Complexes, ends: Ints, entries: Ints, terms: Complexes, before: Bools, after: Bools
) -> None:
    """Add the terms of the branches that close, and take away those of the branches that open."""
    for branch in range(len(after)):
        if after[branch] != before[branch]:
            stamp_branch(y_own, y_mutual, ends, entries, terms, branch, 1.0 if after[branch] else -1.0)
