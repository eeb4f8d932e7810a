"""The workflow that finds and ranks critical clearing times."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from math import isnan, nan
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.errors import InputError, SettingError, name_some
from engine.grid.describing import about_buses
from engine.grid.network import Network
from engine.transient.clearing import critical_clearing_time, typical_runs
from engine.transient.disturbances import (
    MIN_AFTER_S,
    Disturbance,
    EventSettings,
    lasting,
    require_rest,
    unmet,
    verdict_in_words,
)
from engine.transient.dynamics import Dynamics, DynamicsUsed
from engine.transient.events import Events
from engine.transient.faults import Fault
from engine.transient.locations import bus_faults, line_faults
from engine.transient.sensitivity import CHOSEN, Alternative, alternatives
from engine.transient.separation import CutOff
from engine.transient.simulator import Start
from engine.transient.swings import FAILED, NOT_JUDGED, STABLE
from engine.workflow.settings import Names
from engine.workflow.steps import Chunking, Step, Workflow
from engine.workflow.tables import Tables, table_of_rows

BUSES = "clearing_times"
LINES = "line_clearing_times"
EVENTS = "event_clearing_times"
ENDS = {STABLE: "always stable", FAILED: "calculation failed"}
_LONGEST_S = 1.0
_CHUNK_SECONDS = 1.0
# A loss after this share of the simulated time hints that a longer run would find more.
_LATE = 0.8
# This many of the worst faults are searched again with other substitutes. Times differ if they part by this share.
_RETRIED = 3
_DIFFERS = 0.1


@dataclass(frozen=True, kw_only=True)
class ClearingTimesSettings(EventSettings):
    buses: Names = ()
    lines: Names = ()
    positions_pct: tuple[str | float, ...] = ()
    line_clearing: Literal["trip", "reclose"] = "trip"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.reclose_s and not (self.lines and self.line_clearing == "trip"):
            raise SettingError("reclose_s", "Only faulted lines that are tripped can be reclosed. Name some lines.")
        if self.room_s <= 0:
            raise SettingError("reclose_s", "The line must be reclosed well before the simulation ends.")

    @property
    def longest_s(self) -> float:
        return min(_LONGEST_S, self.room_s)

    def longest_of(self, fault: Disturbance) -> float:
        """Raises InputError for a sequence that has no clearing time."""
        if isinstance(fault, Fault):
            return self.longest_s
        room_s = round(self.horizon_s - fault.lasting(0).switchings[-1].time_s - MIN_AFTER_S, 3)
        if room_s <= 0:
            raise InputError("Its events end too near the end of the simulated time. Lengthen that.")
        return min(self.longest_s, room_s)

    def faults(self, network: Network) -> dict[str, Disturbance]:
        positions = [str(position) for position in self.positions_pct or (0, 100)]
        along = line_faults(network, self.lines, positions, replace(self.fault(), trip=self.line_clearing == "trip"))
        at_buses = bus_faults(network, self.buses, self.fault()) if self.buses or not self.has_events else {}
        faults: dict[str, Disturbance] = {**at_buses, **along}
        for name, events in self.named_events(network).items():
            if faults.setdefault(name, events) is not events:
                raise InputError(f"“{name}” is the name of another fault of this study.")
            try:
                self.longest_of(events)
            except InputError as error:
                raise InputError(f"Sequence “{name}”: {error}") from None
        return faults


class Row(NamedTuple):
    """Of one fault. A table has those columns that suit its faults."""

    name: str
    runs: int
    cuts_off_machines: bool
    bus: str
    line: str
    position_pct: float
    cct_s: float
    end: str
    first_lost: str
    lost_at_s: float
    fault_at: str
    note: str
    cut_off: str
    lost_generation_mw: float
    lost_load_mw: float
    event: str = ""
    criterion: str = ""
    place: str = ""


_FOUND = ("cct_s", "end", "first_lost", "lost_at_s", "fault_at", "note")
_CUT_OFF = ("cut_off", "lost_generation_mw", "lost_load_mw")
_UNMET = ("criterion", "place")
_COLUMNS = {
    BUSES: ("bus", *_FOUND, *_UNMET),
    LINES: ("line", "position_pct", *_FOUND, *_CUT_OFF, *_UNMET),
    EVENTS: ("event", *_FOUND, *_CUT_OFF, *_UNMET),
}


@dataclass(frozen=True)
class Plan:
    dynamics: DynamicsUsed
    step_s: float


@dataclass(frozen=True)
class CuttingLines:
    """Those whose trip cuts machines off."""

    lines: int
    named: str


@dataclass(frozen=True)
class ClearingSummary(Plan):
    faults: int
    runs: int
    longest_s: float
    worst: str
    shortest_s: float | None
    first_lost: str
    median_s: float | None
    always_stable: int
    lost_late: int
    failed: int
    cut_off: CuttingLines
    end: str
    place: str
    """Both are of the worst fault."""
    not_judged: int
    """How many times end where a criterion could no longer be judged."""
    criteria_in_words: str
    alternatives: list[Alternative]


@dataclass(frozen=True)
class ClearingResult:
    tables: Tables
    summary: ClearingSummary


class ClearingTimes(Workflow[ClearingResult]):
    steps = (
        Step("plan", "Starting the machines from the power flow"),
        Step("search", "Simulating faults", 98, chunked=True),
        Step("try_substitutes", "Trying other substitutes", 10, chunked=True),
        Step("finish", "Ranking the faults"),
    )

    def __init__(self, network: Network, dynamics: Dynamics, settings: ClearingTimesSettings) -> None:
        self.network = network
        self.dynamics = dynamics
        self.settings = settings

    @cached_property
    def faults(self) -> dict[str, Disturbance]:
        return self.settings.faults(self.network)

    @property
    def seconds_per_fault(self) -> float:
        return typical_runs(self.settings) * self.settings.seconds_per_run(self.network, self.dynamics)

    @property
    def _chunking(self) -> Chunking:
        return Chunking(len(self.faults), max(int(_CHUNK_SECONDS / self.seconds_per_fault), 1))

    def start(self, settings: ClearingTimesSettings | None = None) -> Start:
        return (settings or self.settings).start(self.network, self.dynamics, self.stop)

    @cached_property
    def _alternatives(self) -> list[tuple[str, ClearingTimesSettings]]:
        return list(alternatives(self.settings, self.network, self.dynamics).items())

    def plan(self) -> Plan:
        self.settings.checked_fleet(self.network, self.dynamics)
        start = self.start()
        simulator = start.simulator
        self.schedule(self.search, self._chunking.count)
        self.schedule(self.try_substitutes, len(self._alternatives) * min(len(self.faults), _RETRIED))
        require_rest(start)
        used = DynamicsUsed.at(self.dynamics, start, single_phase=self.settings.has_one_phase)
        self.log(f"{len(simulator.units):,} machines are at rest. Faults to study: {len(self.faults):,}.")
        for each in used.substitutes:
            self.log(f"{each.model} is replaced. {each.statement}.")
        return Plan(used, simulator.step_s)

    def search(self, chunk: int) -> list[Row]:
        start = self.start()
        faults = list(self.faults.items())
        return [_search(start, *faults[item], self.settings) for item in self._chunking.items_in(chunk)]

    def _ranked(self) -> list[Row]:
        """The shortest first, after those for which no time was found."""
        rows = [row for chunk in self.results(self.search) for row in chunk]
        return sorted(rows, key=lambda row: -1 if isnan(row.cct_s) else row.cct_s)

    def _retried(self) -> list[Row]:
        return sorted(self._ranked(), key=lambda row: isnan(row.cct_s))[:_RETRIED]

    def try_substitutes(self, chunk: int) -> Row:
        retried = self._retried()
        choice, place = divmod(chunk, len(retried))
        name = retried[place].name
        return _search(self.start(self._alternatives[choice][1]), name, self.faults[name], self.settings)

    def _compared(self) -> list[Alternative]:
        if not (again := list(self.results(self.try_substitutes))):
            return []
        own = self._retried()
        found = [Alternative(CHOSEN, self.settings.substitutes, _times_in_words(own))]
        for choice, (label, settings) in enumerate(self._alternatives):
            rows = again[choice * len(own) :][: len(own)]
            times = [[row.cct_s for row in each] for each in (rows, own)]
            differs = not np.allclose(times[0], times[1], rtol=_DIFFERS, atol=0, equal_nan=True)
            found.append(Alternative(label, settings.substitutes, _times_in_words(rows), differs))
        return found

    def finish(self) -> ClearingResult:
        rows = self._ranked()
        failed = [row.name for row in rows if isnan(row.cct_s)]
        times = [row.cct_s for row in rows[len(failed) :]]
        worst = rows[len(failed) if times else 0]
        cutting = {row.line or row.event: row.cut_off for row in rows if row.cuts_off_machines}
        cuts = name_some(f"{line} ({machines})" for line, machines in cutting.items())
        if times:
            self.log(f"The shortest clearing time is {times[0] * 1000:.1f} ms ({worst.name}).")
        if cutting:
            self.log(f"Machines are cut off by the trip of {cuts}. That is not a loss of synchronism.")
        if failed:
            self.log(f"The calculation failed for {name_some(failed)}. The table says why.")
        summary = ClearingSummary(
            **vars(self.result(self.plan)),
            faults=len(rows),
            runs=sum(row.runs for row in rows),
            longest_s=self.settings.longest_s,
            worst=worst.name,
            shortest_s=times[0] if times else None,
            first_lost=worst.first_lost,
            median_s=float(np.median(times)) if times else None,
            always_stable=sum(row.end == ENDS[STABLE] for row in rows),
            lost_late=sum(row.lost_at_s > _LATE * self.settings.horizon_s for row in rows),
            failed=len(failed),
            cut_off=CuttingLines(len(cutting), cuts),
            end=worst.end,
            place=worst.place,
            not_judged=sum(row.end.endswith(NOT_JUDGED) for row in rows),
            criteria_in_words=self.settings.criteria_in_words,
            alternatives=self._compared(),
        )
        return ClearingResult(Tables(_tables(rows)), summary)


def _times_in_words(rows: list[Row]) -> str:
    def time(row: Row) -> str:
        over = "over " if row.end == ENDS[STABLE] else ""
        return "no time found" if isnan(row.cct_s) else f"{over}{1000 * row.cct_s:.0f} ms"

    return "; ".join(f"{time(row)} for {row.name}" for row in rows)


def _tables(rows: list[Row]) -> dict[str, pa.Table]:
    """That of the buses is there even if it is empty."""
    whole = table_of_rows(rows)
    parts = {name: whole.filter(pc.field(columns[0]) != "").select(columns) for name, columns in _COLUMNS.items()}
    return {name: table for name, table in parts.items() if len(table) or name == BUSES}


def _search(start: Start, name: str, disturbance: Disturbance, settings: ClearingTimesSettings) -> Row:
    found = critical_clearing_time(start, disturbance, settings.longest_of(disturbance), settings)
    network = start.simulator.system.network
    is_plain = isinstance(disturbance, Fault) and disturbance.also is None
    fault = disturbance if isinstance(disturbance, Fault) else _first_fault(disturbance)
    branch = fault.branch
    table = network.branches
    buses = [fault.bus] if branch is None else [table.from_bus[branch], table.to_bus[branch]]
    finding = unmet(found.limit) if found.limit else None
    lost = found.limit if finding and finding.criterion == "synchronism" else None
    note = f"Stable up to {found.stable_s:g} s. {found.limit.problem}" if found.limit and not finding else ""
    if finding and found.stable_s == 0:
        note = "Unstable at any duration."
    if finding and not lost:
        note = f"{note} {finding.text}".strip()
    cut_off = start.cut_off(lasting(disturbance, found.stable_s))
    lost_mw = (cut_off.generation_mw, cut_off.load_mw) if cut_off else (0.0, 0.0)
    if not is_plain:  # It may trip units and loads too.
        events = Events.of(disturbance) if isinstance(disturbance, Fault) else disturbance
        lost_mw = start.stager.lost_mw(start.stager.stages(events)[-1])
    if lost and cut_off and cut_off.machines[lost.furthest]:
        note = f"{note} Synchronism is lost within the part that is cut off.".strip()
    return Row(
        name=name,
        runs=found.runs,
        cuts_off_machines=bool(cut_off and cut_off.machines.any()),
        bus=str(network.buses.id[fault.bus]) if is_plain and branch is None else "",
        line=network.branch_names[branch] if is_plain and branch is not None else "",
        position_pct=round(100 * fault.position, 6),
        cct_s=nan if found.cct_s is None else found.cct_s,
        end=verdict_in_words(finding) if finding else ENDS[found.outcome],
        first_lost=start.simulator.machine_names[lost.furthest] if lost else "",
        lost_at_s=round(lost.end_s, 3) if lost else nan,
        fault_at=about_buses(network, [bus for bus in buses if bus is not None]),
        note=note,
        cut_off=_name_part(start, cut_off) if cut_off else "",
        lost_generation_mw=round(lost_mw[0], 3),
        lost_load_mw=round(lost_mw[1], 3),
        event="" if is_plain else name,
        criterion=finding.criterion if finding else "",
        place=finding.place if finding else "",
    )


def _first_fault(events: Events) -> Fault:
    return events.switchings[events.first_fault()[0]].faults[0]


def _name_part(start: Start, cut_off: CutOff) -> str:
    """It is known by its machines, or by its buses if it has none."""
    machines = list(compress(start.simulator.machine_names, cut_off.machines))
    return name_some(machines or compress(start.simulator.system.network.bus_names, cut_off.buses))
