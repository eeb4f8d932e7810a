"""Any one P-V curve of a finished study. It is traced again when asked for, which takes less than storing them all."""

from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats
from engine.errors import InputError
from engine.grid.contingencies import list_contingencies
from engine.grid.measurements import in_words
from engine.powerflow.quantities import Quantities
from engine.powerflow.solver import Curve, Solver
from engine.voltage.margins import trace_outage
from engine.voltage.modes import critical_mode
from studies.models import Study
from studies.networks import open_solver

_POINTS = 30


@dataclass(frozen=True)
class VoltageCurve:
    contingency: str
    load_mw: Floats
    vm_pu: Floats
    end: str


def _trace(study: Study, name: str) -> tuple[Solver, Curve]:
    solver = open_solver(study.network, q_limits=study.parameters["q_limits"])
    margin, curve = trace_outage(solver, list_contingencies(solver.network, [name[:200]])[-1])
    if curve is None:
        raise InputError(f"{name} has no curve. {margin.note}")
    return solver, curve


def voltage_curves(study: Study, contingencies: list[str], bus: str = "") -> tuple[str, list[VoltageCurve]]:
    """One bus's voltage along each curve, and that bus in words. By default it is the last curve's weakest."""
    traced = [_trace(study, name) for name in contingencies]
    solver, last = traced[-1]
    name = f"bus.{bus.removeprefix('bus.')}" if bus else solver.weakest_bus(last)
    if name not in solver.network.bus_names:
        raise InputError(f"The network has no bus “{bus[:50]}”.")
    start = 0.9 * min(1, *(curve.k_max for _, curve in traced))
    curves = []
    for contingency, (_, curve) in zip(contingencies, traced, strict=True):
        # The points crowd towards the nose, where the curve bends.
        loadings = curve.k_max - (curve.k_max - start) * np.linspace(1, 0, _POINTS, endpoint=False) ** 2
        solved = Quantities(solver.system, curve.scenario, [*solver.points_at(curve, loadings), curve.points[-1]])
        vm = solved.vm_pu[:, solver.network.bus_names.index(name)]
        curves.append(VoltageCurve(contingency, solved.k * curve.scenario.load_mw, vm, curve.end))
    return in_words(name), curves


def collapse_participation(study: Study, contingency: str) -> Floats:
    solver, curve = _trace(study, contingency)
    mode = critical_mode(solver.system, curve)
    if mode is None:
        raise InputError(
            "Every bus holds its voltage at this nose, so it has no weak buses: the limit is one of angle."
        )
    return abs(mode.buses)
