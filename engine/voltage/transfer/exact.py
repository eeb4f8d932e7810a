"""The transfer limit of one state: the flow into the sink before any outage, at the largest load that survives all."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import partial
from math import inf, isclose, isnan, nan
from operator import attrgetter

import numpy as np

from engine.errors import InputError
from engine.grid.contingencies import Contingency
from engine.grid.selection import Interface, between
from engine.powerflow.equations import K
from engine.powerflow.newton import Point
from engine.powerflow.regulation import State
from engine.powerflow.solver import Curve, Solver
from engine.voltage.margins import follow_outage, intact_curve
from engine.voltage.transfer.bounds import (
    COLLAPSE,
    TRANSIENT,
    Bound,
    Cause,
    bound_of,
    growth_at,
    loading_at,
    violations,
)
from engine.voltage.transfer.swings import Swings, Trial, first_failure
from engine.voltage.worst_outage import has_free_regulators, solution_after

# Of the sink's load, in the search for a transient limit.
_RESOLUTION_MW = 1.0


@dataclass(frozen=True)
class TransferLimit:
    flow_mw: float
    """Today's, before any outage. NaN if today's load has no solution."""
    limit_mw: float
    """NaN if no load in the sink is light enough."""
    binding: str
    """The contingency that sets the limit, or `intact`."""
    cause: Cause
    element: str
    """As a bound has it. Empty for capacity."""
    sink_mw: float
    sink_limit_mw: float
    """The sink's load today, and at the limit."""


def transfer_limit(
    solver: Solver, outages: Iterable[Contingency], causes: Collection[Cause] = (), swings: Swings | None = None
) -> TransferLimit:
    """Of the state at which the solver stands, with every outage's curve traced. A collapse always counts.

    Raises InputError unless the sink has ties and the intact grid has a curve.
    """
    transfer = Transfer(solver, causes, swings=swings)
    return transfer.limit(transfer.trace_all(outages))


def ties_of(solver: Solver) -> Interface:
    """The branches into the sink that are closed or may be. Raises InputError if there is none."""
    network = solver.network
    sink = np.zeros(network.bus_count, bool)
    sink[list(solver.stress.sink)] = True
    ties = between(network, "into the sink", ~sink, sink)
    usable = solver.system.can_close[ties.branches]
    if not usable.any():
        raise InputError("No branch joins the sink to the rest of the grid, so no flow has a limit. Name a part of it.")
    return Interface(ties.name, ties.branches[usable], ties.signs[usable])


class Transfer:
    """One state, with the load in its sink free to grow."""

    def __init__(
        self,
        solver: Solver,
        causes: Collection[Cause] = (),
        ties: Interface | None = None,
        swings: Swings | None = None,
    ) -> None:
        """Raises InputError unless the sink has ties and the intact grid has a curve."""
        if TRANSIENT in causes and swings is None:
            raise InputError("A limit against transient instability needs the network's dynamic data.")
        self.swings = swings
        self.solver = solver
        self.causes = causes
        self.ties = ties or ties_of(solver)
        margin, self.curve = intact_curve(solver)
        self.intact = bound_of(solver, margin, self.curve, causes)
        self._states: dict[float, State | None] = {}

    def possible(self, outages: Iterable[Contingency]) -> list[Contingency]:
        """Those that have not happened already."""
        scenario = self.curve.scenario
        return [outage for outage in outages if outage.can_happen(scenario.closed, scenario.running)]

    def trace(self, outage: Contingency) -> Bound:
        return bound_of(self.solver, *follow_outage(self.solver, outage), self.causes)

    def trace_all(self, outages: Iterable[Contingency]) -> Bound:
        """The least of their bounds and the intact grid's."""
        possible = self.possible(outages)
        least = min([self.intact, *map(self.trace, possible)], key=attrgetter("growth"))
        for outage in possible:
            least = self.swing(outage, least.growth) or least
        return least

    def swing(self, outage: Contingency, below: float) -> Bound | None:
        """Its bound against transient instability, if that is a cause and comes below this growth."""
        scenario = self.curve.scenario
        lightest = growth_at(scenario, scenario.lightest)
        bound = None
        for trial in self.swings.trials(outage) if self.swings else ():
            if below == -inf:
                break
            failure = partial(self._failure, trial)
            if found := first_failure(failure, min(lightest, below), below, _RESOLUTION_MW / scenario.stressed_mw):
                below, place = found
                bound = Bound(below, outage.name, TRANSIENT, place)
        return bound

    def _failure(self, trial: Trial, growth: float) -> str | None:
        state = self.state_at(growth)
        return trial(self.solver, state) if state else ""

    def state_at(self, growth: float) -> State | None:
        """Before any outage. None where there is no solution."""
        if growth not in self._states:
            loading = loading_at(self.curve.scenario, growth)
            at_nose = isclose(loading, self.curve.k_max)
            found = self.curve.states[-1:] if at_nose else self.solver.states_at(self.curve, np.array([loading]))
            self._states[growth] = found[0] if found else None
        return self._states[growth]

    def flow_mw(self, state: State | None) -> float:
        """Each tie is metered at its from end."""
        if state is None:
            return nan
        return float(self.solver.quantities([state]).branch_mva(self.ties.branches)[0].real @ self.ties.signs)

    def limit(self, bound: Bound) -> TransferLimit:
        """From the least of the bounds, the intact grid's among them."""
        scenario = self.curve.scenario
        limit_mw = self.flow_mw(self.state_at(bound.growth))
        sink_limit_mw = nan if isnan(limit_mw) else scenario.sink_mw + bound.growth * scenario.stressed_mw
        return TransferLimit(self.flow_mw(self.state_at(0)), limit_mw, *bound[1:], scenario.sink_mw, sink_limit_mw)

    def bar_at(self, growth: float) -> Point | None:
        """The solution from which `survives` tries outages. None where one power flow cannot tell."""
        state = None if has_free_regulators(self.solver) else self.state_at(growth)
        return state[1] if state else None

    def survives(self, outage: Contingency, bar: Point) -> bool:
        """Whether one power flow shows that the outage leaves at least the bar's load."""
        growth = growth_at(self.curve.scenario, bar.z[K])
        rough = set(self.causes) <= {COLLAPSE}
        after = solution_after(self.solver, outage, bar, partial(loading_at, growth=growth), rough=rough)
        if after is None:
            return False
        there = Curve(after[0], [after], "")
        return all(isnan(found(there)[0]) for found in violations(self.solver, outage.name, self.causes).values())
