"""Labelled states along P-V curves, with as many of each class."""

from dataclasses import dataclass, field, replace
from math import inf, nan
from typing import NamedTuple

import numpy as np

from engine.arrays import Bools, Floats
from engine.grid.contingencies import INTACT, Contingency
from engine.powerflow.equations import VOLTS
from engine.powerflow.meters import Meters
from engine.powerflow.regulation import State
from engine.powerflow.scenario import TEXTBOOK, build_scenario
from engine.powerflow.solver import Curve, Solver
from engine.powerflow.states import OperatingState, StateSampler
from engine.voltage.curves import curve_to_nose
from engine.voltage.rules.classes import Edges
from engine.voltage.screen import Screen
from engine.voltage.worst_outage import Worst, worst_outage

# Normal states are sampled down to this share of today's stressed load, or of the nose's if that is less.
LIGHTEST_LOAD = 0.25
# Units that cannot absorb enough drive a very light grid to voltages that no meter will ever read.
_HIGHEST_VM_PU = 1.6
# The margin of a state after whose worst outage no load at all has a solution.
NO_SOLUTION_PCT = -100.0
# Where only a lighter grid survives an outage, it is sampled down to this share of the load that just does.
_MIN_LEVEL = 0.7


@dataclass(frozen=True)
class Sampling:
    points_per_band: int = 15
    published: bool = False
    """Even steps in the three published bands, as in the paper. Otherwise points are random, and cover light loads."""
    noise: bool = False
    screen: Screen | None = None
    """If given, a state's margin is the least that it would have after one of its outages."""
    edges: Edges = field(default_factory=Edges)
    steered: bool = False
    """Whether each curve gives further states near the edges, which cost little once its worst outage is known."""
    only_the_hour: bool = False
    """Whether an hour of a series gives one state, at its own load."""


class Sampled(NamedTuple):
    """The states on one curve."""

    readings: Floats
    margin_pct: Floats
    margin_mw: Floats
    load_mw: Floats
    """The sink's, or the whole load."""
    steered: Bools
    state: OperatingState
    worst: Contingency
    missed_mw: float
    """By how much the screen overstated the margin. NaN unless that was checked."""

    def margins(self, edges: Edges) -> Floats:
        return self.margin_mw if edges.in_mw else self.margin_pct


_Part = tuple[Floats, Floats, Floats, Floats, Bools]
"""The arrays of `Sampled`."""


def sample_curve(
    sampler: StateSampler,
    meters: Meters,
    contingency: Contingency,
    sampling: Sampling,
    rng: np.random.Generator,
    *,
    check_screen: bool = False,
) -> Sampled | None:
    """None if the curve fails.

    Where a whole transfer collapses after its worst outage, it is also sampled with every load lighter: once on each
    side of the level that survives.
    """
    state = sampler.draw(rng)
    solver = sampler.solver_at(state)
    curve = curve_to_nose(solver, contingency)
    if curve is None:
        return None
    screen = sampling.screen
    worst = screen.worst(solver, curve) if screen else Worst(inf)
    missed_mw = nan
    if screen and check_screen:
        screened, worst = worst, worst_outage(solver, curve, screen.outages)
        missed_mw = screened.missed_mw(worst, curve)
    parts = [_along(solver, state, curve, worst, meters, contingency, sampling, rng)]
    if screen and worst.every_load_lightened and not sampling.only_the_hour:
        for level in (rng.uniform(worst.loading, 1), worst.loading * rng.uniform(_MIN_LEVEL, 1)):
            load_mva = solver.network.buses.scaled(state.schedule.load_mva, level)
            p_mw = state.schedule.p_mw * load_mva.real.sum() / state.schedule.load_mva.real.sum()
            lighter = replace(state, schedule=replace(state.schedule, load_mva=load_mva, p_mw=p_mw), hour=None)
            solver = sampler.solver_at(lighter)
            if curve := curve_to_nose(solver, contingency):
                left = screen.worst(solver, curve)
                parts.append(_along(solver, lighter, curve, left, meters, contingency, sampling, rng))
    if not (found := [part for part in parts if part]):
        return None
    joined = map(np.concatenate, zip(*found, strict=True)) if len(found) > 1 else found[0]
    readings, margin_pct, margin_mw, load_mw, steered = joined
    if sampling.noise:
        readings += rng.standard_normal(readings.shape) * meters.error_sd
    return Sampled(readings, margin_pct, margin_mw, load_mw, steered, state, worst.outage, missed_mw)


def _along(
    solver: Solver,
    state: OperatingState,
    curve: Curve,
    worst: Worst,
    meters: Meters,
    contingency: Contingency,
    sampling: Sampling,
    rng: np.random.Generator,
) -> _Part | None:
    if worst.every_load_lightened or worst.loading == 0:
        return _collapsing(solver, state, curve, worst, meters, sampling, rng)
    k_max = min(curve.k_max, worst.loading)
    scenario = curve.scenario
    # The loading that one MW, or one point, of margin takes.
    per_unit = 1 / (scenario.load_mw if sampling.edges.in_mw else scenario.margin_pct(scenario.load_mw, k_max))
    loadings = _with_the_hour(state, sampling, k_max - per_unit * _margins(curve, k_max, per_unit, sampling, rng))
    steered = k_max - per_unit * _near_edges(sampling, rng)
    loadings = np.concatenate([loadings, steered])
    parts = [(curve, loadings)]
    if (
        not sampling.published
        and contingency == state.prior == INTACT
        and solver.stress.ratings
        and not solver.stress.sink
        and rng.random() < 0.5
    ):
        # An ordinary power flow lets the slack pass its reactive limits. Light states as it gives them are normal too.
        light = loadings < min(1, k_max - per_unit * sampling.edges.bands[1])
        ordinary = build_scenario(solver.system, TEXTBOOK, INTACT, curve.states[0][0].schedule)
        parts = [(solver.curve(ordinary), loadings[light]), (curve, loadings[~light])]
    found = [_credible(solver.states_at(*part)) for part in parts]
    if not (solved := [solver.quantities(states) for states in found if states]):
        return None
    readings = np.concatenate([meters.read(part) for part in solved])
    k = np.concatenate([part.k for part in solved])
    margin_mw = (k_max - k) * scenario.load_mw
    load_mw = scenario.sink_mw + (k - 1) * scenario.load_mw
    return readings, scenario.margin_pct(margin_mw, k_max), margin_mw, load_mw, (k[:, None] == steered).any(axis=1)


def _collapsing(
    solver: Solver,
    state: OperatingState,
    curve: Curve,
    worst: Worst,
    meters: Meters,
    sampling: Sampling,
    rng: np.random.Generator,
) -> _Part | None:
    """States from light load to the nose of a curve, none of which survives its worst outage."""
    floor = curve.scenario.lightest
    lightest = floor + LIGHTEST_LOAD * (min(curve.k_max, 1) - floor)
    loadings = _with_the_hour(state, sampling, rng.uniform(lightest, curve.k_max, sampling.points_per_band))
    if not (states := _credible(solver.states_at(curve, loadings))):
        return None
    solved = solver.quantities(states)
    margin_pct, margin_mw = collapsed_margin(worst, curve.scenario.load_mw)
    load_mw = curve.scenario.sink_mw + (solved.k - 1) * curve.scenario.load_mw
    count = len(states)
    return meters.read(solved), np.full(count, margin_pct), np.full(count, margin_mw), load_mw, np.zeros(count, bool)


def collapsed_margin(worst: Worst, load_mw: float) -> tuple[float, float]:
    """In % and in MW. It is every load that must fall, so the share is of the whole."""
    margin_pct = 100 * (1 - 1 / worst.loading) if worst.loading else NO_SOLUTION_PCT
    return margin_pct, load_mw * margin_pct / (100 - margin_pct)


def _with_the_hour(state: OperatingState, sampling: Sampling, loadings: Floats) -> Floats:
    """An hour of a profile or a series is sampled at its own load too, since that is what the rules will meet."""
    if sampling.only_the_hour:
        return np.ones(1)
    return loadings if state.hour is None else np.r_[loadings, 1.0]


def _credible(states: list[State]) -> list[State]:
    return [(scenario, point) for scenario, point in states if point.z[VOLTS].max() < _HIGHEST_VM_PU]


def _near_edges(sampling: Sampling, rng: np.random.Generator) -> Floats:
    """Margins in the unit of the edges. None unless the sampling is steered."""
    edges = sampling.edges
    if not sampling.steered:
        return np.empty(0)
    at = np.repeat([edges.emergency, edges.alert], 2 * sampling.points_per_band)
    return at + edges.width * rng.uniform(-0.5, 0.5, len(at))


def _margins(curve: Curve, k_max: float, per_unit: float, sampling: Sampling, rng: np.random.Generator) -> Floats:
    """In the unit of the edges."""

    def spread(count: int, low: float, high: float, *, crowded: bool = False) -> list[float]:
        """One point in each of so many equal parts of the range, or in parts that are `crowded` towards `low`."""
        places = [0.5] * count if sampling.published else rng.random(count).tolist()
        shares = ((part + place) / count for part, place in enumerate(places))
        return [low + (high - low) * (share * share if crowded else share) for share in shares]

    def some(mean: float) -> int:
        """A whole number that is so many on average."""
        return int(mean + (0 if sampling.published else rng.random()))

    edges = sampling.edges
    lowest, highest = edges.bands
    count = sampling.points_per_band
    light = 0 if sampling.published else some(count / 4)
    # Judged by its worst outage, a state can have a negative margin and still be solvable as it stands.
    at_nose = (k_max - curve.k_max) / per_unit
    overloaded = some(count / 2) if at_nose < lowest else 0
    floor = curve.scenario.lightest
    lightest = max((k_max - floor - LIGHTEST_LOAD * (min(k_max, 1) - floor)) / per_unit, highest)
    return np.array(
        spread(overloaded, lowest, at_nose, crowded=True)
        + spread(count - overloaded, lowest, edges.emergency)
        + spread(count, edges.emergency, edges.alert)
        + spread(count - light, edges.alert, highest)
        + spread(light, highest, lightest, crowded=True)
    )
