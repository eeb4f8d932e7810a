"""The steps of transient rules that simulate: they settle the faults and the clearing time, and label samples."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from math import ceil, isnan
from typing import TypedDict

import numpy as np

from engine.arrays import Array, Bools, Floats, Ints
from engine.errors import InputError
from engine.grid.network import Network
from engine.learn.evaluation.states import LabelledState
from engine.learn.models.predictor import Predictor
from engine.learn.models.rule_model import RuleModel
from engine.learn.samples import Samples
from engine.learn.steps.folds import fresh_count
from engine.measurements.telemetry import TelemetryCheck
from engine.powerflow.settings import StressSettings
from engine.powerflow.variation import Variation
from engine.transient.disturbances import Disturbance, require_rest
from engine.transient.dynamics import Dynamics
from engine.transient.fleet import Fleet
from engine.transient.rules.sampling import Experiment, Sampler, longest_clearing
from engine.transient.rules.settings import CHOSEN_FAULTS, TransientRulesSettings
from engine.transient.rules.sites import near_large_units
from engine.transient.simulator import Start
from engine.transient.swings import FAILED, UNSTABLE
from engine.workflow.steps import Chunking, Outcome, Step, Workflow

SIMULATION_STEPS = (
    Step("plan", "Starting the machines"),
    Step("screen_faults", "Screening the faults", chunked=True),
    Step("choose_faults", "Choosing the faults", 0.1, optional=True),
    Step("try_states", "Trying clearing times", 3, chunked=True),
    Step("choose_clearing", "Choosing the clearing time", 0.1, optional=True),
    Step("simulate", "Simulating the faults", 50, chunked=True),
)
_CHUNK_S = 1.0
_MAX_CHUNK = 400
_TRIAL_STATES = 64
_RUNS_PER_LIMIT = 8
_AUDITED_PER_STATE = 5


class Chosen(TypedDict, total=False):
    """The settings that were left empty, and that the workflow chose for itself."""

    faults: tuple[str, ...]
    clearing_high_s: float
    missed_cost: float


@dataclass(frozen=True)
class Plan:
    screening: Chunking
    trials: Chunking
    states: Chunking
    fresh: Chunking


@dataclass(frozen=True)
class Simulated:
    """A row for each sample, those that broke down included."""

    values: Floats
    outcomes: Array
    notes: dict[str, Array]
    max_output_mw: Floats
    """Of each unit, in any of the states."""

    @classmethod
    def joined(cls, parts: Sequence["Simulated"]) -> "Simulated":
        notes = {name: np.concatenate([part.notes[name] for part in parts]) for name in parts[0].notes}
        values = np.concatenate([part.values for part in parts])
        outcomes = np.concatenate([part.outcomes for part in parts])
        return cls(values, outcomes, notes, np.max([part.max_output_mw for part in parts], axis=0))

    @property
    def failed(self) -> Bools:
        # A run that broke down after it had lost synchronism may still lack the readings of its last instants.
        return (self.outcomes == FAILED) | np.isnan(self.values).any(axis=1)

    @property
    def labels(self) -> Ints:
        return 1 * (self.outcomes == UNSTABLE)

    def only(self, rows: Bools) -> "Simulated":
        notes = {name: column[rows] for name, column in self.notes.items()}
        return Simulated(self.values[rows], self.outcomes[rows], notes, self.max_output_mw)


class SimulationSteps(Workflow[Outcome]):
    def __init__(self, network: Network, dynamics: Dynamics, settings: TransientRulesSettings) -> None:
        self.network = network
        self.dynamics = dynamics
        self.settings = settings
        self._settled: dict[Step, TransientRulesSettings] = {}

    @cached_property
    def planned(self) -> Plan:
        return self.result(self.plan)

    @cached_property
    def fleet(self) -> Fleet:
        return self.settings.checked_fleet(self.network, self.dynamics)

    @cached_property
    def variation(self) -> Variation:
        return self.settings.variation(self.network)

    def chosen(self) -> Chosen:
        """By the steps so far."""
        chosen = Chosen()
        for part in (*self.results(self.choose_faults), *self.results(self.choose_clearing)):
            chosen |= part
        return chosen

    def settled(self) -> TransientRulesSettings:
        """It is kept for each step, since what was chosen is read from the earlier steps' files."""
        if (step := self.run.step) not in self._settled:
            self._settled[step] = replace(self.settings, **self.chosen())
        return self._settled[step]

    def sampler(self, experiment: Experiment | None = None, settings: TransientRulesSettings | None = None) -> Sampler:
        """`settings` may give other substitutes."""
        settings = settings or self.settings
        stress = StressSettings(assumptions=settings.assumptions, q_limits=settings.q_limits)
        solver = stress.solver(self.network, self.stop)
        experiment = experiment or self.settled().experiment(self.fleet)
        return Sampler(solver, settings.simulator(solver, self.dynamics), self.variation, experiment)

    def plan(self) -> Plan:
        settings = self.settings
        runs = settings.runs_per_state(self.network)
        require_rest(self.sampler().base)
        runs_per_chunk = _CHUNK_S / settings.seconds_per_run(self.network, self.dynamics)

        def chunking(items: int, runs_each: int) -> Chunking:
            return Chunking(items, int(np.clip(runs_per_chunk / runs_each, 1, _MAX_CHUNK)))

        screened = len(near_large_units(self.network).buses) if settings.chooses_faults else 0
        tried = 0 if settings.clearing_high_s or settings.only_sequences else _TRIAL_STATES
        plan = Plan(
            screening=chunking(screened, _RUNS_PER_LIMIT),
            trials=chunking(tried, _RUNS_PER_LIMIT * (runs if settings.preventive else 1)),
            states=chunking(settings.state_count, runs),
            fresh=chunking(fresh_count(settings.state_count), runs),
        )
        self.schedule(self.screen_faults, plan.screening.count)
        self.schedule(self.choose_faults, screened > 0)
        self.schedule(self.try_states, plan.trials.count)
        self.schedule(self.choose_clearing, tried > 0)
        self.schedule(self.simulate, plan.states.count)
        return plan

    def screen_faults(self, chunk: int) -> dict[str, float]:
        """The rough clearing time at some buses."""
        sampler = self.sampler()
        sites = near_large_units(self.network)
        places = sites.extremes()
        faults = [sampler.completed(places[item], 0) for item in self.planned.screening.items_in(chunk)]
        return {sites.name_of(self.network, fault): sampler.rough_limit(sampler.base, [fault]) for fault in faults}

    def choose_faults(self) -> Chosen:
        limits = {bus: limit for part in self.results(self.screen_faults) for bus, limit in part.items()}
        buses = list(limits)
        worst = tuple(buses[at] for at in np.argsort(list(limits.values()), kind="stable")[:CHOSEN_FAULTS])
        self.log(f"The most severe faults near the large units are at {', '.join(worst)}.")
        return Chosen(faults=worst)

    def try_states(self, chunk: int) -> Floats:
        """The rough clearing time in some states."""
        sampler = self.sampler()
        tried = None if self.settings.preventive else 1
        states = filter(None, map(sampler.state, self.planned.trials.items_in(chunk)))
        return np.array([sampler.rough_limit(state.start, state.faults[:tried]) for state in states])

    def choose_clearing(self) -> Chosen:
        limits = np.concatenate(list(self.results(self.try_states)))
        longest = longest_clearing(limits, None if self.settings.preventive else self.settings.clearing_low_s)
        self.log(f"The longest clearing time will be {longest:g} s.")
        return Chosen(clearing_high_s=longest)

    def simulate(self, chunk: int) -> Simulated | None:
        return self._simulate(self.planned.states.items_in(chunk))

    def simulate_fresh(self, chunk: int) -> Simulated | None:
        return self._simulate(self.planned.states.items + item for item in self.planned.fresh.items_in(chunk))

    def _simulate(self, states: Iterable[int]) -> Simulated | None:
        sampler = self.sampler()
        if not (samples := [sample for number in states for sample in sampler.samples(number)]):
            return None
        readings = np.array([sample.readings for sample in samples])
        notes = {name: np.array([sample.notes[name] for sample in samples]) for name in samples[0].notes}
        if telemetry := TelemetryCheck.of(sampler.attributes):
            checked = sampler.values(readings, telemetry.attributes)
            notes |= {each.name: values for each, values in zip(telemetry.attributes, checked.T, strict=True)}
        outcomes = np.array([sample.outcome for sample in samples])
        return Simulated(
            sampler.values(readings), outcomes, notes, np.max([each.output_mw for each in samples], axis=0)
        )

    def replay(self, samples: Samples, row: int) -> tuple[Start, Disturbance]:
        """The state and the fault of a sample, whose curves are not kept. The settings must hold what was `chosen`."""
        notes = samples.notes
        sampler = self.sampler(self.settings.experiment(self.fleet))
        if (state := sampler.state(int(notes["state"][row]))) is None:
            raise InputError("That sample's operating state no longer solves.")
        # The faults at the two ends of a contingency differ only in their numbers.
        number = int(notes["fault_number"][row])
        for fault in (*state.faults[number : number + 1], *state.faults):
            found = sampler.described(fault)
            at_place = isnan(found["position_pct"]) or found["position_pct"] == notes["position_pct"][row]
            if at_place and all(found[name] == notes[name][row] for name in ("fault", "clearing_s")):
                return state.start, sampler.completed(fault, found["clearing_s"], trip=bool(notes["tripped"][row]))
        raise InputError("That sample's fault is no longer among those of its operating state.")

    def fresh_states(self, model: Predictor, count: int, rng: np.random.Generator) -> Iterator[LabelledState]:
        """States varied as the model's own were, with faults at fresh places. The settings must hold its `chosen`."""
        # The seed is beyond any that a study can have, so no state is one that was learned from.
        seed, first = rng.integers(2**32, 2**62, 2).tolist()
        own = self.settings.experiment(self.fleet)
        sampler = self.sampler(replace(own, faults_per_state=_AUDITED_PER_STATE, same_faults=False, seed=seed))
        needed = {*model.measurements, *(model.optional_measurements if isinstance(model, RuleModel) else ())}
        # Another network may have units out of service that ran in the model's own.
        idle = compress(self.network.generator_names, ~self.network.generators.in_service)
        zeros = dict.fromkeys(
            needed & {f"{unit}.{part}" for unit in idle for part in ("status", "p_mw", "q_mvar")}, 0.0
        )
        each_counts = own.preventive or self.variation.takes_hours_in_turn
        for state in range(count if each_counts else ceil(count / _AUDITED_PER_STATE)):
            for sample in sampler.samples(first + state):
                if sample.outcome != FAILED:
                    readings = zip(sampler.measurements, sample.readings.tolist(), strict=True)
                    snapshot = zeros | {name: value for name, value in readings if name in needed and not isnan(value)}
                    yield LabelledState(snapshot, sample.outcome, sample.notes["state_group"], sample.notes["fault"])
