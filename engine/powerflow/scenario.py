"""Turns an outage, a load pattern and a direction of stress into equations."""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from engine.arrays import Array, Bools, Complexes, Floats, Ints
from engine.errors import InputError
from engine.grid.contingencies import Contingency
from engine.grid.network import DEAD, PV, SLACK, Network
from engine.powerflow.dispatch import Fleet, fleet_of, share_out
from engine.powerflow.equations import Equations
from engine.powerflow.outage_actions import after_actions
from engine.powerflow.system import System

Margins = TypeVar("Margins", float, Floats)
_NO_FLEET = fleet_of(np.empty(0, np.int64), np.empty(0), np.empty(0))


@dataclass(frozen=True)
class Stress:
    """How the grid is loaded. The defaults are the textbook's: everything grows by one factor, with no MW limit."""

    ratings: bool = False
    """Whether units stop at their MW ratings, and the slack is a unit like the others."""
    sink: tuple[int, ...] = ()
    source: tuple[int, ...] = ()
    """The buses whose load grows, and those whose units pick it up. Empty for all."""
    pick_up: str = "output"
    """In proportion to "output" or to "reserve", or by the "slack" alone."""
    taps: bool = False
    shunts: bool = False
    """Whether these regulate, or stay locked."""

    @property
    def even(self) -> "Stress":
        """The same assumptions, with every load and every unit taking part."""
        return replace(self, sink=(), source=(), pick_up="output")


class NoSourceError(InputError):
    """The grid has a supply, but none of the units that were to pick up the added load."""


TEXTBOOK = Stress()


@dataclass(frozen=True)
class Schedule:
    """What the loads draw and the operator has set, at k = 1. The arrays follow the network's order."""

    load_mva: Complexes
    p_mw: Floats
    vm_set_pu: Floats
    running: Bools
    closed: Bools
    """Of the units and of the branches. A branch may be closed only where `System.can_close`."""
    settings: Floats
    """Of the regulators."""
    shunt_mvar: Floats | None = None
    """What is added to each bus's fixed shunt."""
    taps: Complexes | None = None
    """Each branch's ratio and phase shift before its tap changer moves, if any is not the case's."""
    held: tuple[int, ...] = ()
    """The regulators that stay at their settings, even where the others regulate."""

    @classmethod
    def of(cls, network: Network) -> "Schedule":
        """As the case's file has it."""
        units = network.generators
        return cls(
            load_mva=np.where(network.buses.kind == DEAD, 0, network.buses.load_mva),
            p_mw=units.p_mw * units.in_service,
            vm_set_pu=units.vm_set_pu,
            running=units.in_service,
            closed=network.branches.in_service,
            settings=network.regulators.setting,
        )

    def shunt_mva(self, network: Network) -> Complexes:
        regulators = network.regulators
        switched = regulators.branch < 0
        moved = (self.settings - regulators.setting)[switched]
        added = np.bincount(regulators.bus[switched], moved, network.bus_count)
        return network.buses.shunt_mva + 1j * (added if self.shunt_mvar is None else added + self.shunt_mvar)


@dataclass(frozen=True)
class Scenario:
    """What remains after a contingency. The arrays follow the network's order; the equations have their own."""

    equations: Equations
    kind: Ints
    schedule: Schedule
    load_growth_mva: Complexes
    """What each bus's load adds per unit of k, so that the total is k times today's."""
    p_growth_mw: Floats
    """What each unit adds per unit of k, apart from its part in the fleet's pick-up."""
    load_mw: float
    """The load served at k = 1."""
    sink_mw: float
    """The part of it in the sink, or all of it. Margins are shares of this."""
    stressed_mw: float
    """The part of that which grows."""
    lost_load_mw: float
    lost_generation_mw: float
    overdrawn_mw: float
    """How far the other units had to pass their ratings to replace it."""

    @property
    def closed(self) -> Bools:
        return self.schedule.closed

    @property
    def running(self) -> Bools:
        return self.schedule.running

    @property
    def settings(self) -> Floats:
        return self.schedule.settings

    @property
    def lightest(self) -> float:
        """The k at which the stressed load is nil."""
        return max(1 - self.stressed_mw / self.load_mw, 0.0) if min(self.stressed_mw, self.load_mw) > 0 else 0.0

    def margin_pct(self, margin_mw: Margins, k_max: float) -> Margins:
        """As a share of the sink's load at the nose."""
        return 100 * margin_mw / max(self.sink_mw + (k_max - 1) * self.load_mw, 1e-9 * self.load_mw)

    def opened(self, system: System, branches: tuple[int, ...]) -> "Scenario":
        closed = self.closed.copy()
        closed[branches] = False
        return self.rewired(system, closed, self.settings)

    def rewired(self, system: System, closed: Bools, settings: Floats) -> "Scenario":
        y_own, y_mutual = system.admittances(closed, settings, self.schedule.shunt_mvar, self.schedule.taps)
        equations = self.equations._replace(y_own=y_own, y_mutual=y_mutual)
        return replace(self, equations=equations, schedule=replace(self.schedule, closed=closed, settings=settings))


def build_scenario(system: System, stress: Stress, contingency: Contingency, before: Schedule) -> Scenario:
    """Takes the contingency's actions, keeps the main island, shares out lost generation and replaces a lost slack."""
    network = system.network
    before, set_units, dropped = after_actions(system, before, contingency)
    branches = network.branches
    units = network.generators
    closed = before.closed.copy()
    running = before.running.copy()
    kind = network.buses.kind.copy()
    started = units.bus[running & ~units.in_service]
    kind[started] = np.maximum(kind[started], PV)
    closed[list(contingency.branches)] = False
    running[list(contingency.generators)] = False
    cut_off = system.cut_off(closed, running, before.load_mva.real)
    load_mva = before.load_mva.copy()
    shed = np.union1d(cut_off, contingency.loads) if contingency.loads else cut_off
    lost_load = before.load_mva.real[shed]
    kind[cut_off] = DEAD
    load_mva[shed] = 0
    live = kind != DEAD
    closed &= live[branches.from_bus] & live[branches.to_bus]
    running &= live[units.bus]

    p_mw = before.p_mw * running
    lost = before.running & ~running
    unit_island = system.unit_island
    machines = running & system.gives_mw
    idle_slack = ~running & (kind[units.bus] == SLACK)
    for island in {*unit_island[lost | idle_slack].tolist(), *system.island[shed].tolist(), *dropped}:
        dropped_output_mw, dropped_load_mw = dropped.get(island, (0.0, 0.0))
        lost_mw = before.p_mw[lost & (unit_island == island)].sum() + dropped_output_mw
        shed_mw = lost_load[system.island[shed] == island].sum() + dropped_load_mw
        # Load that went with the units needs no replacing. The textbook leaves any surplus to the slack.
        offset_mw = shed_mw if stress.ratings else np.clip(shed_mw, min(dropped_output_mw, 0), max(lost_mw, 0))
        remaining = (machines & (unit_island == island)).nonzero()[0]
        _replace_slack(system, remaining, p_mw, kind)
        sharing = np.setdiff1d(remaining, set_units) if set_units else remaining
        redispatch(system, stress, sharing if len(sharing) else remaining, lost_mw - offset_mw, p_mw)

    schedule = replace(before, load_mva=load_mva, p_mw=p_mw, running=running, closed=closed)
    stressed_mva = _stressed_load(system, stress, load_mva)
    growth = _load_growth(stressed_mva, load_mva)
    p_growth, fleet, balanced = _generation_growth(system, stress, schedule, growth, machines, kind)
    ordered, plants, q_fixed = system.plants(kind, running, closed, before.vm_set_pu, limit_slack=stress.ratings)
    s_fixed, s_scaled, dependent_bus, dependent_load = _injections(system, schedule, growth, p_growth)
    admittances = system.admittances(closed, before.settings, before.shunt_mvar, before.taps)
    equations = Equations(
        system.pattern, *admittances, ordered, plants, s_fixed + 1j * q_fixed, s_scaled,
        dependent_bus, dependent_load, fleet, system.place[units.bus[fleet.unit]], balanced,
    )  # fmt: skip
    overdrawn = np.maximum(p_mw - np.maximum(units.p_max_mw, before.p_mw), 0) @ machines
    return Scenario(
        equations, ordered[system.place], schedule, growth, p_growth,
        load_mw=float(load_mva.real.sum()),
        sink_mw=float(load_mva.real[system.among(stress.sink) if stress.sink else slice(None)].sum()),
        stressed_mw=float(stressed_mva.real.sum()),
        lost_load_mw=float(lost_load.sum()) + max(sum(each.load_mw for each in dropped.values()), 0),
        lost_generation_mw=float(before.p_mw[lost].sum()) + max(sum(each.output_mw for each in dropped.values()), 0),
        overdrawn_mw=float(overdrawn),
    )  # fmt: skip


def _replace_slack(system: System, remaining: Ints, p_mw: Floats, kind: Ints) -> None:
    units = system.network.generators
    leaders = remaining[system.can_lead[remaining]]
    if not len(leaders):
        raise InputError("No generator is left that can hold the voltage and serve the load.")
    if not (kind[units.bus[leaders]] == SLACK).any():
        kind[units.bus[leaders[np.lexsort((p_mw[leaders], units.p_max_mw[leaders]))[-1]]]] = SLACK


def redispatch(system: System, stress: Stress, rows: Ints, change_mw: float, p_mw: Floats) -> None:
    """Share a change among these units in proportion to their output, within their ratings if those apply."""
    rating = system.network.generators.p_max_mw[rows] if stress.ratings else p_mw[rows]
    fleet = fleet_of(rows, p_mw[rows], rating)
    p_mw[fleet.unit] += share_out(fleet, float(change_mw))[:, 0]


def _stressed_load(system: System, stress: Stress, load_mva: Complexes) -> Complexes:
    scalable = system.network.buses.scalable(load_mva)
    if not stress.sink:
        return scalable
    return np.where(system.among(stress.sink), scalable, 0)


def _load_growth(stressed_mva: Complexes, load_mva: Complexes) -> Complexes:
    if stressed_mva is load_mva:
        return load_mva
    stressed_mw = stressed_mva.real.sum()
    return stressed_mva * (load_mva.real.sum() / stressed_mw if stressed_mw > 0 else 0)


def _generation_growth(
    system: System, stress: Stress, schedule: Schedule, growth: Complexes, machines: Bools, kind: Ints
) -> tuple[Floats, Fleet, int]:
    """Each unit's MW per unit of k; or, under ratings, a fleet and the slack that it balances in the main island."""
    if not (stress.ratings or stress.sink or stress.source) and stress.pick_up == "output":
        return schedule.p_mw, _NO_FLEET, -1
    units = system.network.generators
    base = system.network.base_mva
    p_mw = schedule.p_mw
    unit_island = system.unit_island
    at_slack = machines & (kind[units.bus] == SLACK)
    source = machines & system.among(stress.source)[units.bus] if stress.source else machines
    source = at_slack if stress.pick_up == "slack" else source
    added_mw = np.bincount(system.island, growth.real)
    p_growth = np.zeros(len(p_mw))
    main = _NO_FLEET
    balanced = -1
    for island in added_mw.nonzero()[0]:
        rows = (source & (unit_island == island)).nonzero()[0]
        if not len(rows):
            raise NoSourceError("No generator of the source is left in the island whose load grows.")
        by_reserve = stress.pick_up == "reserve"
        fleet = fleet_of(rows, p_mw[rows] / base, units.p_max_mw[rows] / base, by_reserve=by_reserve)
        if stress.ratings and island == abs(added_mw).argmax():
            main = fleet
            balanced = int(system.place[units.bus[at_slack & (unit_island == island)][0]])
        else:
            p_growth[fleet.unit] = added_mw[island] * fleet.weight / fleet.weight.sum()
    return p_growth, main, balanced


def _injections(
    system: System, schedule: Schedule, growth: Complexes, p_growth: Floats
) -> tuple[Complexes, Complexes, Ints, Complexes]:
    """The fixed and scaled injections at constant power, and the buses and parts of the load that varies with V."""
    network = system.network
    buses = system.network.buses
    n = system.network.bus_count
    dependent = system.dependent
    load = schedule.load_mva.copy()
    added = growth.copy()
    parts: Array = np.empty((len(dependent), 4), complex)
    for column, part in ((0, buses.current_load_mva), (2, buses.impedance_load_mva)) if len(dependent) else ():
        # A load pattern scales all the parts of a bus's load alike, and so does its growth.
        whole = buses.load_mva[dependent]
        today = part[dependent] * share_of(schedule.load_mva[dependent], whole)
        growing = part[dependent] * share_of(growth[dependent], whole)
        load[dependent] -= today
        added[dependent] -= growing
        parts[:, column] = today - growing
        parts[:, column + 1] = growing
    s_scaled: Array = np.bincount(network.generators.bus, p_growth, n) - added
    s_fixed = buses.fixed_mva + np.bincount(network.generators.bus, schedule.p_mw, n) - load - s_scaled
    per_unit = complex(1 / network.base_mva)
    return (
        s_fixed[system.order] * per_unit,
        s_scaled[system.order] * per_unit,
        system.place[dependent],
        parts * per_unit,
    )


def share_of(load_mva: Complexes, whole_mva: Complexes) -> Floats:
    """Each load as a multiple of the case's own. It is 1 where the case has none."""
    return np.divide(load_mva, whole_mva, np.ones_like(whole_mva), where=whole_mva != 0).real
