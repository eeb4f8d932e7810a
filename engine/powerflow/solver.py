"""Power flows and P-V curves of a system's scenarios."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import spsolve

from engine.arrays import Floats, Ints
from engine.errors import InputError
from engine.grid.network import DEAD, PQ, PV, SLACK, Network
from engine.powerflow import continuation
from engine.powerflow.equations import new_workspace
from engine.powerflow.newton import UNSOLVED, Effort, Point, correct
from engine.powerflow.system import Scenario, Schedule, System
from engine.stop import StopFlag

ENDS = {
    continuation.SADDLE_NODE: "saddle-node",
    continuation.LIMIT_INDUCED: "limit-induced",
    continuation.STALLED: "stalled",
    continuation.UNBOUNDED: "unbounded",
}
NO_SOLUTION = "no-solution"

_QUICK, _PATIENT, _UNLIMITED = Effort(15, 1.0, 1), Effort(80, 1e-4, 4), Effort(30, 0.0, 4)
_LIGHTER_LOADS = (0.9, 0.75, 0.5, 0.3, 0.15, 0.05, 0.01, 0.001)


@dataclass(frozen=True)
class Curve:
    scenario: Scenario
    points: list[Point]
    """By rising loading. The first is at k = 1 unless a lighter load had to be the start."""
    end: str

    @property
    def has_nose(self) -> bool:
        return self.end in ("saddle-node", "limit-induced")

    @property
    def k_max(self) -> float:
        return float(self.points[-1].z[-1])


class Solver:
    """Solves one network. Every scenario starts from the intact grid's solution."""

    def __init__(self, network: Network, *, q_limits: bool = True, stop: StopFlag | None = None) -> None:
        self.network = network
        self.system = System(network, q_limits=q_limits)
        self.stop = stop or StopFlag()
        self.intact = self.system.scenario()

    @cached_property
    def _start(self) -> Point | None:
        """The intact grid at today's load, or else at the highest lighter load that solves."""
        buses, order = self.network.buses, self.system.order
        stored = np.ones(2 * len(order) + 1)
        stored[:-1:2] = np.radians(buses.va_deg[order])
        stored[1::2] = np.where(abs(buses.vm_pu[order] - 1) < 0.5, buses.vm_pu[order], 1)
        return self._first_point(self.intact, stored, np.zeros(len(order), np.int8), folds=0)

    @cached_property
    def schedule(self) -> Schedule:
        """Today's load and dispatch, with the slack's output as solved rather than as written in the file."""
        schedule, units = self.system.schedule, self.network.generators
        if self._start is None:
            return schedule
        at_slack = self.intact.running & (self.intact.kind[units.bus] == SLACK)
        extra_mw = self._start.output.real[self.system.place] * self.network.base_mva / self._start.z[-1]
        unit_count = np.bincount(units.bus, at_slack)[units.bus].clip(min=1)
        return replace(schedule, p_mw=schedule.p_mw + at_slack * extra_mw[units.bus] / unit_count)

    def power_flow(self) -> Point:
        """The intact grid at today's load. Raises InputError, naming the weakest bus, if it has no solution."""
        if self._start is not None and self._start.z[-1] == 1:
            return self._start
        curve = self.curve(self.intact)
        if solved := self.points_at(curve, np.ones(1)):
            return solved[0]
        raise InputError(f"The case does not solve. {self.explain(curve)}")

    def curve(self, scenario: Scenario) -> Curve:
        """Raise the load to the nose. Where today's load has no solution, start from a lighter one."""
        base = self._start
        if base is None or scenario is self.intact:
            start = base
        else:
            start = self._first_point(scenario, base.z, base.limit, base.folds)
        if start is None:
            return Curve(scenario, [], NO_SOLUTION)
        points, end = continuation.trace(scenario.equations, start, self.stop.cell)
        self.stop.check()
        return Curve(scenario, points, ENDS[end])

    def points_at(self, curve: Curve, loadings: Floats) -> list[Point]:
        """The solutions on the curve's upper branch, by rising loading. Loadings with none are left out."""
        if not curve.points:
            return []
        loadings = np.sort(loadings[loadings <= curve.k_max])
        # Each loading is approached from the traced point below it, since the nose is a poor place to start.
        traced = [point.z[-1] for point in curve.points[:-1] or curve.points]
        below = np.searchsorted(np.maximum.accumulate(traced), loadings, side="right") - 1
        equations, stop = curve.scenario.equations, self.stop.cell
        points = continuation.walk(equations, curve.points[0], loadings[below < 0][::-1].copy(), stop)[::-1]
        for index in np.unique(below[below >= 0]):
            points += continuation.walk(equations, curve.points[index], loadings[below == index], stop)
        self.stop.check()
        return points

    def weakest_bus(self, curve: Curve) -> str:
        """The bus whose voltage moves fastest at the curve's end."""
        tangent = curve.points[-1].tangent
        rates = abs(tangent[1::2]) + 1e-9 * abs(tangent[:-1:2])
        return self.network.bus_names[int(self.system.order[rates.argmax()])]

    def explain(self, curve: Curve) -> str:
        """Why a curve does not reach today's load, or has no nose."""
        names, order = self.network.bus_names, self.system.order
        equations = curve.scenario.equations
        if not curve.points:
            strength = abs(equations.y_own) + 1e-12
            strain = (abs(equations.s_scaled) + abs(equations.s_fixed)) / strength * (equations.kind < SLACK)
            return (
                f"No solution was found at any load level. For the strength of its connections, "
                f"{names[order[strain.argmax()]]} has the largest load or output: check the data there."
            )
        if curve.end == "unbounded":
            return "The load can grow without limit: it does not flow through the network."
        weakest = self.weakest_bus(curve)
        reached = f"{curve.k_max * curve.scenario.load_mw:,.1f} MW, {curve.k_max:.1%} of today's load"
        if curve.has_nose:
            return f"The voltage collapses around {weakest} at {reached}."
        return f"The curve could not be followed beyond {reached}, with the voltage falling fastest at {weakest}."

    def _first_point(self, scenario: Scenario, z: Floats, limit: Ints, folds: int) -> Point | None:
        """A solution on the upper branch, which is expected to have no more than so many folds."""
        equations = scenario.equations
        work, normal = new_workspace(equations), np.zeros(len(z))
        normal[-1] = 1
        best = None
        for guess, held, effort in self._guesses(scenario, z, (limit * (equations.kind == PV)).astype(np.int8)):
            self.stop.check()
            regulating = (equations.kind != PQ) & (held == 0)
            guess[1::2][regulating] = equations.vm_set[regulating]
            point = correct(equations, work, guess, held, normal, effort)
            if point.folds != UNSOLVED and effort is _UNLIMITED:
                point = correct(equations, work, point.z, held, normal, _PATIENT)
            if point.folds == UNSOLVED:
                continue
            if point.folds <= folds:
                return point
            if best is None or point.folds < best.folds:
                best = point
            elif point.z[-1] < 1:
                break  # A lighter load has as many, so they come from series capacitors.
        return best

    def _guesses(self, scenario: Scenario, z: Floats, limit: Ints) -> Iterator[tuple[Floats, Ints, Effort]]:
        yield z.copy(), limit, _QUICK
        yield z.copy(), limit * 0, _UNLIMITED
        for k in (1.0, *_LIGHTER_LOADS):
            yield self._linear_guess(scenario, z, k), limit * 0, _UNLIMITED

    def _linear_guess(self, scenario: Scenario, z: Floats, k: float) -> Floats:
        """Flat voltages, and angles from a DC power flow whose losses are drawn by the loads."""
        equations, branches, n = scenario.equations, self.network.branches, self.network.bus_count
        closed = np.flatnonzero(scenario.closed)
        ends = self.system.place[np.r_[branches.from_bus[closed], branches.to_bus[closed]]]
        rows, ones = np.tile(np.arange(len(closed)), 2), np.ones(len(closed))
        incidence = sp.csr_array((np.r_[ones, -ones], (rows, ends)), (len(closed), n))
        impedance = branches.impedance_pu[closed]
        susceptance = np.where(impedance.imag < 0, -1, 1) / abs(impedance)
        power = (equations.s_fixed + k * equations.s_scaled).real * (equations.kind != DEAD)
        drawn = (-power).clip(min=0)
        power -= max(power.sum(), 0) * drawn / max(drawn.sum(), 1e-12)
        power += incidence.T @ (susceptance * np.angle(branches.tap[closed]))
        anchor = np.where(equations.kind >= SLACK, 1e12, 1e-9)
        matrix = incidence.T @ sp.diags_array(susceptance) @ incidence + sp.diags_array(anchor)
        guess = np.ones(2 * n + 1)
        angles = spsolve(sp.csc_array(matrix), power + anchor * z[:-1:2])
        guess[:-1:2], guess[-1] = np.where(equations.kind >= SLACK, z[:-1:2], angles), k
        return guess
