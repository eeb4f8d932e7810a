"""Load margins: the distance from today's load to the nose of the P-V curve."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import nan
from typing import Any

import numpy as np

from engine.errors import InputError
from engine.grid.contingencies import Contingency
from engine.grid.network import DEAD
from engine.powerflow.solver import NO_SOLUTION, Curve, Solver
from engine.powerflow.system import Schedule


@dataclass(frozen=True)
class Margin:
    """One contingency's row. Figures that were not found are NaN, and `end` and `note` say why."""

    contingency: str
    p_max_mw: float = nan
    margin_pct: float = nan
    end: str = NO_SOLUTION
    margin_mw: float = nan
    load_mw: float = nan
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
        scenario = solver.system.scenario(contingency, schedule or solver.schedule)
    except InputError as error:
        return Margin(contingency.name, end="no-generation", note=str(error)), None
    load_mw = scenario.load_mw
    known: dict[str, Any] = {
        "load_mw": load_mw,
        "lost_load_mw": scenario.lost_load_mw,
        "lost_generation_mw": scenario.lost_generation_mw,
    }
    if not scenario.schedule.load_mva.any():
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
        lowest_vm_pu=float(np.min(curve.points[-1].z[1::2], where=scenario.equations.kind != DEAD, initial=np.inf)),
        note="Today's load has no solution." if curve.k_max < 1 else "",
        **known,
    )
    return margin, curve


def margins(solver: Solver, contingencies: Iterable[Contingency]) -> list[Margin]:
    return [trace_outage(solver, contingency)[0] for contingency in contingencies]
