"""Operating states drawn around a case: the one sampler of every study that learns from simulations of a grid."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress
from math import inf

import numpy as np

from engine.arrays import Bools, Complexes, Floats
from engine.grid.contingencies import INTACT, Contingency
from engine.grid.known_topologies import Switching
from engine.grid.network import DEAD, SLACK, Network
from engine.powerflow.angles import RISE_DEG, Angles
from engine.powerflow.as_network import as_network
from engine.powerflow.capacitors import at_load_level
from engine.powerflow.changes import changed
from engine.powerflow.commitment import Commitment, may_be_off
from engine.powerflow.equations import K
from engine.powerflow.newton import Point
from engine.powerflow.regulation import step_sizes
from engine.powerflow.scenario import Scenario, Schedule, Stress, build_scenario
from engine.powerflow.solver import Curve, Kept, Solver
from engine.powerflow.starting import first_point
from engine.powerflow.variation import Variation

# How far a renewable unit strays from the weather that all of them share, as a share of its range.
_LOCAL_WEATHER = 0.25
_SWITCHING_DRAWS = 2000
# An hour's own outputs stand if their losses are within this share of its load of the case's losses.
_MAX_LOSS_CHANGE = 0.05
# As a share of the load. More than this goes to shunts or pumps rather than to the branches.
_MAX_LOSSES = 0.05


@dataclass(frozen=True)
class OperatingState:
    schedule: Schedule
    """Before the prior outage."""
    prior: Contingency = INTACT
    hour: int | None = None
    group: int | None = None
    """With a profile: its day, or its row if the profile is short. States that share it are held out together."""


class StateSampler:
    def __init__(self, solver: Solver, variation: Variation) -> None:
        self.solver = solver
        self.variation = variation
        network = solver.network
        system = solver.system
        units = network.generators
        today_mw = solver.schedule.p_mw
        self._unit_island = system.island[units.bus]
        self._area = np.unique(network.buses.area, return_inverse=True)[1]
        self._tap_changers = np.flatnonzero(network.regulators.branch >= 0)
        self._sink = np.array(solver.stress.sink, np.int64)
        self._renewables = np.array(variation.renewables, np.int64)
        rating = np.maximum(units.p_max_mw, today_mw)
        self._rating = np.where(np.isfinite(rating), rating, today_mw)[self._renewables]

        # Wind and sun take no part in balancing, nor under ratings in any pick-up. A slack must, whatever it is.
        passive = np.isin(np.arange(len(units.bus)), self._renewables) & (network.buses.kind[units.bus] != SLACK)
        self._system = system
        if solver.stress.ratings and passive.any():
            self._system = copy(system)
            self._system.gives_mw = system.gives_mw & ~passive
        # A unit that the case has off is started only where its cost says when.
        may_start = np.isfinite(units.cost_per_mwh) & (network.buses.kind[units.bus] != DEAD) & variation.starts_units
        profile = variation.profile
        scheduled = np.zeros(len(units.bus), bool)
        fixed = scheduled.copy()
        if profile:
            scheduled[profile.changes.targets("gen", "status").rows] = True
            fixed[profile.changes.targets("gen", "p_mw").rows] = True
        self._has_commitment = bool(profile and profile.gives_commitment)
        self._has_shunts = bool(profile and len(profile.changes.targets("bus", "shunt_mvar").rows))
        self._started_mw = _typical_mw(network, today_mw) * (scheduled & ~fixed & ~units.in_service & system.gives_mw)
        machines: Bools = (units.in_service | may_start | scheduled) & system.gives_mw & ~passive
        # Outputs that are given for some units are fixed. A whole dispatch is varied as the case's own would be.
        self._has_dispatch = self._has_commitment and bool(fixed[machines & (units.in_service | scheduled)].all())
        self._fixed = fixed & passive if self._has_dispatch else fixed
        self._in_limits = solver.stress.ratings or self._has_commitment
        free = machines & ~self._fixed
        self._free = np.flatnonzero(free & (units.in_service | scheduled))
        self._may_be_off = may_be_off(system)
        # A profile that gives every unit's output leaves the merit order nothing to decide.
        self._follows_load = variation.follows_load and bool((free & units.in_service & self._may_be_off).any())
        self._angles = Angles(system, solver.schedule)
        self._commitments = {}
        for island in np.unique(self._unit_island[machines & units.in_service]).tolist():
            here = self._unit_island == island
            rows = np.flatnonzero(here & (free if (here & free & units.in_service).any() else machines))
            self._commitments[island] = Commitment(system, rows, today_mw, ratings=self._in_limits)

    def draw(self, rng: np.random.Generator, hour: int | None = None) -> OperatingState:
        """Generation follows the load in each island. With a profile, `hour` chooses its row."""
        variation = self.variation
        profile = variation.profile
        if profile and hour is None:
            hour = profile.draw_hour(rng)
        base = self._base(hour)
        load_mva = self._load(base, rng)
        p_mw = self._output(base, rng)
        by_merit = self._follows_load and rng.random() < variation.merit_order_share
        cost_only = by_merit and variation.cost_only_share > 0 and rng.random() < variation.cost_only_share
        running = self._dispatch(base, load_mva, p_mw, rng, by_merit=by_merit, cost_only=cost_only)
        if by_merit and not (cost_only or self._has_shunts):
            base = at_load_level(self.solver.network, base, load_mva.real.sum() / self.solver.base.load_mw, rng)
        prior = INTACT
        if variation.prior_outages and rng.random() < variation.prior_share:
            prior = variation.prior_outages[rng.integers(len(variation.prior_outages))]
        settings, shunt_mvar = self._compensation(base, rng)
        schedule = replace(
            base,
            load_mva=load_mva,
            p_mw=p_mw,
            running=running,
            settings=self._taps(settings, rng),
            shunt_mvar=shunt_mvar,
            vm_set_pu=self._setpoints(base, rng),
        )
        return OperatingState(schedule, prior, hour, int(profile.groups[hour]) if profile else None)

    def _base(self, hour: int | None) -> Schedule:
        """What a state is scattered around: its hour, or else the case."""
        today = self.solver.schedule
        if hour is None or not (profile := self.variation.profile):
            return today
        scaled = replace(today, load_mva=profile.scaled(today.load_mva, hour), p_mw=today.p_mw + self._started_mw)
        return changed(scaled, profile.changes, profile.values[hour])

    def _load(self, base: Schedule, rng: np.random.Generator) -> Complexes:
        variation = self.variation
        buses = self.solver.network.buses
        load = base.load_mva
        if not variation.profile and variation.load_level != (1, 1):
            load = buses.scaled(load, rng.uniform(*variation.load_level))
        unscaled = load - buses.scalable(load)
        load = (load - unscaled) * rng.uniform(1 - variation.load_scatter, 1 + variation.load_scatter, len(load))
        if variation.area_scatter:
            load *= _factors(variation.area_scatter, self._area.max() + 1, rng)[self._area]
        if variation.reactive_scatter:
            load.imag *= _factors(variation.reactive_scatter, len(load), rng)
        return load + unscaled

    def _output(self, base: Schedule, rng: np.random.Generator) -> Floats:
        variation = self.variation
        p_mw = base.p_mw.copy()
        free = self._free
        if variation.dispatch_scatter:
            most = np.maximum(self.solver.network.generators.p_max_mw[free], p_mw[free])
            weakened = variation.weakens_dispatch_scatter
            varied = p_mw[free] * _factors(variation.dispatch_scatter, len(free), rng, weakened=weakened)
            p_mw[free] = np.minimum(varied, most) if self._in_limits else varied
        if count := len(self._renewables):
            low, high = variation.renewable_output
            weather = (rng.random() + rng.uniform(-_LOCAL_WEATHER, _LOCAL_WEATHER, count)).clip(0, 1)
            p_mw[self._renewables] = self._rating * (low + (high - low) * weather)
        p_mw[self._fixed] = base.p_mw[self._fixed]
        return p_mw

    def _dispatch(
        self,
        base: Schedule,
        load_mva: Complexes,
        p_mw: Floats,
        rng: np.random.Generator,
        *,
        by_merit: bool,
        cost_only: bool,
    ) -> Bools:
        """The units that run. Their outputs are written into `p_mw`."""
        total_mw = self._generation_mw(self.solver.schedule, load_mva)
        if self._has_dispatch:
            own_mw = self._generation_mw(base, load_mva)
            total_mw = np.where(abs(own_mw - total_mw) <= _MAX_LOSS_CHANGE * abs(total_mw), own_mw, total_mw)
        if by_merit:
            total_mw += self._added_losses_mw(load_mva)
        off = self._units_off(base.running, rng)
        running = base.running & ~off
        p_mw *= running
        others_mw = np.bincount(self._unit_island, p_mw, len(total_mw))
        for island, commitment in self._commitments.items():
            wanted_mw = total_mw[island] - others_mw[island] + p_mw[commitment.rows].sum()
            commitment.dispatch(off, running, p_mw, wanted_mw, rng, by_merit=by_merit, cost_only=cost_only)
        for island, commitment in self._commitments.items() if by_merit and not cost_only else ():
            worst = partial(self._angles.worst, island, load_mva.real, rng.uniform(*RISE_DEG))
            commitment.relieve(worst, off, running, p_mw)
        return running

    def _generation_mw(self, balanced: Schedule, load_mva: Complexes) -> Floats:
        """What each island needs for this load, if its losses are as in that schedule."""
        added_mw = np.bincount(self.solver.system.island, (load_mva - balanced.load_mva).real)
        return (added_mw + np.bincount(self._unit_island, balanced.p_mw, len(added_mw))).astype(float)

    def _added_losses_mw(self, load_mva: Complexes) -> Floats:
        """In each island. They go with the square of its load, and would otherwise all fall on the slack."""
        island = self.solver.system.island
        today = self.solver.schedule
        load_mw = np.bincount(island, today.load_mva.real)
        supply_mw = np.bincount(island, self.solver.network.buses.fixed_mva.real)
        supply_mw += np.bincount(self._unit_island, today.p_mw, len(load_mw))
        level = np.divide(np.bincount(island, load_mva.real), load_mw, np.ones(len(load_mw)), where=load_mw != 0)
        added_mw: Floats = (supply_mw - load_mw).clip(0, _MAX_LOSSES * abs(load_mw)) * (level**2 - 1)
        return added_mw

    def _units_off(self, running: Bools, rng: np.random.Generator) -> Bools:
        variation = self.variation
        off = np.zeros(len(running), bool)
        if variation.unit_outage_share and rng.random() < variation.unit_outage_share:
            most = self._most_units_off(running)
            off[rng.permutation(np.flatnonzero(running & self._may_be_off))[: rng.integers(1, most + 1)]] = True
        return off

    def _most_units_off(self, running: Bools) -> int:
        variation = self.variation
        return max(round(variation.max_units_off * np.count_nonzero(running)), 1) if variation.unit_outage_share else 0

    def _setpoints(self, base: Schedule, rng: np.random.Generator) -> Floats:
        """Units that hold one bus move as one."""
        solver = self.solver
        if not (scatter := self.variation.setpoint_scatter_pu):
            return base.vm_set_pu
        shift = rng.uniform(-scatter, scatter, solver.network.bus_count) + rng.uniform(-scatter, scatter)
        shift[self._sink] += rng.uniform(-scatter, scatter)
        return base.vm_set_pu + shift[solver.system.watched(base.closed)]

    def _taps(self, settings: Floats, rng: np.random.Generator) -> Floats:
        regulators = self.solver.network.regulators
        rows = self._tap_changers
        if not (self.variation.tap_steps and len(rows)):
            return settings
        low = regulators.lowest[rows]
        high = regulators.highest[rows]
        steps = np.rint((_factors(1, len(rows), rng) - 1) * self.variation.tap_steps)
        moved = settings.copy()
        moved[rows] += steps * step_sizes(regulators)[rows]
        moved[rows] = moved[rows].clip(np.minimum(low, settings[rows]), np.maximum(high, settings[rows]))
        return moved

    def _compensation(self, base: Schedule, rng: np.random.Generator) -> tuple[Floats, Floats | None]:
        """Switched shunts move by whole blocks, up to the scatter's share of their range. Failing any, fixed ones."""
        scatter = self.variation.shunt_scatter
        network = self.solver.network
        regulators = network.regulators
        if not scatter:
            return base.settings, base.shunt_mvar
        rows = np.flatnonzero(regulators.branch < 0)
        if not len(rows):
            added = base.shunt_mva(network).imag * (_factors(scatter, network.bus_count, rng) - 1)
            return base.settings, added if base.shunt_mvar is None else added + base.shunt_mvar
        low = regulators.lowest[rows]
        high = regulators.highest[rows]
        step = regulators.step[rows]
        move = (_factors(scatter, len(rows), rng) - 1) * (high - low)
        settings = base.settings.copy()
        blocks = np.floor(move / np.where(step > 0, step, 1) + rng.random(len(rows)))
        settings[rows] = (settings[rows] + np.where(step > 0, blocks * step, move)).clip(low, high)
        return settings, base.shunt_mvar

    def switching(self) -> Switching:
        """What its states switch, apart from their prior outages."""
        variation = self.variation
        today = self.solver.schedule
        network = self.solver.network
        rng = np.random.default_rng(0)
        # Where only maintenance switches anything, no further draw can pass one that has the most units off.
        bound = inf if variation.profile or self._follows_load else self._most_units_off(today.running)
        draws = []
        for _ in range(_SWITCHING_DRAWS):
            drawn = self.draw(rng).schedule
            draws.append(np.concatenate([drawn.closed != today.closed, drawn.running != today.running]))
            if draws[-1].sum() >= bound:
                break
        switched = np.array(draws)
        ever = switched.sum(axis=0) > 0
        if profile := variation.profile:
            for kind, first, before in ("branch", 0, today.closed), ("gen", len(today.closed), today.running):
                columns, rows = profile.changes.targets(kind, "status")
                ever[first + rows] |= (profile.values[:, columns] == ~before[rows]).any(axis=0)
        if variation.unit_outage_share:
            ever[len(today.closed) :] |= today.running & self._may_be_off
        names = compress(network.branch_names + network.generator_names, ever)
        branches = switched[:, : len(today.closed)]
        return Switching(tuple(names), int(switched.sum(axis=1).max()), int(branches.sum(axis=1).max()))

    def scenario(self, state: OperatingState, contingency: Contingency = INTACT) -> Scenario:
        """The state after a contingency. Raises InputError where no generator is left."""
        return build_scenario(self._system, self.solver.stress, contingency.after(state.prior), state.schedule)

    def power_flow(self, scenario: Scenario) -> Point | None:
        """A state's solution at its own load. Where it has none, this gives up far sooner than a curve does."""
        solver = self.solver
        if not (points := solver.curve(solver.intact).points):
            return None
        start = points[0]
        guess = start.z.copy()
        guess[K] = 1
        return first_point(solver.system, scenario, guess, start.limit, start.folds, solver.stop, or_lighter=False)

    def solver_at(self, state: OperatingState) -> Solver:
        """A solver whose `scenario(contingency)` starts from this state, for all that takes a solver."""
        return _SolverAtState(self, state)

    def network_at(self, state: OperatingState) -> Network:
        """The state as a case of its own, not yet solved. Raises InputError where no generator is left."""
        return as_network(self.solver.network, self.scenario(state))


def _typical_mw(network: Network, today_mw: Floats) -> Floats:
    """What each unit would give if it were loaded like those that run today, or else what they give on average."""
    rating = network.generators.p_max_mw
    rated = np.isfinite(rating) & (today_mw > 0)
    loading = min(today_mw[rated].sum() / max(rating[rated].sum(), 1e-9), 1) if rated.any() else 1
    return np.where(np.isfinite(rating), rating, today_mw.mean()).clip(min=0) * loading


def _factors(scatter: float, count: int, rng: np.random.Generator, *, weakened: bool = True) -> Floats:
    return 1 + scatter * (rng.random() if weakened else 1) * rng.uniform(-1, 1, count)


class _SolverAtState(Solver):
    """It shares all that the case's solver has prepared, so it costs nothing to make."""

    def __init__(self, sampler: StateSampler, state: OperatingState) -> None:
        vars(self).update(vars(sampler.solver), intact=sampler.solver.intact, schedule=state.schedule)
        self._sampler = sampler
        self._state = state

    def with_stress(self, stress: Stress) -> Solver:
        sampler = copy(self._sampler)
        sampler.solver = sampler.solver.with_stress(stress)
        return sampler.solver_at(self._state)

    def scenario(self, contingency: Contingency, schedule: Schedule | None = None) -> Scenario:
        state = self._state
        if schedule is not None:
            return self._sampler.scenario(replace(state, schedule=schedule), contingency)
        if contingency == INTACT:
            return self._before
        # Rewiring is far quicker than building, once there is a scenario to rewire.
        if "_before" in vars(self) and self.only_opens(contingency):
            return self._before.opened(self.system, contingency.branches)
        return self._sampler.scenario(state, contingency)

    def only_opens(self, contingency: Contingency) -> bool:
        state = self._state
        as_in_case = state.prior == INTACT and state.schedule.closed is self._sampler.solver.schedule.closed
        return as_in_case and super().only_opens(contingency)

    def curve(self, scenario: Scenario) -> Curve:
        """Once the state's own curve is traced, it guides those of its outages."""
        if scenario is not vars(self).get("_before"):
            return super().curve(scenario)
        if scenario is not self.intact:
            self._kept = Kept(super().curve(scenario))
            self.intact = scenario
        return super().curve(scenario)

    @cached_property
    def _before(self) -> Scenario:
        return self._sampler.scenario(self._state)
