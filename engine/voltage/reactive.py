"""Q-V curves: how much more reactive load one bus can take at today's load."""

from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import Floats
from engine.errors import InputError
from engine.grid.network import DEAD
from engine.powerflow import continuation
from engine.powerflow.equations import VOLTS, K
from engine.powerflow.guides import NO_GUIDE
from engine.powerflow.solver import ENDS, Curve, Solver
from engine.powerflow.starting import solve_from
from engine.powerflow.steps import STALLED, UNBOUNDED

NO_MARGIN_TODAY = "Today's load has no solution, so there is no reactive margin."


@dataclass(frozen=True)
class QvCurve:
    """The stable side of the curve, from today's voltage down to its minimum."""

    q_mvar: Floats
    """What a condenser at the bus would have to inject."""
    vm_pu: Floats
    end: str

    @property
    def margin_mvar(self) -> float:
        return -float(self.q_mvar[-1])


def qv_curve(solver: Solver, curve: Curve, bus: int, points: int = 0) -> QvCurve:
    """Continuation in the bus's reactive load, with the regulators as they stand today. `points` adds some to draw."""
    name = solver.network.bus_names[bus]
    at = solver.system.place[bus]
    today = curve.states[:1] if curve.states[0][1].z[K] == 1 else solver.states_at(curve, np.ones(1))
    if not today:
        raise InputError(NO_MARGIN_TODAY)
    ((scenario, point),) = today
    if scenario.kind[bus] == DEAD:
        raise InputError(f"{name} is cut off.")
    # The loading is freed for a new use: each unit of it beyond 1 is this much reactive load.
    equations = scenario.equations
    base = solver.network.base_mva
    unit = min(0.01 * float(abs(scenario.schedule.load_mva).sum()) / base, 1.0)
    added = np.zeros(len(equations.kind), complex)
    added[at] = -1j * unit
    frozen = equations.dependent_load @ np.kron(np.eye(2), [[1, 0], [1, 0]])
    equations = equations._replace(
        s_fixed=equations.s_fixed + equations.s_scaled - added, s_scaled=added, dependent_load=frozen
    )
    start = solve_from(replace(scenario, equations=equations), point.z, point.limit)
    traced, end = continuation.trace(equations, start, NO_GUIDE, solver.stop.cell)
    solver.stop.check()
    if end == UNBOUNDED:
        raise InputError(f"{name} is held by a source with no reactive limit.")
    if end == STALLED:
        raise InputError(f"The Q-V curve of {name} could not be followed to its minimum.")
    nose = traced[-1]
    drawn = 1 + (nose.z[K] - 1) * (1 - np.linspace(1, 0, points, endpoint=False) ** 2)
    solved = [*continuation.walk(equations, start, drawn, solver.stop.cell), nose]
    q_mvar = np.array([(1 - point.z[K]) * unit * base for point in solved])
    return QvCurve(q_mvar, np.array([point.z[VOLTS][at] for point in solved]), ENDS[end])
