"""The workflow of a fault sweep: what the meter reads for every fault on a feeder."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import Annotated

import numpy as np
import pyarrow as pa
from msgspec import Meta

from engine.arrays import Array, Floats, Ints
from engine.errors import InputError, SettingError, name_some
from engine.feeder.faults import RESISTANCES_OHM, TYPE_PHASES, TYPES, Faults, bus_grid, line_grid, possible_types
from engine.feeder.locator.signatures import MAX_SOURCE_A
from engine.feeder.locator.simulation import source_of
from engine.feeder.model import PHASES, Feeder
from engine.feeder.operating import OperatingPoint, operating_point, random_scale
from engine.feeder.settings import FeederSettings
from engine.feeder.sweep import Sensors, Sweep, cautions, sweep
from engine.feeder.zones import Tree, walk
from engine.workflow.settings import Names, Seed
from engine.workflow.steps import Chunking, Step, Workflow
from engine.workflow.tables import Tables, table_of

MAX_FAULTS = 2_000_000
MAX_RESISTANCES = 200
MAX_FAULT_OHM = 1e6
# The CPU time of one fault for each node of the feeder, and of a chunk.
_SECONDS_PER_NODE = 2e-8
_CHUNK_SECONDS = 2.0
_SIZES = (*(f"i{phase}_a" for phase in PHASES), *(f"v{phase}_v" for phase in PHASES), "fault_a", "faulted_phase_a")

FaultOhm = Annotated[float, Meta(ge=0, le=MAX_FAULT_OHM)]


@dataclass(frozen=True, kw_only=True)
class FaultSweepSettings(FeederSettings):
    buses: Names = ()
    types: Names = ()
    resistances_ohm: Annotated[tuple[FaultOhm, ...], Meta(min_length=1, max_length=MAX_RESISTANCES)] = RESISTANCES_OHM
    points_per_line: Annotated[int, Meta(ge=0, le=20)] = 0
    load_pct: Annotated[float, Meta(ge=0, le=500)] = 100.0
    states: Annotated[int, Meta(ge=1, le=200)] = 1
    seed: Seed = 0

    def __post_init__(self) -> None:
        if unknown := [name[:20] for name in self.types if name not in TYPES]:
            raise SettingError("types", f"Unknown: {name_some(unknown)}. Choose from {', '.join(TYPES)}.")


@dataclass(frozen=True)
class SweepPlan:
    """The faults of one load state: first those at buses, then those along lines."""

    tree: Tree
    buses: Ints
    lines: Ints
    settings: FaultSweepSettings

    @classmethod
    def of(cls, feeder: Feeder, settings: FaultSweepSettings) -> "SweepPlan":
        """Raises InputError where the settings do not suit the feeder."""
        feeder = settings.configured(feeder)
        tree = Tree.below(feeder, feeder.line_index(settings.meter))
        buses = np.array(list(dict.fromkeys(map(feeder.bus_index, settings.buses))) or tree.buses[1:], int)
        if len(dead := np.setdiff1d(buses, walk(feeder)[0])):
            raise InputError(
                f"Cut off from the source, so no fault current flows: {name_some(feeder.buses.name[dead])}."
            )
        lines = tree.lines[~feeder.lines.is_switch[tree.lines] & np.isin(tree.far_bus[tree.lines], buses)]
        plan = cls(tree, buses, lines, settings)
        if not plan.count:
            raise InputError("None of these buses has the phases that these fault types need.")
        if (total := plan.count * settings.states) > MAX_FAULTS:
            raise InputError(
                f"That is {total:,} faults, and the limit is {MAX_FAULTS:,}. Choose fewer buses, types or resistances."
            )
        return plan

    @property
    def types(self) -> list[int]:
        return [TYPES.index(name) for name in dict.fromkeys(self.settings.types or TYPES)]

    @property
    def count(self) -> int:
        feeder = self.tree.feeder
        at_buses, on_lines = (
            int(possible_types(phases)[:, self.types].sum())
            for phases in (feeder.buses.node[self.buses] >= 0, feeder.lines.phases[self.lines])
        )
        return (at_buses + on_lines * self.settings.points_per_line) * len(self.settings.resistances_ohm)

    @property
    def seconds(self) -> float:
        return self.count * len(self.tree.feeder.node_bus) * _SECONDS_PER_NODE

    @property
    def chunking(self) -> Chunking:
        return Chunking(self.count, ceil(self.count / ceil(self.seconds / _CHUNK_SECONDS)))

    def bus_of(self, faults: Faults) -> Ints:
        """A fault on a line counts for the bus at its far end."""
        return np.where(faults.line >= 0, self.tree.far_bus[faults.line], faults.bus)

    def faults(self) -> Faults:
        feeder = self.tree.feeder
        ohms = self.settings.resistances_ohm
        points = self.settings.points_per_line
        along = np.arange(1, points + 1) / (points + 1)
        parts = bus_grid(feeder, self.buses, self.types, ohms), line_grid(feeder, self.lines, along, self.types, ohms)
        return Faults(*(np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])))


@dataclass(frozen=True)
class Solved:
    sizes: Floats
    """By fault, the magnitudes that the table `faults` lists. NaN where there is no solution."""
    load_a: float


@dataclass(frozen=True)
class FaultCurrent:
    amperes: float
    type: str
    rf_ohm: float
    bus: str


@dataclass(frozen=True, kw_only=True)
class FaultSweepSummary:
    faults: int
    unsolved: int
    load_a: float
    """In the meter's most loaded phase, before the fault."""
    largest: FaultCurrent
    least: FaultCurrent
    of_faulted_phases: bool = True
    """Whether those two leave out the healthy phases. A stored study may lack this fact, and then does not."""
    notes: list[str]


@dataclass(frozen=True)
class FaultSweepResult:
    summary: FaultSweepSummary
    tables: Tables


class FaultSweep(Workflow[FaultSweepResult]):
    steps = (
        Step("plan", "Listing the faults"),
        Step("solve", "Solving the faults", 10, chunked=True),
        Step("finish", "Writing the tables"),
    )

    def __init__(self, feeder: Feeder, settings: FaultSweepSettings) -> None:
        self.feeder = feeder
        self.settings = settings

    @cached_property
    def planned(self) -> SweepPlan:
        return SweepPlan.of(self.feeder, self.settings)

    def plan(self) -> list[str]:
        """Gives the summary's notes."""
        plan = self.planned
        feeder = plan.tree.feeder
        left_out = plan.buses[~possible_types(feeder.buses.node[plan.buses] >= 0)[:, plan.types].any(axis=1)]
        point = operating_point(feeder)
        notes = cautions(point, plan.tree.meter)
        if _infinite_source(point, plan.tree.meter):
            notes.append(
                "The source has next to no impedance, so these currents are too large, most of all near the meter. "
                "Enter the real source impedance, and run the study again."
            )
        if len(left_out) and self.settings.buses:
            notes.append(f"Left out, for lack of the phases: {name_some(feeder.buses.name[left_out])}.")
        self.schedule(self.solve, plan.chunking.count * self.settings.states)
        return notes

    def solve(self, chunk: int) -> Solved:
        plan = self.planned
        feeder = plan.tree.feeder
        state, part = divmod(chunk, plan.chunking.count)
        scale = np.where(feeder.loads.generates, 1, self.settings.load_pct / 100)
        if state:
            scale = scale * random_scale(feeder, np.random.default_rng([self.settings.seed, state]))
        rows = plan.chunking.items_in(part)
        faults = plan.faults()[rows.start : rows.stop]
        result = sweep(operating_point(feeder, scale), faults, Sensors(plan.tree.meter), stop=self.stop)
        in_fault_a = abs(result.fault_a).max(axis=1)
        faulted_phase_a = _faulted_phase_a(plan, faults, result)
        sizes = abs(np.c_[result.fault.meter_a, result.fault.meter_v, in_fault_a, faulted_phase_a])
        return Solved(np.where(result.converged[:, None], sizes, np.nan), float(abs(result.pre.meter_a[0]).max()))

    def finish(self) -> FaultSweepResult:
        plan = self.planned
        solved = list(self.results(self.solve))
        faults = plan.faults()[np.tile(np.arange(plan.count), self.settings.states)]
        sizes = np.vstack([part.sizes for part in solved])
        meter_a = sizes[:, -1]
        bus = plan.bus_of(faults)
        tables = {"faults": self._fault_table(faults, sizes), "buses": self._bus_table(bus, meter_a)}

        def current(row: np.intp) -> FaultCurrent:
            name = str(self.feeder.buses.name[bus[row]])
            return FaultCurrent(float(meter_a[row]), TYPES[faults.type[row]], float(faults.rf_ohm[row]), name)

        summary = FaultSweepSummary(
            faults=len(faults),
            unsolved=int(np.isnan(meter_a).sum()),
            load_a=solved[0].load_a,
            largest=current(np.nanargmax(meter_a)),
            least=current(np.nanargmin(meter_a)),
            notes=self.result(self.plan),
        )
        return FaultSweepResult(summary, Tables(tables))

    def _fault_table(self, faults: Faults, sizes: Floats) -> pa.Table:
        columns = {"bus": _named(self.feeder.buses.name, faults.bus)}
        if self.settings.points_per_line:
            columns["line"] = _named(self.feeder.lines.name, faults.line)
            columns["along_pct"] = np.where(faults.line >= 0, 100 * faults.along, np.nan)
        if self.settings.states > 1:
            columns["load_state"] = np.arange(1, self.settings.states + 1).repeat(self.planned.count)
        columns |= {"type": _named(np.array(TYPES), faults.type), "rf_ohm": faults.rf_ohm}
        return table_of(columns | dict(zip(_SIZES, sizes.T, strict=True)))

    def _bus_table(self, bus: Ints, meter_a: Floats) -> pa.Table:
        plan = self.planned
        names = self.feeder.buses.name
        largest, least = np.full((2, len(names)), np.nan)
        np.fmax.at(largest, bus, meter_a)
        np.fmin.at(least, bus, meter_a)
        if not len(swept := plan.buses[np.isfinite(largest[plan.buses])]):
            raise InputError("No fault could be solved. A current-limited inverter may be too large for this feeder.")
        distance = np.where(np.isin(swept, plan.tree.order), plan.tree.distance_km[swept], np.nan)
        columns = {"bus": names[swept], "distance_km": distance, "largest_a": largest[swept], "least_a": least[swept]}
        return table_of(columns)


def _infinite_source(point: OperatingPoint, meter: int) -> bool:
    """As a locator judges it, by a three-phase fault at the meter."""
    if not point.feeder.lines.phases[meter].all():
        return False
    volts, ohm = source_of(point, meter)
    return bool(abs(volts).mean() > MAX_SOURCE_A * ohm)


def _faulted_phase_a(plan: SweepPlan, faults: Faults, result: Sweep) -> Floats:
    """The meter's largest current among the faulted phases. A healthy phase's load may be larger."""
    feeder = plan.tree.feeder
    meter_kv = feeder.buses.base_kv[feeder.lines.from_bus[plan.tree.meter]]
    same_level = np.isclose(feeder.buses.base_kv[plan.bus_of(faults)], meter_kv, rtol=0.2)
    # A transformer may feed a phase from others, so beyond one the faulted phases are those whose currents change most.
    change_a = abs(result.fault.meter_a - result.pre.meter_a)
    changed = change_a >= 0.75 * change_a.max(axis=1, keepdims=True)
    faulted = np.where(same_level[:, None], TYPE_PHASES[faults.type], changed)
    return (abs(result.fault.meter_a) * faulted).max(axis=1)


def _named(names: Array, indices: Ints) -> pa.Array:
    """Empty where the index is -1. Arrow keeps each text at its own length, where numpy would pad them all."""
    return pa.array([*names.tolist(), ""]).take(indices % (len(names) + 1))
