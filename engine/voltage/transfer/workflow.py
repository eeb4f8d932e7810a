"""Transfer limits: the limit in thousands of states, and a short equation for each outage that can bind."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from engine.arrays import Floats
from engine.errors import InputError, name_some
from engine.grid.contingencies import INTACT, Contingency, Outage, resolve
from engine.learn.evaluation.states import LabelledState
from engine.learn.models.predictor import Predictor
from engine.measurements.attributes import Attribute, measurements_of
from engine.measurements.quantities import PLAUSIBLE
from engine.powerflow.meters import Meters
from engine.powerflow.states import StateSampler
from engine.powerflow.variation import Variation
from engine.results import ModelInfo, TrainingResult
from engine.voltage.curves import curve_seconds
from engine.voltage.large_grids import MAX_VALUES, WEIGHING_STEPS, ScaledWorkflow
from engine.voltage.screen import MISS_MW
from engine.voltage.severity.model import CLASSES, SECURE
from engine.voltage.severity.simulation import usual_statuses
from engine.voltage.severity.topologies import UsualStatuses
from engine.voltage.transfer.bounds import CAUSE_WORDS
from engine.voltage.transfer.calibration import Calibration
from engine.voltage.transfer.case import Case, flow_attribute, sampled_variation, study_case
from engine.voltage.transfer.equations import status_of
from engine.voltage.transfer.fitting import Draft, binding_outages, draft_equation
from engine.voltage.transfer.fresh import labelled_states
from engine.voltage.transfer.model import TransferLimitModel
from engine.voltage.transfer.rounding import rounded
from engine.voltage.transfer.screen import PilotState, Screen
from engine.voltage.transfer.settings import USUAL_STATES, Size, TransferLimitsSettings
from engine.voltage.transfer.simulation import Simulator, States
from engine.voltage.transfer.summary import ScreenSummary, TransferSummary, basis_of
from engine.voltage.transfer.swings import Swings
from engine.voltage.transfer.telemetry import load_pattern
from engine.voltage.transfer.terms import Candidates, candidates
from engine.voltage.transfer.training_set import TrainingSet
from engine.voltage.transfer.tuning import tune
from engine.voltage.transfer.validation import Validation
from engine.workflow.steps import Chunking, Step
from engine.workflow.tables import Tables

_CHUNK_SECONDS = 1.5


@dataclass(frozen=True)
class Plan:
    screen: Screen
    candidates: Candidates
    usual: UsualStatuses


Result = TrainingResult[TransferSummary]


def _chunking(count: int, seconds: float) -> Chunking:
    return Chunking(count, max(int(_CHUNK_SECONDS / seconds), 1))


class TransferLimits(ScaledWorkflow[Result]):
    settings: TransferLimitsSettings
    steps = (
        *WEIGHING_STEPS,
        Step("solve_case", "Finding the limit today"),
        Step("pilot", "Trying every outage in a pilot of states", 12, chunked=True),
        Step("plan", "Choosing the outages and the terms to try"),
        Step("sample", "Finding each state's limit", 70, chunked=True),
        Step("check", "Checking the screen against every outage's curve", 9, chunked=True),
        Step("gather", "Assembling the states"),
        Step("learn", "Fitting an equation for each outage", 3, chunked=True),
        Step("finish", "Calibrating the offset", 3),
    )

    @property
    def swings(self) -> Swings | None:
        """A workflow that has dynamic data gives these, where transient instability is a cause."""
        return None

    @cached_property
    def size(self) -> Size:
        run_seconds = self.swings.seconds_per_run if self.swings else 0
        seconds = curve_seconds(self.network, self.solver.stress)
        left_out = len(self.outages) - 1 - self.kept_count
        return self.settings.size(self.network.bus_count, seconds, 1 + self.kept_count, left_out, run_seconds)

    @property
    def chosen(self) -> dict[str, float]:
        states = self.size.states[0]
        return super().chosen | ({"states": states} if not self.settings.states and states < USUAL_STATES[1] else {})

    @property
    def refusal(self) -> str:
        found = candidates(self.solver, self._everyday, (), (), ())
        readings = len({*found.statuses, *(name for term in found.terms for name in term.weights)})
        if (states := self.size.states[0]) * readings <= MAX_VALUES:
            return ""
        return (
            f"{states:,} states of about {readings:,} measurements are over the limit of {MAX_VALUES:,} values. "
            "Lower `states`, or name a smaller `sink`."
        )

    def solve_case(self) -> Case:
        self.plan_kept(effort=1)
        self.check_settings()
        case = study_case(self.solver, self.kept[1:], self.settings, self.size.states[0], self.swings)
        today = case.today
        if case.uncovered:
            self.log(f"Left out, since no load in the sink survives them in the case: {name_some(case.uncovered, 20)}.")
        self.log(
            f"Today's flow is {today.flow_mw:,.0f} MW. Its limit is {today.limit_mw:,.0f} MW, set by "
            f"{CAUSE_WORDS[today.cause]} with {today.binding}{'' if today.binding == INTACT.name else ' out'}."
        )
        self.schedule(self.pilot, _chunking(*self.size.pilot).count)
        return case

    def check_settings(self) -> None:
        """Raises InputError where the ties, the states or the terms do not suit the network."""
        flow_attribute(self.solver)
        variation = self.settings.variation(self.network) if self.settings.prior_outages else self._everyday
        if self.settings.terms:
            switched = StateSampler(self.solver, variation).switching().elements
            candidates(self.solver, variation, (), switched, self.settings.terms)

    @cached_property
    def _everyday(self) -> Variation:
        return sampled_variation(self.network, self.settings, ())

    @cached_property
    def case(self) -> Case:
        return self.result(self.solve_case)

    @cached_property
    def simulator(self) -> Simulator:
        return self._simulator(self.kept, self.case.priors, self.case.uncovered, self.settings.seed)

    def _simulator(
        self, outages: Sequence[Contingency], priors: Sequence[Contingency], uncovered: Sequence[str], seed: int
    ) -> Simulator:
        sampler = StateSampler(self.solver, sampled_variation(self.network, self.settings, priors))
        covered = [outage for outage in outages[1:] if outage.name not in uncovered]
        return Simulator(sampler, covered, self.settings.causes, seed, self.swings)

    def _stoppable(self) -> Simulator:
        """A worker keeps the simulator from chunk to chunk, and each chunk has a stop flag of its own."""
        self.simulator.sampler.solver.stop = self.stop
        return self.simulator

    def pilot(self, chunk: int) -> list[PilotState]:
        return self._stoppable().pilot(_chunking(*self.size.pilot).items_in(chunk), self.case.near)

    def plan(self) -> Plan:
        simulator = self._stoppable()
        pilot = [PilotState(self.case.near, None), *(state for part in self.results(self.pilot) for state in part)]
        screen = Screen.from_pilot(simulator.outages, pilot)
        near = {name for state in pilot for name in state.near}
        focus = [*(outage for outage in simulator.outages if outage.name in near), *self.case.priors]
        usual = usual_statuses(simulator.sampler)
        weak = {state.weakest_bus for state in pilot if self.is_large}
        found = candidates(self.solver, simulator.sampler.variation, focus, usual.switched, self.settings.terms, weak)
        self.schedule(self.sample, _chunking(*self.size.states).count)
        self.schedule(self.check, _chunking(*self.size.checked).count)
        self.log(
            f"Each state tries {len(screen.shortlist):,} of the {len(simulator.outages):,} outages, and any other "
            f"whose sensitivity is unusual there. The equations choose among {len(found.terms):,} terms."
        )
        return Plan(screen, found, usual)

    @cached_property
    def planned(self) -> Plan:
        return self.result(self.plan)

    @cached_property
    def flow(self) -> Attribute:
        return flow_attribute(self.solver)

    @cached_property
    def _pattern(self) -> list[Attribute]:
        return load_pattern(self.network, self.solver.stress.sink)

    @cached_property
    def _meters(self) -> Meters:
        found = self.planned.candidates
        terms = [name for term in (*found.terms, *found.totals) for name in term.weights]
        priors = [name for prior in self.case.priors for name in prior.statuses(self.network)]
        ties = [status_of(name) for name in self.flow.inputs]
        names = *self.flow.inputs, *ties, *terms, *found.statuses, *priors, *measurements_of(self._pattern)
        return Meters(self.network, list(dict.fromkeys(names)))

    def sample(self, chunk: int) -> States:
        numbers = _chunking(*self.size.states).items_in(chunk)
        return self._stoppable().simulate(numbers, self.planned.screen, self._meters)

    def check(self, chunk: int) -> Floats:
        numbers = _chunking(*self.size.checked).items_in(chunk)
        return self._stoppable().missed_mw(numbers, self.planned.screen, self.left_out)

    def gather(self) -> tuple[States, list[str]]:
        """With the outages that get an equation."""
        states = States.join(list(self.results(self.sample)))
        drawn = self.size.states[0]
        states.require_enough(drawn)
        self.log(
            f"{len(states.number):,} states. Another {drawn - len(states.number):,} had no solution before any "
            f"contingency. In {np.sum(~states.has_limit):,}, some outage was not survived with any load in the sink."
        )
        outages = binding_outages(self._data(states.of(~states.held_out)))
        self.schedule(self.learn, len(outages))
        return states, outages

    def _data(self, states: States) -> TrainingSet:
        error_sd = self._meters.error_sd * self.settings.noise
        return TrainingSet(states, self.planned.candidates, self._meters.measurements, error_sd, self.settings.seed)

    @cached_property
    def _gathered(self) -> tuple[States, list[str]]:
        return self.result(self.gather)

    @cached_property
    def training_set(self) -> TrainingSet:
        states = self._gathered[0]
        return self._data(states.of(~states.held_out))

    def learn(self, chunk: int) -> Draft:
        return draft_equation(self.training_set, self._gathered[1][chunk], self.settings.max_terms, self.stop)

    def finish(self) -> Result:
        drafts = tune(self.training_set, list(self.results(self.learn)), self.settings.risk)
        equations, terms = rounded(self.training_set, drafts)
        states, binding = self._gathered
        network = self.network
        sink = np.isin(np.arange(network.bus_count), self.solver.stress.sink)
        touching = compress(network.branch_names, sink[network.branches.from_bus] | sink[network.branches.to_bus])
        own = [f"{name}.status" for name in touching]
        own += [name for outage in self.outages if outage.name in binding for name in outage.statuses(network)]
        priors = {prior.name: statuses for prior in self.case.priors if (statuses := prior.statuses(network))}
        uncovered = tuple(self.case.uncovered)
        calibration = Calibration(
            self._data(states), equations, terms, self.flow, self._pattern, priors, own, self.planned.usual, uncovered,
            self.settings.risk_pct,
        )  # fmt: skip
        units = {f"{name}.status" for name in compress(network.generator_names, sink[network.generators.bus])}
        validation = Validation(calibration, [name for name in self._meters.measurements if name in units])
        summary = self._summary(validation)
        if unlearned := [prior.name for prior in self.case.priors if prior.name not in calibration.offsets]:
            self.log(
                f"The model does not answer with {name_some(unlearned, 10)} out already: too few such states have a "
                "limit. List fewer prior outages, or give them more states."
            )
        gain = summary.gain
        self.log(
            f"{len(equations)} equations give away {gain.given_away_mw:,.0f} MW on average, where one fixed limit "
            f"gives away {gain.fixed_given_away_mw:,.0f} MW. They are unsafe in {gain.unsafe_share:.1%} of held-out "
            f"states. The screen missed in {summary.screen.misses} of {summary.screen.checked} checked states."
        )
        schemes = {"unseen_states": validation.metrics()}
        return TrainingResult(
            validation.model, self._info(validation.model), schemes, Tables(validation.tables()), summary
        )

    def _summary(self, validation: Validation) -> TransferSummary:
        missed_mw = np.concatenate(list(self.results(self.check)))
        tried = len(self.simulator.outages), len(self.planned.screen.shortlist)
        return TransferSummary(
            assumptions=self.settings.describe_stress(),
            causes=self.settings.counted_causes,
            today=self.case.today,
            gain=validation.gain,
            screen=ScreenSummary(*tried, len(missed_mw), int(np.sum(missed_mw > MISS_MW))),
            risk_pct=self.settings.risk_pct,
            offset_mw=validation.model.offset_mw,
            equations=validation.model.rule_count,
            states=self.size.states[0],
            unsolved=self.size.states[0] - len(validation.states.number),
            held_out=int(validation.calibration.tested(INTACT.name).sum()),
            uncovered=self.case.uncovered,
            kept=self.describe_kept(),
        )

    def _info(self, model: TransferLimitModel) -> ModelInfo:
        faults = self.swings.description if self.swings else ""
        basis = basis_of(self.settings, len(self.simulator.outages), len(self.left_out), faults)
        learned = {offset.prior_outage for offset in model.offsets}
        topologies = (each for each in (INTACT, *self.case.priors) if each.name in learned)
        limits = self.limits_of(topologies, self.simulator.sampler.variation)
        return ModelInfo(basis, {label: label.capitalize() for label in CLASSES}, PLAUSIBLE, limits, SECURE)

    def fresh_states(self, model: Predictor, count: int, rng: np.random.Generator) -> Iterator[LabelledState]:
        """Up to so many, varied as the study's are. No step need have run."""
        if not isinstance(model, TransferLimitModel):
            raise InputError("Only a model of transfer limits can be audited on these states.")
        named = (Outage(tuple(name.removesuffix(".status") for name in each.statuses)) for each in model.offsets[1:])
        # The seed is beyond any that a study can have, so no state is one that was learned from.
        seed = int(rng.integers(2**32, 2**62))
        simulator = self._simulator(self.outages, resolve(self.network, named).contingencies, model.uncovered, seed)
        return labelled_states(simulator, model, count, self.size, rng if self.settings.noise else None)
