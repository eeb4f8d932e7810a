"""Operating states with their margins before and after each contingency."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from itertools import compress
from math import inf, nan

import numpy as np

from engine.arrays import Floats, Ints, Texts
from engine.errors import InputError
from engine.grid.contingencies import INTACT, Contingency
from engine.powerflow.meters import Meters
from engine.powerflow.quantities import Quantities
from engine.powerflow.regulation import State
from engine.powerflow.scenario import Scenario
from engine.powerflow.solver import Curve, Solver
from engine.powerflow.states import OperatingState, StateSampler
from engine.voltage.curves import curve_to_nose
from engine.voltage.margins import NO_GENERATION, assured_loading, follow_outage
from engine.voltage.severity.topologies import UsualStatuses
from engine.voltage.worst_outage import point_at, solution_after


@dataclass(frozen=True)
class States:
    """One row for each state that has a solution before any contingency."""

    number: Ints
    group: Ints
    """States of one day of a profile share this, and are held out together."""
    prior: Texts
    readings: Floats
    """Exact: meter errors are added when they are used."""
    before_mw: Floats
    after_mw: Floats
    """A column for each contingency. NaN where it is out already or sets no limit, and minus infinity where no solution
    was found after it at any load. One that leaves no generation costs the whole load."""

    @classmethod
    def join(cls, parts: Sequence["States"]) -> "States":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def drawn(self, wanted: int, tries: int) -> int:
        """How many draws it took, where each of the wanted states had so many tries."""
        return int(np.sum(self.number % tries + 1)) + (wanted - len(self.number)) * tries

    @property
    def margins_mw(self) -> Floats:
        """`after_mw`, where a grid that has no solution at all counts as the worst margin after any contingency."""
        worst = np.min(self.after_mw, where=np.isfinite(self.after_mw), initial=-1.0)
        return np.where(np.isneginf(self.after_mw), worst, self.after_mw)

    @property
    def worst_mw(self) -> Floats:
        """The least margin after any contingency. One that is out already leaves the margin as it is."""
        margins = self.margins_mw
        return np.where(np.isnan(margins), self.before_mw[:, None], margins).min(axis=1)


def simulate(
    sampler: StateSampler,
    meters: Meters,
    contingencies: Sequence[Contingency],
    seed: int,
    numbers: Iterable[int],
    enough_mw: float | None = None,
    tries: int = 1,
) -> States:
    """Each state depends only on the seed and its number. Of so many `tries`, it is the first that has a solution.

    A margin that one power flow shows to be at least `enough_mw` is given as that, and its curve is not traced.
    """
    kept = []
    groups = []
    priors = []
    readings = []
    margins = []
    for place in numbers:
        draws = (_solved_draw(sampler, seed, number) for number in range(place * tries, (place + 1) * tries))
        if (found := next(filter(None, draws), None)) is None:
            continue
        number, state, solver, curve, solved = found
        kept.append(number)
        groups.append(number if state.group is None else state.group)
        priors.append(state.prior.name)
        quantities = solver.quantities(solved)
        readings.append(meters.read(quantities)[0])
        if not solver.stress.ratings:
            solver = with_solved_slack(sampler, state, quantities)
        before_mw = (curve.k_max - 1) * curve.scenario.load_mw
        margins.append([before_mw, *_margins_after(solver, curve, contingencies, enough_mw)])
    table = np.array(margins).reshape(len(kept), 1 + len(contingencies))
    values = np.array(readings, np.float32).reshape(len(kept), len(meters.error_sd))
    return States(
        np.array(kept, int), np.array(groups, int), np.array(priors, np.str_), values, table[:, 0], table[:, 1:]
    )


def _solved_draw(
    sampler: StateSampler, seed: int, number: int
) -> tuple[int, OperatingState, Solver, Curve, list[State]] | None:
    """With its curve, and its solution at its own load."""
    state = sampler.draw(np.random.default_rng([seed, number]))
    solver = sampler.solver_at(state)
    curve = curve_to_nose(solver) if solved_today(sampler, solver) else None
    if curve is None or not (solved := solver.states_at(curve, np.ones(1))):
        return None
    return number, state, solver, curve, solved


def _margins_after(
    solver: Solver, curve: Curve, outages: Sequence[Contingency], enough_mw: float | None
) -> list[float]:
    if enough_mw is None:
        return [margin_after(solver, curve.scenario, outage) for outage in outages]

    def loading(scenario: Scenario) -> float:
        return 1 + enough_mw / max(scenario.load_mw, 1e-9)

    bar = point_at(solver, curve, loading(curve.scenario))
    survived = [bool(bar and solution_after(solver, outage, bar, loading, rough=True)) for outage in outages]
    return [
        enough_mw if survives else margin_after(solver, curve.scenario, outage)
        for outage, survives in zip(outages, survived, strict=True)
    ]


def usual_statuses(sampler: StateSampler) -> UsualStatuses:
    network = sampler.solver.network
    in_service = np.r_[network.branches.in_service, network.generators.in_service]
    idle = tuple(compress(network.branch_names + network.generator_names, ~in_service))
    return UsualStatuses(idle, sampler.switching().elements)


def solved_today(sampler: StateSampler, solver: Solver) -> Quantities | None:
    """Of the state at which the solver stands. None if it has no solution at its own load."""
    try:
        scenario = solver.scenario(INTACT)
    except InputError:
        return None
    point = sampler.power_flow(scenario)
    return point and Quantities(solver.system, scenario, [point])


def with_solved_slack(sampler: StateSampler, state: OperatingState, solved: Quantities) -> Solver:
    """Its loss is then that of the output which its meter reads, as in a P-V study of that state."""
    taken_mw = solved.generator_mva[0].real - solved.scenario.schedule.p_mw
    schedule = replace(state.schedule, p_mw=state.schedule.p_mw + taken_mw)
    solver = sampler.solver_at(replace(state, schedule=schedule))
    solver.scenario(INTACT)  # Branch outages are quicker to set up from this one.
    return solver


def margin_after(solver: Solver, before: Scenario, outage: Contingency) -> float:
    """In MW, as `States.after_mw` holds it."""
    if not outage.can_happen(before.closed, before.running):
        return nan
    margin, curve = follow_outage(solver, outage)
    if margin.end == NO_GENERATION:
        return -before.load_mw
    loading = assured_loading(margin, curve)
    if loading == inf:
        return nan
    if loading == 0:
        return -inf
    return (loading - 1) * margin.load_mw if curve else 0.0
