"""Contingency severity: margins after contingencies, by regression trees and perceptrons (Wehenkel)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf, isnan
from typing import Any

import numpy as np
import pyarrow as pa

from engine.errors import InputError, name_some
from engine.grid.contingencies import INTACT, Contingency, Outage, resolve
from engine.learn.evaluation.states import LabelledState
from engine.learn.models.predictor import Predictor
from engine.measurements.attributes import Attribute, measurements_of
from engine.measurements.quantities import PLAUSIBLE
from engine.powerflow.meters import Meters
from engine.powerflow.scenario import Schedule
from engine.powerflow.settings import listed_outages
from engine.powerflow.states import StateSampler
from engine.powerflow.variation import Variation
from engine.results import MAX_BASIS, ModelInfo, TrainingResult
from engine.voltage.curves import MarginSummary
from engine.voltage.large_grids import WEIGHING_STEPS, ScaledWorkflow
from engine.voltage.margins import Margin, margins
from engine.voltage.severity.attributes import MARGIN, candidates
from engine.voltage.severity.estimator import Estimator
from engine.voltage.severity.model import CLASSES, SECURE, SeverityModel
from engine.voltage.severity.settings import SeveritySettings
from engine.voltage.severity.simulation import States, simulate, usual_statuses
from engine.voltage.severity.topologies import UsualStatuses
from engine.voltage.severity.training import TrainingSet, check_learnable, learn_estimator
from engine.voltage.severity.validation import Learned, Validation
from engine.workflow.steps import Chunking, Step
from engine.workflow.tables import Tables, table_of

# On a large grid, the collapses of so many states help to choose what is watched.
_WATCHED_STATES = 30
# It has few states to spare, so one with no solution is drawn again, up to so many times in all.
_TRIES = 3


@dataclass(frozen=True)
class Plan:
    margins: list[Margin]
    studied: list[int]
    """The outages that get an estimator, by position, the worst first."""
    attributes: list[Attribute]
    threshold_mw: float
    states: Chunking
    usual: UsualStatuses


@dataclass(frozen=True, kw_only=True)
class SeveritySummary(MarginSummary):
    threshold_mw: float
    states: int
    """How many were drawn."""
    unsolved: int
    """How many of them had no solution before any contingency."""


Result = TrainingResult[SeveritySummary]


class ContingencySeverity(ScaledWorkflow[Result]):
    settings: SeveritySettings
    steps = (
        *WEIGHING_STEPS,
        Step("solve_intact", "Solving the intact grid"),
        Step("rank", "Ranking the contingencies", 2, chunked=True),
        Step("plan", "Choosing the contingencies and the attributes"),
        Step("sample", "Tracing each state's P-V curves", 60, chunked=True),
        Step("gather", "Assembling the states"),
        Step("learn", "Learning trees and perceptrons", 32, chunked=True),
        Step("finish", "Calibrating", 3),
    )

    @property
    def state_count(self) -> int:
        return self.settings.state_count(self.network.bus_count)

    @property
    def _tries(self) -> int:
        return _TRIES if self.is_large else 1

    @property
    def chosen(self) -> dict[str, float]:
        chosen = super().chosen | ({} if self.settings.states else {"states": self.state_count})
        if self.settings.threshold_mw is None and self._is_of_a_pocket:
            chosen["threshold_mw"] = self.threshold_mw
        return chosen

    @property
    def _is_of_a_pocket(self) -> bool:
        """No pocket of a large grid has a margin near the usual share of the whole load."""
        return self.is_large and bool(self.settings.sink)

    @property
    def threshold_mw(self) -> float:
        load_mw = Schedule.of(self.network).load_mva.real
        buses = list(self.settings.stress(self.network).sink) if self._is_of_a_pocket else slice(None)
        return self.settings.threshold_at(load_mw[buses].sum())

    def solve_intact(self) -> Chunking:
        chunking = self.plan_kept(effort=2)
        self.settings.variation(self.network)
        self.schedule(self.rank, chunking.count)
        return chunking

    def rank(self, chunk: int) -> list[Margin]:
        items = self.result(self.solve_intact).items_in(chunk)
        return margins(self.solver, [self.kept[item] for item in items])

    def plan(self) -> Plan:
        rows = [row for chunk in self.results(self.rank) for row in chunk]
        self.log_margins(rows)
        studied = self._worst(rows)
        outages = [self.kept[position] for position in studied]
        sampler = StateSampler(self.solver, self.settings.variation(self.network))
        usual = usual_statuses(sampler)
        noses = self.drawn_noses(sampler, range(_WATCHED_STATES if self.is_large else 0), self.settings.seed)
        attributes = candidates(self.solver, outages, usual.switched, noses)
        chunking = self.chunking(self.state_count, effort=(2 + len(studied)) / 2)
        self.schedule(self.sample, chunking.count)
        names = name_some((outage.name for outage in outages), 10)
        self.log(f"Studying {names}, with {len(attributes):,} candidate attributes.")
        return Plan(rows, studied, attributes, self.threshold_mw, chunking, usual)

    def _worst(self, rows: list[Margin]) -> list[int]:
        # An outage with no solution has no margin either, but it is the worst there is.
        usable = [not isnan(row.margin_mw) or row.collapses_today for row in rows]
        failed = [row for row, known in zip(rows[1:], usable[1:], strict=True) if not known]
        if failed and self.settings.studied_count >= len(listed_outages(self.settings.contingencies)) > 0:
            raise InputError(
                f"The case has no margin after {name_some(row.contingency for row in failed)}, so there is none to "
                f"learn. {failed[0].note} List the contingencies without it."
            )
        traced = [position for position in range(1, len(rows)) if usable[position]]
        traced.sort(key=lambda position: -inf if isnan(rows[position].margin_mw) else rows[position].margin_mw)
        _require_some(traced)
        return traced[: self.settings.studied_count]

    @cached_property
    def planned(self) -> Plan:
        return self.result(self.plan)

    @property
    def studied(self) -> list[Contingency]:
        return [self.kept[position] for position in self.planned.studied]

    @cached_property
    def variation(self) -> Variation:
        return self.settings.sampled_variation(self.network, self.studied)

    @cached_property
    def _meters(self) -> Meters:
        return Meters(self.network, measurements_of(self.planned.attributes))

    def sample(self, chunk: int) -> States:
        sampler = StateSampler(self.solver, self.variation)
        numbers = self.planned.states.items_in(chunk)
        return simulate(sampler, self._meters, self.studied, self.settings.seed, numbers, tries=self._tries)

    def gather(self) -> States:
        states = States.join(list(self.results(self.sample)))
        drawn = states.drawn(self.state_count, self._tries)
        solved = len(states.number)
        check_learnable(states, drawn, [outage.name for outage in self.studied], self.planned.threshold_mw)
        self.log(f"{solved:,} states. Another {drawn - solved:,} had no solution before any contingency.")
        if count := int(np.isneginf(states.after_mw).sum()):
            self.log(
                f"In {count:,} cases a contingency left no solution at any load. Each counts as the worst margin found."
            )
        self.schedule(self.learn, 1 + len(self.studied))
        return states

    @cached_property
    def training_set(self) -> TrainingSet:
        error_sd = self._meters.error_sd * self.settings.noise
        return TrainingSet(self.planned.attributes, self.result(self.gather), error_sd, self.settings.seed)

    def learn(self, chunk: int) -> tuple[Estimator, dict[str, float]]:
        """Chunk 0 learns the margin before, and each other chunk a contingency's severity."""
        return learn_estimator(self.training_set, chunk - 1 if chunk else None)

    def finish(self) -> Result:
        plan = self.planned
        (before, _), *parts = self.results(self.learn)
        severities = [
            Learned(outage.name, outage.statuses(self.network), *part)
            for outage, part in zip(self.studied, parts, strict=True)
        ]
        validation = Validation(self.training_set, before, severities, plan.threshold_mw, plan.usual)
        model = validation.model
        metrics = validation.metrics()
        tables = {"margins": self.margin_table(plan.margins), "severities": _table(validation.by_contingency)}
        if attributes := list(_attribute_rows(model)):
            tables["attributes"] = _table(attributes)
        tables["estimates"] = table_of(validation.estimates())
        self.log(
            f"After {metrics['worst_contingency']}, the error's deviation is {metrics['error_sd_mw']:,.1f} MW and the "
            f"severity's {metrics['severity_sd_mw']:,.1f} MW. {metrics['accuracy']:.1%} of held-out answers are right."
        )
        drawn = self.training_set.states.drawn(self.state_count, self._tries)
        summary = SeveritySummary(
            **vars(self.margin_summary(plan.margins)),
            threshold_mw=plan.threshold_mw,
            states=drawn,
            unsolved=drawn - len(self.training_set.states.number),
        )
        schemes = {"unseen_states": metrics}
        return TrainingResult(model, self._info(), schemes, Tables(tables), summary, validation.samples)

    def _info(self) -> ModelInfo:
        held = self.settings.assumptions == "ratings" and self.variation.renewables
        basis = (
            f"Whether {self.planned.threshold_mw:,.6g} MW of margin to collapse is left after each contingency ranked "
            f"here ({len(self.studied)} in all). No other is covered. "
            f"{'Wind and solar units keep their output. ' if held else ''}{self.settings.describe_stress()}"
        )
        if len(basis) > MAX_BASIS:
            basis = f"{basis[: MAX_BASIS - 1]}…"
        sampled = set(self.training_set.states.prior.tolist())
        limits = self.limits_of(
            (each for each in (INTACT, *self.variation.prior_outages) if each.name in sampled), self.variation
        )
        return ModelInfo(basis, {label: label.capitalize() for label in CLASSES}, PLAUSIBLE, limits, SECURE)

    def fresh_states(
        self, model: Predictor, count: int, rng: np.random.Generator, original: Predictor | None = None
    ) -> Iterator[LabelledState]:
        """Up to so many, varied as the samples are, with the margin before given. No step need have run.

        Their classes follow the severity model's contingencies and threshold. For a model that was retrained on its
        samples, pass it as `original`.
        """
        original = original or model
        if not isinstance(original, SeverityModel):
            raise InputError("A retrained model's states are labelled by the severity model. Give that as `original`.")
        listed = {outage.name: outage for outage in listed_outages(self.settings.contingencies)}
        wanted = (listed.get(each.name) or Outage.parse(each.name) for each in original.contingencies)
        resolved = resolve(self.network, wanted)
        resolved.require_all("The model cannot be audited on a network that lacks one of its contingencies.")
        sampler = StateSampler(self.solver, self.settings.sampled_variation(self.network, resolved.contingencies))
        meters = Meters.of_known(self.network, model.measurements)
        # The seed is beyond any that a study can have, so no state is one that was learned from.
        seed = int(rng.integers(2**32, 2**62))
        outages = resolved.contingencies or [INTACT]
        states = simulate(sampler, meters, outages, seed, range(count), enough_mw=original.threshold_mw)
        readings = states.readings + rng.normal(size=states.readings.shape) * meters.error_sd * self.settings.noise
        snapshots = np.column_stack([readings, states.before_mw]).tolist()
        for row, insecure in enumerate((states.worst_mw < original.threshold_mw).tolist()):
            snapshot = dict(zip([*meters.measurements, MARGIN.name], snapshots[row], strict=True))
            yield LabelledState(snapshot, CLASSES[insecure], int(states.group[row]), str(states.prior[row]))


def _require_some(contingencies: Sequence[object]) -> None:
    if not contingencies:
        raise InputError("No contingency is left to study: all of those given are out of service or have no margin.")


def _table(rows: Sequence[Mapping[str, Any]]) -> pa.Table:
    return table_of({column: [row.get(column) for row in rows] for column in rows[0]})


def _attribute_rows(model: SeverityModel) -> Iterator[dict[str, Any]]:
    for severity in model.contingencies:
        inputs = severity.estimator.inputs
        for name, share in zip(inputs, severity.estimator.tree.importance(len(inputs)).tolist(), strict=True):
            about = {"importance_pct": 100 * share, "description": model.attributes[name].label}
            yield {"contingency": severity.name, "attribute": name} | about
