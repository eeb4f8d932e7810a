"""Load margins: the distance from today's load to the nose of the P-V curve."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from math import inf, isnan, nan
from typing import Any

import numpy as np

from engine.errors import InputError
from engine.grid.contingencies import INTACT, Contingency
from engine.grid.network import SLACK
from engine.powerflow.noses import lowest_voltage
from engine.powerflow.openings import Opened
from engine.powerflow.scenario import NoSourceError, Scenario, Schedule
from engine.powerflow.solver import ENDS, NO_SOLUTION, Curve, Solver
from engine.powerflow.steps import LIMIT_INDUCED, SADDLE_NODE
from engine.voltage.limits import (
    capacity_mw,
    first_low_voltage,
    first_overload,
    name_at,
    watched_after_outages,
    watching_limits,
)

NO_GENERATION = "no-generation"
NO_SOURCE = "no-source"
NO_LOAD = "no-load"


@dataclass(frozen=True)
class Margin:
    """One contingency's row. Figures that were not found are NaN, and `end` and `note` say why."""

    contingency: str
    p_max_mw: float = nan
    margin_pct: float = nan
    end: str = NO_SOLUTION
    margin_mw: float = nan
    load_mw: float = nan
    p_capacity_mw: float = nan
    """The load at which the units that supply it run out of reserve, if that comes before the nose."""
    p_low_voltage_mw: float = nan
    low_voltage_bus: str = ""
    p_overload_mw: float = nan
    overloaded_branch: str = ""
    """The first violations on the way to the nose. One that is there already has the load of the curve's start."""
    weakest_bus: str = ""
    """Where the voltage falls fastest at the nose."""
    lowest_vm_pu: float = nan
    """At the nose."""
    lost_load_mw: float = nan
    lost_generation_mw: float = nan
    note: str = ""
    every_load_lightened: bool = False
    """No load along the study's direction has a solution, so the nose is that of every load falling together."""

    @property
    def collapses_today(self) -> bool:
        return collapses_today(self.end, self.margin_pct)


def collapses_today(end: str, margin_pct: float) -> bool:
    """Whether today's load has no solution, be it with a negative margin or with none."""
    return margin_pct < 0 or end in (NO_SOLUTION, NO_GENERATION)


def rank(end: str, margin_pct: float) -> float:
    """A key that sorts the worst first: no solution, negative margins, other curves with no nose, then the rest."""
    if not isnan(margin_pct):
        return margin_pct
    return -inf if collapses_today(end, margin_pct) else 0.0


def trace_outage(
    solver: Solver, contingency: Contingency, schedule: Schedule | None = None
) -> tuple[Margin, Curve | None]:
    """The margin after a contingency, and its curve if that has a nose in the solver's direction of stress.

    A failure is reported, not raised.
    """
    margin, curve = follow_outage(solver, contingency, schedule)
    return margin, curve if curve and curve.has_nose and not margin.every_load_lightened else None


def follow_outage(
    solver: Solver, contingency: Contingency, schedule: Schedule | None = None
) -> tuple[Margin, Curve | None]:
    """The margin after a contingency, and the curve that gave it, whatever its direction and however it ends."""
    margin, curve = _follow(solver, contingency, schedule)
    if margin.end not in (NO_SOLUTION, NO_SOURCE) or solver.stress == solver.stress.even:
        return margin, curve
    # The collapse may lie far from the sink, where lightening that alone changes nothing.
    lighter, lighter_curve = _follow(solver.with_stress(solver.stress.even), contingency, schedule)
    if not lighter.collapses_today:
        return margin, curve
    if isnan(lighter.margin_pct):
        return lighter, lighter_curve
    note = f"{lighter.note} The study's direction finds none either, so this margin lightens every load together."
    return replace(lighter, note=note, every_load_lightened=True), lighter_curve


def intact_curve(solver: Solver) -> tuple[Margin, Curve]:
    """Raises InputError unless the grid as it stands has a nose in the direction of stress."""
    margin, curve = follow_outage(solver, INTACT)
    if curve is None or not curve.has_nose or margin.every_load_lightened:
        raise InputError(f"The intact grid has no P-V curve in the study's direction. {margin.note}")
    return margin, curve


def _follow(solver: Solver, contingency: Contingency, schedule: Schedule | None) -> tuple[Margin, Curve | None]:
    try:
        scenario = solver.scenario(contingency, schedule)
    except InputError as error:
        end = NO_SOURCE if isinstance(error, NoSourceError) else NO_GENERATION
        return Margin(contingency.name, end=end, note=str(error)), None
    known = _known(scenario)
    if not scenario.load_growth_mva.any():
        return Margin(contingency.name, end=NO_LOAD, note="No load is left to scale.", **known), None
    curve = solver.curve(scenario)
    if not curve.states and contingency != INTACT:
        lighter = "with less load in the sink" if solver.stress.sink else "at any lighter load"
        note = f"Today's load has no solution, and none was found {lighter}."
        return Margin(contingency.name, note=note, **known), None
    if not curve.has_nose:
        end = curve.end if curve.states and curve.k_max >= 1 else NO_SOLUTION
        return Margin(contingency.name, end=end, note=solver.explain(curve), **known), curve
    margin = Margin(
        contingency.name,
        end=curve.end,
        weakest_bus=solver.weakest_bus(curve),
        lowest_vm_pu=lowest_voltage(scenario.equations.kind, curve.states[-1][1].z),
        note=" ".join(_remarks(solver, curve)),
        **known,
        **_at_nose(scenario, curve.k_max),
    )
    return margin, curve


def _known(scenario: Scenario) -> dict[str, Any]:
    return {
        "load_mw": scenario.load_mw,
        "lost_load_mw": scenario.lost_load_mw,
        "lost_generation_mw": scenario.lost_generation_mw,
    }


def _at_nose(scenario: Scenario, k_max: float) -> dict[str, Any]:
    margin_mw = (k_max - 1) * scenario.load_mw
    return {
        "p_max_mw": k_max * scenario.load_mw,
        "margin_pct": scenario.margin_pct(margin_mw, k_max),
        "margin_mw": margin_mw,
    }


def _on_the_way(low: tuple[float, str], over: tuple[float, str], capacity: float, note: str) -> dict[str, Any]:
    return {
        "p_capacity_mw": capacity,
        "p_low_voltage_mw": low[0],
        "low_voltage_bus": low[1],
        "p_overload_mw": over[0],
        "overloaded_branch": over[1],
        "note": note if isnan(capacity) else f"{note} Capacity runs out before the nose.".strip(),
    }


def assured_loading(margin: Margin, curve: Curve | None) -> float:
    """The multiple of today's load up to which the grid is known to solve, from what `follow_outage` gives.

    It is 0 where nothing solves, and infinite where the outage sets no limit. A curve that stalls counts as far as it
    went, and one whose source is lost goes no further than today.
    """
    if margin.end in (NO_SOLUTION, NO_GENERATION):
        return 0.0
    if margin.end in (NO_LOAD, "unbounded"):
        return inf
    return curve.k_max if curve else 1.0


def _remarks(solver: Solver, curve: Curve) -> Iterator[str]:
    if curve.k_max < 1:
        yield "Today's load has no solution."
        if solver.stress.ratings and curve.states[-1][1].limit[curve.scenario.equations.balanced] > 0:
            yield "The slack is held at its Qmax, which a power flow and the textbook assumptions ignore."
    if curve.scenario.kind is not solver.intact.kind:
        for bus in np.flatnonzero((curve.scenario.kind == SLACK) & (solver.intact.kind != SLACK)):
            yield f"The slack moves to {solver.network.bus_names[bus]}."


def with_limits(solver: Solver, margin: Margin, curve: Curve | None) -> Margin:
    """The row with the limits that its curve meets before the nose: after a contingency, the emergency ones."""
    if curve is None:
        return margin
    emergency = margin.contingency != INTACT.name
    low, over = (first(solver, curve, emergency=emergency) for first in (first_low_voltage, first_overload))
    return replace(margin, **_on_the_way(low, over, capacity_mw(solver, curve), margin.note))


def margins(solver: Solver, contingencies: Iterable[Contingency]) -> list[Margin]:
    """The rows that `with_limits` gives, found together."""
    outages = list(contingencies)
    solver = watching_limits(solver)
    plain = [position for position, outage in enumerate(outages) if solver.only_opens(outage)]
    opened = solver.after_opening([outages[position].branches[0] for position in plain], watched_after_outages(solver))
    found = {
        position: _row(solver, outages[position], figures)
        for position, figures in zip(plain, opened, strict=False)
        if figures.end in (SADDLE_NODE, LIMIT_INDUCED) and figures.k_max >= 1
    }
    return [found.get(at) or with_limits(solver, *trace_outage(solver, outage)) for at, outage in enumerate(outages)]


def _row(solver: Solver, outage: Contingency, opened: Opened) -> Margin:
    network = solver.network
    load_mw = solver.intact.load_mw
    low = opened.k_low_voltage * load_mw, name_at(network.bus_names, opened.low_voltage_bus)
    over = opened.k_overload * load_mw, name_at(network.branch_names, opened.overloaded_branch)
    return Margin(
        outage.name,
        end=ENDS[int(opened.end)],
        weakest_bus=name_at(network.bus_names, opened.weakest_bus),
        lowest_vm_pu=opened.lowest_vm_pu,
        **_known(solver.intact),
        **_at_nose(solver.intact, opened.k_max),
        **_on_the_way(low, over, opened.k_capacity * load_mw, ""),
    )


def alike(rows: Iterable[Margin]) -> list[int]:
    """For each outage, the first that has the very same nose. Twin circuits do, and so give the same states."""
    first: dict[tuple[str, str], int] = {}
    return [
        first.setdefault((f"{row.p_max_mw:.9g}", f"{row.load_mw:.9g}"), position) for position, row in enumerate(rows)
    ]
