"""One pass through a sequence of events, with one length of step."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from engine.arrays import Array, Floats, Ints
from engine.transient import judging
from engine.transient.channels import Channels, Recorder, Shunts
from engine.transient.criteria import CRITERIA, Criteria
from engine.transient.devices import recording, stepping
from engine.transient.devices.grid import switch
from engine.transient.devices.recording import ANGLE, MECHANICAL, POWER, SPEED, VOLTAGE, Notes
from engine.transient.events import NO_EVENTS, Events
from engine.transient.faults import combined, fault_changes
from engine.transient.stages import Groups, Stage
from engine.transient.swings import FAILED, PASSED, STABLE, UNSTABLE, Curves, Finding, Swing
from engine.transient.timeline import timeline

if TYPE_CHECKING:
    from engine.transient.simulator import Start

_PROBLEMS = {
    stepping.INACCURATE: "the error stayed too large even with a far shorter step",
    stepping.UNSOLVED: "the network's equations could not be solved",
}


class Course(NamedTuple):
    """Events at one operating point. Each list has an entry for each switching."""

    events: Events
    stages: list[Stage]
    groups: list[Groups]
    shunts: Sequence[Shunts]


class Run:
    def __init__(
        self,
        start: Start,
        course: Course,
        step_s: float,
        criteria: Criteria,
        channels: Channels | None,
        *,
        curves: bool,
        moments_s: Floats | None,
    ) -> None:
        """The devices must be at rest."""
        self.start = start
        self.simulator = simulator = start.simulator
        self.course = course
        self.step_s = step_s
        self.criteria = criteria
        self.has_curves = curves
        chosen = criteria.criteria
        self.limit = math.radians(criteria.max_spread_deg) if "synchronism" in chosen else math.inf
        self.line = line = timeline(course.events, step_s, simulator.frequency_hz, simulator.horizon_s)
        self.recorder = channels and Recorder(channels, start.stager, course.stages, course.shunts, line)
        self.watch = None
        if "voltage" in chosen:
            loaded = np.flatnonzero(start.load_mva.real > 0)
            self.watch = judging.VoltageWatch(criteria, loaded, simulator.system.place, start.vm_pu)

        kept = line.instants
        if "damping" in chosen or "frequency" in chosen:
            self.samples = line.every(judging.SAMPLE_S)
            kept = np.union1d(kept, self.samples)
        if curves:
            kept = np.union1d(kept, line.thinned(len(simulator.units)))
        self.moments = None if moments_s is None else line.rows_at(moments_s)
        if self.moments is not None:
            kept = np.union1d(kept, self.moments)
        rows = np.full(line.starts[-1], -1)
        rows[kept] = np.arange(len(kept))
        records = np.full((len(kept), VOLTAGE + 1, len(simulator.units)), np.nan)
        recording.record(start.devices.machines, records[0])
        tape = self.recorder.tape if self.recorder else recording.NO_TAPE
        self.notes = Notes(line.steps_s, line.time_s, rows, records, tape, simulator.inertia_mws, np.zeros(4))

    def swing(self) -> Swing:
        end, row = self._march()
        widest, at_s, widest_by, furthest = self.notes.tally.tolist()
        end_s = float(self.line.time_s[row])
        is_lost = widest > self.limit
        problem = f"At {end_s:.3f} s {_PROBLEMS[end]}." if end in _PROBLEMS and not is_lost else ""
        machine = self.simulator.machine_names[int(furthest if is_lost else widest_by)]
        in_step = judging.synchronism(math.degrees(widest), at_s, machine, self.criteria.max_spread_deg)
        findings = tuple(self._findings(in_step, is_lost=is_lost, is_broken=bool(problem)))
        outcome = FAILED if problem else UNSTABLE if any(each.verdict == FAILED for each in findings) else STABLE

        records = self.notes.records.take(self.notes.rows[self.line.instants], axis=0)
        base_mva = self.simulator.fleet.base_mva
        return Swing(
            outcome,
            in_step.value,
            end_s,
            self.step_s,
            int(furthest),
            np.degrees(records[:, ANGLE]),
            records[:, SPEED],
            records[:, POWER] * base_mva,
            records[:, MECHANICAL] * base_mva,
            self._curves(row) if self.has_curves else None,
            problem,
            findings,
            self.recorder.columns(row) if self.recorder else {},
            *self.start.stager.lost_mw(self.course.stages[-1]),
            None if self.moments is None else np.degrees(self.notes.records[self.notes.rows[self.moments], ANGLE]),
        )

    def _march(self) -> tuple[int, int]:
        """How the run ended, and at which row."""
        start = self.start
        simulator = self.simulator
        starts = self.line.starts
        radians_per_s = 2 * math.pi * simulator.frequency_hz
        needed = int(self.line.instants[-1])
        supply = start.stager.first.supply
        closed = start.scenario.closed
        groups = None
        for at, stage in enumerate(self.course.stages):
            if stage.supply is not supply:
                start.stager.enter(stage)
                supply = stage.supply
            if stage.schedule.closed is not closed:
                closed = stage.schedule.closed
                start.measure_branches(closed)
            if self.course.groups[at] is not groups:
                groups = self.course.groups[at]
                self._regroup(groups, may_join=at > 0)
            faults = [fault_changes(simulator.system, fault, shunt) for fault, shunt in self.course.shunts[at]]
            if not switch(simulator.grid, start.matrix, *combined([stage.changes, *faults])):
                return stepping.UNSOLVED, starts[at] - 1
            plan = stepping.Plan(starts[at], starts[at + 1], needed, self.limit, self.course.groups[at].number)
            end, row = stepping.march(
                start.devices, simulator.grid, plan, radians_per_s, self.notes, self._watched(at), simulator.stop.cell
            )
            simulator.stop.check()
            if end != stepping.REACHED:
                break
        return end, row

    def _regroup(self, groups: Groups, *, may_join: bool) -> None:
        """Islands that are joined again may have slipped by whole turns, which no longer count."""
        machines = self.start.devices.machines
        if may_join:
            inertia = self.simulator.inertia_mws
            moved = machines["angle"] - self.notes.records[0, ANGLE]
            before = machines["group"]
            centres = np.bincount(before, moved * inertia) / np.bincount(before, inertia).clip(min=1e-9)
            for label in range(1, groups.number + 1):
                members = np.flatnonzero(groups.labels == label)
                apart = centres[before[members]] - centres[np.bincount(before[members], inertia[members]).argmax()]
                machines["angle"][members] -= 2 * np.pi * np.round(apart / (2 * np.pi))
        machines["group"] = groups.labels

    def _watched(self, at: int) -> Array:
        if self.watch is None:
            return recording.NO_WATCH
        stage = self.course.stages[at]
        served = (stage.schedule.load_mva.real > 0) & ~stage.supply.dead
        is_faulted = any(shunt for _, shunt in self.course.shunts[at])
        return self.watch.enter(self.course.events.switchings[at].time_s, served, is_faulted=is_faulted)

    def _findings(self, in_step: Finding, *, is_lost: bool, is_broken: bool) -> Iterator[Finding]:
        events = self.course.events
        last_s = events.switchings[-1].time_s
        end_s = float(self.line.time_s[-1])
        # The horizon is part of what is asked about a single fault.
        is_cut_short = (
            not events.is_one_fault and events != NO_EVENTS and judging.is_cut_short(last_s, in_step.time_s, end_s)
        )
        for name in (name for name in CRITERIA if name in self.criteria.criteria):
            if is_broken:
                finding = judging.not_judged(name, "the calculation broke down")
            elif name == "synchronism":
                finding = in_step
            elif is_lost:
                finding = judging.not_judged(name, "synchronism is lost")
            else:
                finding = self._finding(name, end_s)
            if is_cut_short and finding.verdict == PASSED:
                finding = judging.not_judged(name, f"the run ends too soon after the switching at {last_s:g} s")
            yield finding

    def _finding(self, name: str, end_s: float) -> Finding:
        """Of a run that stays in step."""
        if name == "damping":
            return judging.damping(self._motions(len(self.course.stages) - 1), self.criteria.min_damping_pct)
        if blackout := self._blackout(name):
            return blackout
        if self.watch and name == "voltage":
            return self.watch.finding(self.start.stager.network.bus_names, end_s)
        nominal_hz = self.simulator.frequency_hz
        return judging.frequency(self._motions(0), nominal_hz, self.criteria.lowest_hz(nominal_hz))

    def _blackout(self, name: str) -> Finding | None:
        """In the island of the case that ends with the largest share of its load dead."""
        stages = self.course.stages
        if not stages[-1].supply.dead.any():
            return None
        load_mw = self.start.load_mva.real.clip(min=0)
        dead_mw = load_mw * stages[-1].supply.dead
        island = self.simulator.system.island
        shares = np.bincount(island, dead_mw) / np.bincount(island, load_mw).clip(min=1e-9)
        bus = (dead_mw * (island == shares.argmax())).argmax()
        since = max((at + 1 for at, stage in enumerate(stages[:-1]) if not stage.supply.dead[bus]), default=0)
        since_s = self.course.events.switchings[since].time_s
        return judging.blackout(name, self.start.stager.network.bus_names[bus], since_s, 100 * float(shares.max()))

    def _motions(self, first: int) -> list[judging.Motion]:
        """Of each island, in the stages from this one on."""
        motions = []
        stage_of = self.line.stage_of(self.samples) - 1
        for at, groups in list(enumerate(self.course.groups))[first:]:
            rows: Ints = self.samples[stage_of == at]
            records: Floats = self.notes.records[self.notes.rows[rows]]
            for members in (groups.labels == label for label in range(1, groups.number + 1)):
                motion = judging.Motion(
                    self.course.events.switchings[at].time_s,
                    self.line.time_s[rows],
                    np.degrees(records[:, ANGLE, members]),
                    records[:, SPEED, members],
                    self.simulator.inertia_mws[members],
                    list(compress(self.simulator.machine_names, members)),
                    is_last=at + 1 == len(self.course.stages),
                )
                motions.append(motion)
        return motions

    def _curves(self, last_row: int) -> Curves:
        rows = np.flatnonzero(self.notes.rows[: last_row + 1] >= 0)
        records = self.notes.records[: len(rows)]
        stage = self.course.stages[-1]
        buses = self.start.machine_buses
        runs_apart = stage.apart[buses] & ~stage.supply.dead[buses]
        return Curves(
            self.line.time_s[rows],
            np.degrees(records[:, ANGLE]),
            records[:, SPEED],
            records[:, POWER] * self.simulator.fleet.base_mva,
            records[:, VOLTAGE],
            np.where(runs_apart, -1 - stage.part[buses], self.simulator.system.island[buses]),
            self.start.stager.cut_off(stage),
        )
