"""The grid between one switching and the next, apart from its faults."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from engine.arrays import Bools, Complexes, Floats, Ints
from engine.errors import InputError
from engine.grid.contingencies import INTACT
from engine.grid.network import DEAD
from engine.powerflow.outage_actions import after_actions
from engine.powerflow.scenario import Schedule
from engine.transient.events import Events, Switching
from engine.transient.faults import UNCHANGED, Changes, branch_entries, combined
from engine.transient.rest import Rest
from engine.transient.separation import CutOff, can_run_alone, main_parts, parts_of

# This shunt keeps the matrix regular at a dead bus, whatever is left there.
_DEAD_PU = 1e3


@dataclass(frozen=True)
class Supply:
    """What feeds and loads the buses. A stage that changes none of it shares the one before's."""

    dead: Bools
    """The buses that the events have left with no supply."""
    shares: Floats
    """How much of each terminal is still connected."""
    static_pu: Complexes
    """Each bus's load that is a plain impedance."""
    blacked_out: Bools
    """The buses that are dead, or have been."""


@dataclass(frozen=True)
class Stage:
    schedule: Schedule
    """Its loads are what they would draw at their starting voltages."""
    part: Ints
    """Each bus's island."""
    apart: Bools
    """The buses that are cut off from the part with the most inertia."""
    supply: Supply
    changes: Changes = UNCHANGED
    """To the matrix at rest."""


class Groups(NamedTuple):
    """The machines that must keep in step with one another have the same label, from 1. Others have 0."""

    labels: Ints | Bools
    number: int


class Stager:
    """Works out the stages of events at one operating point, and sets the devices to each."""

    def __init__(self, rest: Rest, inertia_mws: Floats) -> None:
        self.rest = rest
        self.wiring = rest.wiring
        self.system = system = rest.wiring.system
        self.network = system.network
        self.live = rest.scenario.kind != DEAD
        self._inertia_mws = inertia_mws
        none = np.zeros(self.network.bus_count, bool)
        schedule = replace(rest.scenario.schedule, load_mva=rest.load_mva, p_mw=rest.output_mva.real)
        self.first = Stage(
            schedule, system.island, none, Supply(none, np.ones(len(rest.devices.terminals)), rest.static_pu, none)
        )
        self._island = system.island[rest.machine_buses]
        self._is_one_island = len(set(self._island.tolist())) == 1
        self._last: tuple[object, list[Stage]] = (None, [])

    @cached_property
    def branch_terms(self) -> Complexes:
        return self.system.branch_admittances(self.first.schedule.settings, self.first.schedule.taps)

    def stages(self, events: Events) -> list[Stage]:
        """One for each switching. The last answer is kept, since a search tries many durations of one fault."""
        asked = (events.is_one_fault, [(each.outage, each.closed) for each in events.switchings])
        if asked != self._last[0]:
            stages = [self.first]
            for switching in events.switchings:
                stages.append(self._after(stages[-1], switching, keeps_lone=not events.is_one_fault))
            self._last = (asked, stages[1:])
        return self._last[1]

    def groups(self, events: Events, stages: list[Stage]) -> list[Groups]:
        """Of each stage. During a fault, a machine need keep in step only with those that clearing leaves it."""
        watched = self._watched(events)
        groups = [self._groups(stages[-1], watched)]
        for at in reversed(range(len(stages) - 1)):
            stage, after = stages[at : at + 2]
            is_alike = stage is after or (
                events.switchings[at].faults and not (after.schedule.closed > stage.schedule.closed).any()
            )
            groups.append(groups[-1] if is_alike else self._groups(stage, watched))
        return groups[::-1]

    def _watched(self, events: Events) -> Bools | None:
        """The machines of the case's islands in which something happens, or None for all."""
        if self._is_one_island:
            return None
        island = self._island
        buses: list[int] = []
        for _, faults, outage, closed in events.switchings:
            buses += [fault.near_bus(self.network) or 0 for fault in faults]
            buses += [*self.network.branches.from_bus[[*outage.branches, *closed]], *outage.loads]
            buses += [*self.network.generators.bus[list(outage.generators)], *(each.bus for each in outage.actions)]
        return np.isin(island, self.system.island[buses] if buses else np.bincount(island).argmax())

    def _groups(self, stage: Stage, watched: Bools | None) -> Groups:
        running = stage.schedule.running[self.wiring.fleet.units]
        if watched is None and stage.part is self.system.island:
            return Groups(running, 1)
        members = running if watched is None else running & watched
        parts, numbers = np.unique(stage.part[self.rest.machine_buses[members]], return_inverse=True)
        labels = np.zeros(len(members), np.int64)
        labels[members] = numbers + 1
        return Groups(labels, len(parts))

    def cut_off(self, stage: Stage) -> CutOff | None:
        if stage.apart is self.first.apart or not stage.apart.any():
            return None
        return CutOff(
            stage.apart,
            machines=self.rest.running & stage.apart[self.rest.machine_buses],
            generation_mw=float(self.first.schedule.p_mw[stage.apart[self.network.generators.bus]].sum()),
            load_mw=float(self.rest.load_mva.real[stage.apart].sum()),
        )

    def lost_mw(self, stage: Stage) -> tuple[float, float]:
        """The generation and the load, as they were at the start, that have been switched off or left dead."""
        if stage.supply is self.first.supply:
            return 0.0, 0.0
        generation_mw = self.first.schedule.p_mw.sum() - stage.schedule.p_mw @ stage.schedule.running
        load_mw = self.rest.load_mva.real.sum() - stage.schedule.load_mva.real @ ~stage.supply.dead
        return round(float(generation_mw), 6), round(float(load_mw), 6)

    def enter(self, stage: Stage) -> None:
        """Switch the devices, which have come from the stage before."""
        units = self.wiring.fleet.units
        machines = self.rest.devices.machines
        machines["running"] = stage.schedule.running[units]
        output_mw = (stage.schedule.p_mw - self.first.schedule.p_mw)[units]
        step_pu = self.rest.at_rest.machines["torque0"] + output_mw / self.wiring.fleet.base_mva - machines["torque0"]
        machines["torque0"] += step_pu
        machines["pm"] += step_pu
        machines["vm0"] = (
            self.rest.at_rest.machines["vm0"] + (stage.schedule.vm_set_pu - self.first.schedule.vm_set_pu)[units]
        )

        terminals = self.rest.devices.terminals
        stopped = stage.supply.shares == 0
        terminals["size"] = self.rest.at_rest.terminals["size"] * np.where(stopped, 1, stage.supply.shares)
        for name in ("running", "admittance", "current", "injected", "before", "trend"):
            terminals[name][stopped] = 0

    def _after(self, stage: Stage, switching: Switching, *, keeps_lone: bool) -> Stage:
        outage = switching.outage
        if outage is INTACT and not switching.closed:
            return stage
        schedule = self._switched(stage.schedule, switching)
        part = parts_of(self.system, schedule.closed)
        changes = [self._branch_changes(schedule.closed)]
        if outage.only_branches and part is self.system.island and stage.supply is self.first.supply:
            return Stage(schedule, part, self.first.apart, stage.supply, combined(changes))

        apart, dead = self._separated(schedule, part, keeps_lone=keeps_lone)
        schedule = replace(schedule, running=schedule.running & ~dead[self.network.generators.bus])
        if not schedule.running[self.wiring.fleet.units].any():
            raise InputError(f"At {switching.time_s:g} s, no machine is left running.")
        supply = self._supply(schedule, dead, stage.supply)
        return Stage(schedule, part, apart, supply, combined([*changes, self._bus_changes(schedule, supply)]))

    def _switched(self, before: Schedule, switching: Switching) -> Schedule:
        outage = switching.outage
        schedule = after_actions(self.system, before, outage)[0]
        if outage.actions:
            self._check_actions(before, schedule)
        closed = schedule.closed.copy()
        closed[list(switching.closed)] = True
        closed[list(outage.branches)] = False
        if outage.only_branches:
            return replace(schedule, closed=closed)
        running = schedule.running.copy()
        running[list(outage.generators)] = False
        load_mva = schedule.load_mva.copy()
        load_mva[list(outage.loads)] = 0
        return replace(schedule, closed=closed, running=running, load_mva=load_mva)

    def _check_actions(self, before: Schedule, after: Schedule) -> None:
        is_machine = np.isin(np.arange(len(after.running)), self.wiring.fleet.units)
        other = after.running & ~is_machine
        refused = {
            "cannot be started during a simulation": after.running & ~before.running,
            "is no machine, so its output can only be cut": other
            & (abs(after.p_mw - before.p_mw / 2) > abs(before.p_mw) / 2 + 1e-9),
            "is no machine, so its setpoint cannot be changed": other & (after.vm_set_pu != before.vm_set_pu),
        }
        for reason, units in refused.items():
            if units.any():
                raise InputError(f"{self.network.generator_names[units.argmax()]} {reason}.")

    def _branch_changes(self, closed: Bools) -> Changes:
        branches = self.network.branches
        changes = []
        for row in np.flatnonzero(closed != self.first.schedule.closed).tolist():
            if closed[row] and not (self.live[branches.from_bus[row]] and self.live[branches.to_bus[row]]):
                raise InputError(f"{self.network.branch_names[row]} cannot be closed: it reaches a bus that is dead.")
            terms = self.branch_terms[row].ravel()
            changes.append((branch_entries(self.system, row), terms if closed[row] else -terms))
        return combined(changes)

    def _separated(self, schedule: Schedule, part: Ints, *, keeps_lone: bool) -> tuple[Bools, Bools]:
        """The buses that are cut off, and those that are dead."""
        fleet = self.wiring.fleet
        running = schedule.running[fleet.units]

        def in_parts(values: Floats | Bools, buses: Ints = self.rest.machine_buses) -> Floats:
            return np.bincount(part[buses], values, part.max() + 1).astype(float)

        opened = self.first.schedule.closed & ~schedule.closed
        is_main = main_parts(
            self.system, part, in_parts(self._inertia_mws * running), self.network.branches.from_bus[opened]
        )
        machines = in_parts(running)
        can_be_alone = is_main.copy()
        if keeps_lone:
            others_mw = schedule.p_mw * schedule.running
            others_mw[fleet.units] = 0
            load_mw = np.bincount(part, schedule.load_mva.real) - in_parts(others_mw, self.network.generators.bus)
            can_be_alone |= can_run_alone(load_mw, in_parts(fleet.base_mva * running))
        is_alive = (machines > 1) | ((machines == 1) & can_be_alone)
        live = self.live
        had_machines = np.isin(self.system.island, self.system.island[self.rest.machine_buses[self.rest.running]])
        return ~is_main[part] & live, ~is_alive[part] & live & (had_machines | ~is_main[part])

    def _supply(self, schedule: Schedule, dead: Bools, before: Supply) -> Supply:
        """All parts of a load change alike with its MW. The rest, and a load that has been dead, is an impedance."""
        blacked_out = before.blacked_out | dead
        buses = self.wiring.terminal_buses
        rows = self.rest.at_rest.terminals["generator"]
        is_load = self.rest.at_rest.terminals["is_load"] != 0
        of_load = _share(schedule.load_mva.real, self.rest.load_mva.real) * ~blacked_out
        of_load[schedule.load_mva == 0] = 0
        of_load[buses[is_load & (before.shares == 0)]] = 0
        of_unit = _share(schedule.p_mw, self.first.schedule.p_mw) * schedule.running
        shares = np.where(is_load, of_load[buses], np.where(rows >= 0, of_unit[rows], ~blacked_out[buses]))
        rest_mva = schedule.load_mva * ~dead - of_load * self.rest.load_mva
        static_pu = of_load * self.first.supply.static_pu + np.conj(rest_mva) / (
            self.network.base_mva * self.rest.vm_pu**2
        )
        return Supply(dead, shares, static_pu, blacked_out)

    def _bus_changes(self, schedule: Schedule, supply: Supply) -> Changes:
        network = self.network
        first = self.first
        own = supply.static_pu - first.supply.static_pu + _DEAD_PU * supply.dead
        own += (schedule.shunt_mva(network) - first.schedule.shunt_mva(network)) / network.base_mva
        stopped = ~schedule.running[self.wiring.fleet.units]
        np.subtract.at(
            own,
            self.rest.machine_buses,
            self.rest.at_rest.machines["admittance"] * self.rest.at_rest.machines["size"] * stopped,
        )
        terminals = self.rest.at_rest.terminals
        np.add.at(own, self.wiring.terminal_buses, terminals["admittance"] * terminals["size"] * (supply.shares - 1))
        changed = np.flatnonzero(own)
        return self.system.place[changed], own[changed]


def _share(now: Floats, before: Floats) -> Floats:
    """It is 1 where there was nothing before."""
    return np.divide(now, before, np.ones(len(now)), where=before != 0).clip(min=0)
