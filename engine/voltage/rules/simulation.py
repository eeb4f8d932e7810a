"""The first steps of voltage rules: find the key elements, sample evenly, then add states where the rules fail."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from math import ceil, isnan

import numpy as np

from engine.arrays import Array, Bools, Floats, Ints, Texts
from engine.errors import InputError
from engine.grid.contingencies import INTACT, Contingency
from engine.grid.series import MIN_DAYS
from engine.learn.evaluation import validation
from engine.learn.evaluation.states import LabelledState
from engine.learn.models.predictor import Predictor
from engine.learn.samples import Samples
from engine.learn.training import Trained
from engine.measurements.attributes import Formulas
from engine.powerflow.meters import Meters
from engine.powerflow.states import StateSampler
from engine.voltage.curves import curve_to_nose
from engine.voltage.large_grids import WEIGHING_STEPS
from engine.voltage.limits import watching_limits
from engine.voltage.margins import Margin, alike, rank, trace_outage, with_limits
from engine.voltage.rules.classes import CLASS_NAMES, CLASSES
from engine.voltage.rules.participation import Participation
from engine.voltage.rules.planning import INTACT_SHARE, Readings, choose_readings, plan_curves, varies
from engine.voltage.rules.sampling import Sampling, sample_curve
from engine.voltage.rules.size import SizedRules
from engine.voltage.screen import PilotState, Screen, screen_effort
from engine.workflow.steps import Chunking, Outcome, Step

ROUNDS = 2
# Each round adds this share of the first curves.
_ROUND_SHARE = 1.25
_MIN_STEERED = 100
_MODE_STATES = 120
# One state in so many is checked against the outages that the screen leaves out.
_CHECKED_EVERY = 30

SIMULATION_STEPS = (
    *WEIGHING_STEPS,
    Step("solve_intact", "Solving the intact grid"),
    Step("trace_modes", "Tracing P-V curves and their collapse modes", 3, chunked=True),
    Step("pilot", "Finding which outages can be the worst", 2, chunked=True),
    Step("plan", "Choosing the key buses, branches and generators"),
    Step("sample", "Sampling states along the curves", 12, chunked=True),
    *(
        step
        for round_ in range(1, ROUNDS + 1)
        for step in (
            Step("probe", "Finding where the rules fail", 4, optional=True, round=round_),
            Step("steer", "Sampling where the rules fail", 8, chunked=True, round=round_),
        )
    ),
)


@dataclass(frozen=True)
class Modes:
    margins: list[Margin]
    participation: dict[str, Array]
    """As `Participation.pack` gives it."""


@dataclass(frozen=True)
class Plan:
    margins: list[Margin]
    participation: Participation
    readings: Readings
    curves: Ints
    """The outage of each curve to sample, by position."""
    alike: Ints
    """For each outage, the first of its twins."""
    curves_per_chunk: int


@dataclass(frozen=True)
class States:
    """One entry for each state."""

    values: Floats
    margin_pct: Floats
    margin_mw: Floats
    load_mw: Floats
    steered: Bools
    curve: Ints
    outage: Ints
    prior_outage: Texts
    worst_outage: Texts
    missed_mw: Floats
    day: Ints

    def of(self, rows: Bools) -> "States":
        return States(*(column[rows] for column in vars(self).values()))


@dataclass(frozen=True)
class Probe:
    samples: int
    accuracy: float
    trained: Trained
    outages: Ints
    """Of the round's curves."""


class SimulationSteps(SizedRules[Outcome]):
    def solve_intact(self) -> Chunking:
        chunking = self.plan_kept(effort=4)
        self.schedule(self.trace_modes, chunking.count + self._mode_states.count)
        self.schedule(self.pilot, self._pilot_states.count)
        return chunking

    @property
    def _mode_states(self) -> Chunking:
        """Where there are any, their modes take the place of the case's."""
        return self.chunking(_MODE_STATES if self.is_large and varies(self.variation) else 0, effort=4)

    def trace_modes(self, chunk: int) -> Modes:
        """The first chunks are of the case's outages, and any others of drawn states."""
        solver = watching_limits(self.solver)
        outages = self.result(self.solve_intact)
        rows = []
        participation = Participation.none(self.network)
        for item in outages.items_in(chunk):
            margin, curve = trace_outage(solver, self.kept[item])
            rows.append(with_limits(solver, margin, curve))
            if curve and self._mode_states.items:
                participation.add_cut_off(curve)
            elif curve:
                participation.add(solver.system, curve)
        if chunk >= outages.count:
            numbers = self._mode_states.items_in(chunk - outages.count)
            for curve in self.drawn_noses(StateSampler(solver, self.variation), numbers, self.settings.seed):
                participation.add(solver.system, curve, by_share=True)
        return Modes(rows, participation.pack())

    @property
    def _pilot_states(self) -> Chunking:
        outages = len(self.outages) - 1
        count = self.settings.pilot_states(self.network.bus_count, outages) if varies(self.variation) else 0
        return self.chunking(count, effort=1 + screen_effort(outages))

    def pilot(self, chunk: int) -> list[PilotState]:
        sampler = StateSampler(self.solver, self.variation)
        found = []
        for item in self._pilot_states.items_in(chunk):
            solver = sampler.solver_at(sampler.draw(np.random.default_rng([self.settings.seed, item, 2])))
            if curve := curve_to_nose(solver):
                found.append(PilotState.of(solver, curve, self._worst_first))
        return found

    @cached_property
    def _worst_first(self) -> list[Contingency]:
        """The outages, as the case itself ranks them."""
        ranks = [rank(row.end, row.margin_pct) for modes in self.results(self.trace_modes) for row in modes.margins]
        return [self.kept[1 + position] for position in np.argsort(ranks[1:], kind="stable")] + self.left_out

    @cached_property
    def screen(self) -> Screen | None:
        if self.settings.margin_basis == "present":
            return None
        return Screen.from_pilot(self._worst_first, [state for chunk in self.results(self.pilot) for state in chunk])

    def plan(self) -> Plan:
        settings = self.settings
        rows = []
        pooled = Participation.none(self.network)
        for modes in self.results(self.trace_modes):
            rows += modes.margins
            pooled.merge(modes.participation)
        self.log_margins(rows)
        readings = choose_readings(self.solver, pooled, settings)
        screening = self.screen.effort if self.screen else 0
        usable = [at for at, row in enumerate(rows) if not (isnan(row.margin_pct) or row.every_load_lightened)]
        curves = plan_curves(settings, self.variation, usable, self.usual_curves)
        # Outages with no solution near the nose are all kept, so there may be more curves than were estimated.
        if refusal := self.refusal_of(len(curves), len(readings.attributes) + len(readings.unmetered)):
            raise InputError(refusal)
        chunking = self.chunking(len(curves), effort=2 + screening + settings.points_per_band / 4)
        self.schedule(self.sample, chunking.count)
        if settings.steering and not self.screen and len(curves) >= _MIN_STEERED and varies(self.variation):
            self.schedule(self.probe, round_=1)
        self.log("Key elements: {} buses, {} branches and {} generators.".format(*map(len, readings.keys.values())))
        return Plan(rows, pooled, readings, np.array(curves), np.array(alike(rows)), chunking.size)

    @cached_property
    def planned(self) -> Plan:
        return self.result(self.plan)

    @cached_property
    def _instruments(self) -> tuple[Formulas, Meters]:
        formulas = Formulas(self.planned.readings.attributes + self.planned.readings.unmetered)
        return formulas, Meters(self.network, formulas.measurements)

    def sample(self, chunk: int) -> States | None:
        return self.sample_curves(self.planned.curves, 0, chunk)

    def sample_curves(self, outage_of: Ints, round_: int, chunk: int) -> States | None:
        """One chunk's share of the curves with these outages. Each round numbers its curves after the last's."""
        plan = self.planned
        sampler = StateSampler(self.solver, self.variation)
        formulas, meters = self._instruments
        # Where each curve costs a search for its worst outage, steering adds states to the first curves, not curves.
        steered = self.settings.steering and self.screen is not None and round_ == 0
        sampling = replace(self._sampling(self.screen), steered=steered)
        found = []
        shared = []
        for item in Chunking(len(outage_of), plan.curves_per_chunk).items_in(chunk):
            number = round_ * ceil(_ROUND_SHARE * len(plan.curves)) + item
            rng = np.random.default_rng([self.settings.seed, number])
            outage = self.kept[outage_of[item]]
            if states := sample_curve(sampler, meters, outage, sampling, rng, check_screen=item % _CHECKED_EVERY == 0):
                state = states.state
                found.append(states[:5])
                names = state.prior.name, states.worst.name
                shared.append((number, outage_of[item], *names, states.missed_mw, state.group or 0))
        if not found:
            return None
        readings, *own = map(np.concatenate, zip(*found, strict=True))
        counts = [len(part[0]) for part in found]
        return States(
            formulas.compute(readings), *own, *(np.repeat(note, counts) for note in zip(*shared, strict=True))
        )

    def _sampling(self, screen: Screen | None) -> Sampling:
        settings = self.settings
        return Sampling(
            settings.points_per_band, settings.preset == "published", settings.noise, screen, settings.edges
        )

    def probe(self) -> Probe:
        """Learn from the states so far, and aim this round at the outages on which those rules fail most."""
        plan = self.planned
        round_ = self.run.step.round
        samples = self.assemble()
        held = validation.scored(samples) & (samples.notes.get("day", samples.notes["curve"]) % 4 == 0)
        trained, predicted = validation.run_fold(samples, self.settings.recipe, held, self.stop)
        wrong = predicted != samples.labels[held]
        accuracy = float(1 - wrong.mean())
        group = samples.notes["outage_group"][held]
        errors = np.bincount(group, wrong, len(plan.alike))
        trials = np.bincount(group, minlength=len(plan.alike))
        # An outage with few trials is taken to be about as hard as the others.
        rate = ((errors + 20 * wrong.mean() + 1e-9) / (trials + 20))[plan.alike[plan.curves]]
        rng = np.random.default_rng([self.settings.seed, round_ - 1, 1])
        outages = rng.choice(plan.curves, int(_ROUND_SHARE * len(plan.curves)), p=rate / rate.sum())
        self.schedule(self.steer, Chunking(len(outages), plan.curves_per_chunk).count, round_)
        if round_ < ROUNDS:
            self.schedule(self.probe, round_=round_ + 1)
        return Probe(len(samples.labels), accuracy, trained, outages)

    def steer(self, chunk: int) -> States | None:
        """The states that the probe's rules get wrong, or that lie near a class's edge."""
        probe = self.result(self.probe, self.run.step.round)
        if (states := self.sample_curves(probe.outages, self.run.step.round, chunk)) is None:
            return None
        given = probe.trained.model.classify(states.values[:, probe.trained.used])[0]
        edges = self.settings.edges
        margins_here = getattr(states, edges.note)
        near = edges.is_near(margins_here, at_nose=self.settings.margin_basis == "present")
        return states.of((given != edges.classify(margins_here)) | near)

    def assemble(self) -> Samples:
        """All that has been sampled so far."""
        samples = self.samples_from([*self.results(self.sample), *self.results(self.steer)])
        if samples is None:
            raise InputError("None of the varied states has a P-V curve. Vary them less.")
        absent = [CLASS_NAMES[label].lower() for code, label in enumerate(CLASSES) if code not in samples.labels]
        # It may be that no state survives an outage that collapses the grid today.
        collapses = self.settings.margin_basis == "worst_contingency" and any(
            row.collapses_today for row in self.planned.margins[1:]
        )
        if absent and not collapses:
            raise InputError(f"No {absent[0]} state lies on these curves. Choose edges within the grid's margins.")
        return samples

    def describe_screen(self) -> str:
        """Empty if no outage was left out."""
        if self.screen is None:
            return ""
        checked: dict[int, float] = {}
        for states in self.results(self.sample):
            rows = ~np.isnan(states.missed_mw)
            checked |= dict(zip(states.curve[rows].tolist(), states.missed_mw[rows].tolist(), strict=True))
        return self.screen.describe(np.array(list(checked.values())))

    def samples_from(self, chunks: Iterable[States]) -> Samples | None:
        if not (parts := list(chunks)):
            return None
        plan = self.planned
        attributes = plan.readings.attributes
        values = np.empty((sum(len(part.curve) for part in parts), parts[0].values.shape[1]), order="F")
        np.concatenate([part.values for part in parts], out=values)
        notes = {
            column.name: np.concatenate([getattr(part, column.name) for part in parts]) for column in fields(States)[1:]
        }
        outage = notes.pop("outage")
        prior = notes.pop("prior_outage")
        notes["contingency"] = np.array([each.name for each in self.kept])[outage]
        del notes["missed_mw"]
        if self.settings.margin_basis == "present":
            del notes["worst_outage"]
        if self.variation.prior_outages:
            notes["prior_outage"] = prior
        # Twin outages are held out together. Under one load pattern their curves are the same as well.
        notes["outage_group"] = plan.alike[outage]
        edges = self.settings.edges
        notes["in_bands"] = edges.in_bands(notes[edges.note])
        notes["steered"] |= notes["curve"] >= len(plan.curves)
        notes |= {each.name: values[:, column] for column, each in enumerate(plan.readings.unmetered, len(attributes))}
        groups = {"unseen_states": self._held_together, "unseen_contingencies": "outage_group"}
        if self._held_together != "day":
            del notes["day"]
        return Samples(
            tuple(attributes), values[:, : len(attributes)], CLASSES, edges.classify(notes[edges.note]), notes, groups
        )

    @property
    def _held_together(self) -> str:
        """The note that says which states are too alike to be both learned from and tested on."""
        profile = self.variation.profile
        if profile and profile.groups.max() + 1 >= MIN_DAYS:
            return "day"
        return "curve" if varies(self.variation) else "outage_group"

    def fresh_states(self, model: Predictor, count: int, rng: np.random.Generator) -> Iterator[LabelledState]:
        """About so many, drawn as the samples are, but never steered. No step need have run."""
        sampler = StateSampler(self.solver, self.variation)
        outages = self.outages
        screen = None
        if self.settings.margin_basis == "worst_contingency":
            screen = Screen(outages[1:])
            outages = [INTACT]
        meters = Meters.of_known(self.network, model.measurements)
        sampling = self._sampling(screen)
        as_they_are = self.variation.takes_hours_in_turn
        if as_they_are:
            sampling = replace(sampling, only_the_hour=True)
            outages = [INTACT]
        varied = varies(self.variation)
        intact_share = INTACT_SHARE if varied and not self.settings.load_patterns else 0
        for curve in range(count if as_they_are else ceil(count / self.settings.samples_per_curve)):
            position = 0 if rng.random() < intact_share else int(rng.integers(len(outages)))
            if (states := sample_curve(sampler, meters, outages[position], sampling, rng)) is None:
                continue
            labels = sampling.edges.classify(states.margins(sampling.edges))
            group = (curve if varied else position) if states.state.group is None else states.state.group
            for readings, label in zip(states.readings.tolist(), labels.tolist(), strict=True):
                snapshot = dict(zip(meters.measurements, readings, strict=True))
                yield LabelledState(snapshot, CLASSES[label], group, outages[position].name)
