"""Power flows and P-V curves of one network."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np

from engine.arrays import Bools, Floats
from engine.errors import InputError
from engine.grid.contingencies import INTACT, Contingency
from engine.grid.network import MACHINE, SLACK, Network
from engine.powerflow import continuation, steps
from engine.powerflow.equations import K
from engine.powerflow.guides import NO_GUIDE, Guide, guide_of
from engine.powerflow.newton import Point, Stacked, restack
from engine.powerflow.noses import weakest
from engine.powerflow.openings import Opened, Watched, ready_to_open, trace_openings
from engine.powerflow.quantities import Quantities
from engine.powerflow.regulation import State, free_to_move, trace_regulated
from engine.powerflow.scenario import TEXTBOOK, Scenario, Schedule, Stress, build_scenario
from engine.powerflow.starting import first_point, stored_state
from engine.powerflow.system import System
from engine.stop import StopFlag

ENDS = {
    steps.SADDLE_NODE: "saddle-node",
    steps.LIMIT_INDUCED: "limit-induced",
    steps.STALLED: "stalled",
    steps.UNBOUNDED: "unbounded",
}
NO_SOLUTION = "no-solution"


@dataclass(frozen=True)
class Curve:
    scenario: Scenario
    """As at the curve's end. Along it, only the regulators' settings change."""
    states: list[State]
    """By rising loading. The first is at k = 1 unless a lighter load had to be the start."""
    end: str

    @property
    def points(self) -> list[Point]:
        return [point for _, point in self.states]

    @cached_property
    def stretches(self) -> list[tuple[Scenario, Stacked]]:
        """The points that share a scenario, between the regulators' steps."""
        runs = (list(run) for _, run in groupby(self.states, lambda state: id(state[0])))
        return [(run[0][0], restack([point for _, point in run])) for run in runs]

    @property
    def has_nose(self) -> bool:
        return self.end in ("saddle-node", "limit-induced")

    @property
    def k_max(self) -> float:
        return float(self.states[-1][1].z[K])


@dataclass
class Kept:
    """Found when first needed, and shared with a solver's shallow copies."""

    intact: Curve | None = None
    guide: Guide | None = None


class Solver:
    """Every scenario starts from the ordinary power flow of the intact grid, in which the slack has no limits."""

    def __init__(
        self, network: Network, *, q_limits: bool = True, stress: Stress = TEXTBOOK, stop: StopFlag | None = None
    ) -> None:
        self.network = network
        self.stress = stress
        self.stop = stop or StopFlag()
        self.system = System(network, q_limits=q_limits)
        self.base = build_scenario(self.system, TEXTBOOK, INTACT, Schedule.of(network))
        self._kept = Kept()

    @cached_property
    def _start(self) -> Point | None:
        """The base case at today's load, or else at the highest lighter load that solves."""
        no_limits = np.zeros(self.network.bus_count, np.int8)
        return first_point(self.system, self.base, stored_state(self.system), no_limits, 0, self.stop)

    @cached_property
    def schedule(self) -> Schedule:
        """Today's load and dispatch, with the slack's output as solved rather than as written in the file."""
        schedule = self.base.schedule
        units = self.network.generators
        if self._start is None:
            return schedule
        at_slack = self.base.running & (self.base.kind[units.bus] == SLACK) & (units.kind == MACHINE)
        extra_mw = self._start.output.real[self.system.place] * self.network.base_mva / self._start.z[K]
        unit_count = np.bincount(units.bus, at_slack)[units.bus].clip(min=1)
        return replace(schedule, p_mw=schedule.p_mw + at_slack * extra_mw[units.bus] / unit_count)

    @cached_property
    def intact(self) -> Scenario:
        """The intact grid under this solver's stress."""
        return self.base if self.stress == TEXTBOOK else self.scenario(INTACT, self.schedule)

    @property
    def _guide(self) -> Guide:
        """The intact curve. Where regulators set the steps, it would save none."""
        if self._kept.guide is None:
            self._kept.guide = self._guide_through(np.empty(0))
        return self._kept.guide

    def _guide_through(self, loadings: Floats) -> Guide:
        if self._free_regulators(self.intact) is not None:
            return NO_GUIDE
        curve = self.curve(self.intact)
        if not curve.has_nose or curve.points[0].z[K] != 1:
            return NO_GUIDE
        return guide_of(curve.scenario.equations, curve.points, self.points_at(curve, loadings))

    def _free_regulators(self, scenario: Scenario) -> Bools | None:
        if not (self.stress.taps or self.stress.shunts):
            return None
        free = free_to_move(self.system, scenario, self.stress)
        return free if free.any() else None

    def stopping_at(self, loadings: Floats) -> "Solver":
        """A solver whose outages' curves have points near these loadings, where the intact curve can guide them."""
        other = copy(self)
        other._kept = Kept(self.curve(self.intact), self._guide_through(loadings))
        return other

    def with_stress(self, stress: Stress) -> "Solver":
        """A solver of the same operating state. It shares what has been prepared."""
        other = copy(self)
        other.stress = stress
        other._kept = Kept()
        vars(other).pop("intact", None)
        return other

    def scenario(self, contingency: Contingency, schedule: Schedule | None = None) -> Scenario:
        """Raises InputError where the contingency leaves no generator."""
        if schedule is None and contingency == INTACT:
            return self.intact
        if schedule is None and self.only_opens(contingency):
            return self.intact.opened(self.system, contingency.branches)
        return build_scenario(self.system, self.stress, contingency, schedule or self.schedule)

    def only_opens(self, contingency: Contingency) -> bool:
        """Whether it is plain that the contingency changes nothing but one branch's admittances."""
        return contingency.only_branches and self.system.changes_only_admittances(contingency.branches)

    def after_opening(self, branches: list[int], watched: Watched) -> list[Opened]:
        """The figures of the curve after each such outage. The list is empty where there is no guide."""
        if self._guide is NO_GUIDE or self._start is None:
            return []
        own, wiring = ready_to_open(self.system, self.intact)
        rows = np.array(branches, np.int64)
        found = trace_openings(own, wiring, rows, self._guide, self._start.folds, watched, self.stop.cell)
        self.stop.check()
        return list(map(Opened._make, found.tolist()))

    def power_flow(self) -> Point:
        """The solution of `base`. Raises InputError, naming the weakest bus, if there is none."""
        if self._start is not None and self._start.z[K] == 1:
            return self._start
        curve = self.curve(self.base)
        if solved := self.points_at(curve, np.ones(1)):
            return solved[0]
        raise InputError(f"The case does not solve. {self.explain(curve)}")

    def curve(self, scenario: Scenario) -> Curve:
        """Raise the load to the nose. Where today's load has no solution, start from a lighter one."""
        if scenario is not self.intact:
            return self._trace(scenario)
        self._kept.intact = self._kept.intact or self._trace(scenario)
        return self._kept.intact

    def _trace(self, scenario: Scenario) -> Curve:
        start = self._start
        alike = (scenario.equations.balanced < 0) == (self.intact.equations.balanced < 0)
        guide = self._guide if alike and scenario is not self.intact and scenario is not self.base else NO_GUIDE
        if start is not None and scenario is not self.base:
            z, limit = (start.z, start.limit) if guide is NO_GUIDE else (guide.z[0], guide.limit[0])
            start = first_point(self.system, scenario, z, limit, start.folds, self.stop)
        if start is None:
            return Curve(scenario, [], NO_SOLUTION)
        if (free := self._free_regulators(scenario)) is not None:
            states, end = trace_regulated(self.system, (scenario, start), free, self.stop)
        else:
            guide = guide if start.z[K] == 1 else NO_GUIDE
            points, end = continuation.trace(scenario.equations, start, guide, self.stop.cell)
            states = [(scenario, point) for point in points]
        self.stop.check()
        return Curve(states[-1][0], states, ENDS[end])

    def states_at(self, curve: Curve, loadings: Floats) -> list[State]:
        """The solutions on the curve's upper branch, by rising loading. Loadings with none are left out."""
        if not curve.states:
            return []
        loadings = np.sort(loadings[(loadings <= curve.k_max) & (loadings >= curve.scenario.lightest)])
        # Each loading is approached from the traced point below it, since the nose is a poor place to start.
        traced = [point.z[K] for _, point in curve.states[:-1] or curve.states]
        below = np.maximum.accumulate(traced).searchsorted(loadings, side="right") - 1
        lighter = below.searchsorted(0)
        loadings[:lighter] = loadings[:lighter][::-1]
        states: list[State] = []
        first = done = 0
        for scenario, starts in curve.stretches:
            end = int(below.searchsorted(first + len(starts[0])))
            if end > done:
                rows = below[done:end] - first
                points = continuation.walk_from(scenario.equations, starts, rows, loadings[done:end], self.stop.cell)
                states += [(scenario, point) for point in sorted(points, key=lambda point: point.z[K])]
            first += len(starts[0])
            done = end
        self.stop.check()
        return states

    def points_at(self, curve: Curve, loadings: Floats) -> list[Point]:
        return [point for _, point in self.states_at(curve, loadings)]

    def quantities(self, states: list[State]) -> Quantities:
        """Of states on one curve."""
        settings = [scenario.settings for scenario, _ in states]
        return Quantities(self.system, states[0][0], [point for _, point in states], settings)

    def weakest_bus(self, curve: Curve) -> str:
        """The bus whose voltage moves fastest at the curve's end."""
        return self.network.bus_names[weakest(self.system.place, curve.states[-1][1].tangent)]

    def explain(self, curve: Curve) -> str:
        """Why a curve does not reach today's load, or has no nose."""
        equations = curve.scenario.equations
        if not curve.states:
            strain = (
                abs(equations.s_fixed + equations.s_scaled) / (abs(equations.y_own) + 1e-12) * (equations.kind < SLACK)
            )
            suspect = self.network.bus_names[self.system.order[strain.argmax()]]
            levels = "even with no load in the sink" if self.stress.sink else "at any load level"
            return (
                f"No solution was found {levels}. For the strength of its connections, "
                f"{suspect} has the largest load or output: check the data there."
            )
        if curve.end == "unbounded":
            return "The load can grow without limit: it does not flow through the network."
        weakest = self.weakest_bus(curve)
        reached = f"{curve.k_max * curve.scenario.load_mw:,.1f} MW, {curve.k_max:.1%} of today's load"
        if curve.has_nose:
            return f"The voltage collapses around {weakest} at {reached}."
        return f"The curve could not be followed beyond {reached}, with the voltage falling fastest at {weakest}."
