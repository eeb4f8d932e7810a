"""Load margins: the distance from today's load to the nose of the P-V curve."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from math import isnan, nan
from typing import Any

import numpy as np

from engine.errors import InputError
from engine.grid.contingencies import Contingency
from engine.grid.network import DEAD, SLACK
from engine.powerflow.equations import VOLTS
from engine.powerflow.scenario import Schedule
from engine.powerflow.solver import NO_SOLUTION, Curve, Solver
from engine.voltage.limits import capacity_mw, first_low_voltage, first_overload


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


def trace_outage(
    solver: Solver, contingency: Contingency, schedule: Schedule | None = None
) -> tuple[Margin, Curve | None]:
    """The margin after a contingency, and its curve if that has a nose. A failure is reported, not raised."""
    try:
        scenario = solver.scenario(contingency, schedule)
    except InputError as error:
        return Margin(contingency.name, end="no-generation", note=str(error)), None
    load_mw = scenario.load_mw
    known: dict[str, Any] = {
        "load_mw": load_mw,
        "lost_load_mw": scenario.lost_load_mw,
        "lost_generation_mw": scenario.lost_generation_mw,
    }
    if not (scenario.schedule.load_mva * scenario.load_growth).any():
        return Margin(contingency.name, end="no-load", note="No load is left to scale.", **known), None
    curve = solver.curve(scenario)
    if not curve.has_nose:
        return Margin(contingency.name, end=curve.end, note=solver.explain(curve), **known), None
    margin = Margin(
        contingency.name,
        p_max_mw=curve.k_max * load_mw,
        margin_pct=100 * (1 - 1 / curve.k_max),
        end=curve.end,
        margin_mw=(curve.k_max - 1) * load_mw,
        weakest_bus=solver.weakest_bus(curve),
        lowest_vm_pu=float(curve.states[-1][1].z[VOLTS][scenario.equations.kind != DEAD].min()),
        note=" ".join(_remarks(solver, curve)),
        **known,
    )
    return margin, curve


def _remarks(solver: Solver, curve: Curve) -> Iterator[str]:
    if curve.k_max < 1:
        yield "Today's load has no solution."
        if solver.stress.ratings and curve.states[-1][1].limit[curve.scenario.equations.balanced] > 0:
            yield "The slack is held at its Qmax, which a power flow and the textbook assumptions ignore."
    if curve.scenario.kind is not solver.intact.kind:
        for bus in np.flatnonzero((curve.scenario.kind == SLACK) & (solver.intact.kind != SLACK)):
            yield f"The slack moves to {solver.network.bus_names[bus]}."


def with_limits(solver: Solver, margin: Margin, curve: Curve | None) -> Margin:
    """The row with the limits that its curve meets before the nose."""
    if curve is None:
        return margin
    (low_mw, bus), (over_mw, branch) = first_low_voltage(solver, curve), first_overload(solver, curve)
    capacity = capacity_mw(solver, curve)
    short = "" if isnan(capacity) else "Capacity runs out before the nose."
    return replace(
        margin,
        p_capacity_mw=capacity,
        p_low_voltage_mw=low_mw,
        low_voltage_bus=bus,
        p_overload_mw=over_mw,
        overloaded_branch=branch,
        note=f"{margin.note} {short}".strip(),
    )


def margins(solver: Solver, contingencies: Iterable[Contingency]) -> list[Margin]:
    return [with_limits(solver, *trace_outage(solver, contingency)) for contingency in contingencies]


def alike(rows: Iterable[Margin]) -> list[int]:
    """For each outage, the first that has the very same nose. Twin circuits do, and so give the same states."""
    first: dict[tuple[str, str], int] = {}
    return [
        first.setdefault((f"{row.p_max_mw:.9g}", f"{row.load_mw:.9g}"), position) for position, row in enumerate(rows)
    ]
