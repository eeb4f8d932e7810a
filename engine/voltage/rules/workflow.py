"""The workflow of voltage rules: P-V curves and their modes, then short rules or, as in Meng et al., a C4.5 tree."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from engine.arrays import Bools
from engine.errors import InputError
from engine.grid.contingencies import INTACT
from engine.grid.limits import Limits
from engine.learn.evaluation.validation import HeldOut, Metrics, scored
from engine.learn.models.rule_model import RuleModel
from engine.learn.recipe import Recipe
from engine.learn.samples import Samples
from engine.learn.steps.folds import CONSULT, LEARN, fresh_count
from engine.learn.steps.trade_offs import TRADE_OFFS, TradeOffSteps
from engine.learn.training import select
from engine.measurements.attributes import Attribute
from engine.measurements.quantities import PLAUSIBLE
from engine.powerflow.states import StateSampler
from engine.results import MAX_BASIS, ModelInfo, TrainingResult
from engine.voltage.curves import MarginSummary
from engine.voltage.rules.classes import CLASS_NAMES, CLASSES, Edges, band_accuracy
from engine.voltage.rules.margin_estimator import MarginEstimator
from engine.voltage.rules.margin_training import MIN_GROUPS, Tested, fit_margin_estimator
from engine.voltage.rules.planning import participation_tables, varies
from engine.voltage.rules.remedies import Remedies
from engine.voltage.rules.simulation import ROUNDS, SIMULATION_STEPS, SimulationSteps, States
from engine.workflow.steps import Chunking, Step
from engine.workflow.tables import Tables, table_of

# A prior outage may give the grid another worst outage, and a few curves do not teach by how much that is worse.
_MIN_CURVES_AFTER_PRIOR = 45
_BASES = {
    "present": "The distance to voltage collapse in the present topology. It says nothing about a further outage.",
    "worst_contingency": "The distance to collapse left after the worst listed outage.",
}
_GUESSED_COMMITMENT = (
    "The case has no costs and no hours say which units run, so the commitment was drawn at random. So few "
    "measurements may be too mild under the real one. Learn from a series with the units' statuses, or audit on one."
)
_NONE_NORMAL = (
    "No state is normal, since none keeps a margin after the outages that collapse the grid today. "
    "Remedy those, or list the outages without them to get rules for the others."
)


@dataclass(frozen=True, kw_only=True)
class VoltageRulesSummary(MarginSummary):
    warning: str
    screen: str
    """Which outages were left out of the search for the worst, and what that missed."""
    trade_offs: bool
    unmetered: bool
    """Whether the trade-offs add meters to a list of the user's."""
    accuracy_with_all_meters: float | None


def _in_bands(samples: Samples) -> Bools:
    """Samples that were stored without the note have the paper's edges."""
    notes = samples.notes
    return notes["in_bands"] if "in_bands" in notes else Edges().in_bands(notes["margin_pct"])


def band_metrics(samples: Samples, held_out: HeldOut) -> Metrics:
    plain = scored(samples)
    predicted = held_out.predicted[plain]
    emergencies = samples.labels[plain] == len(CLASSES) - 1
    return {
        "band_accuracy": band_accuracy(samples.labels[plain], _in_bands(samples)[plain], predicted),
        "too_mild": float(((predicted >= 0) & (predicted < samples.labels[plain])).mean()),
        "emergencies_called_normal": float((predicted[emergencies] == 0).mean()),
    }


Result = TrainingResult[VoltageRulesSummary]


class VoltageRules(SimulationSteps[Result], TradeOffSteps[Result]):
    steps = (
        *SIMULATION_STEPS,
        Step("gather", "Assembling the samples", 2),
        Step("sample_fresh", "Sampling states to test each rule on", 3, chunked=True),
        LEARN,
        TRADE_OFFS,
        CONSULT,
        Step("finish", "Writing the rules", 4),
    )

    @cached_property
    def samples(self) -> Samples:
        """Each worker assembles its own, which is quicker than storing them again and reading that."""
        return self.assemble()

    @property
    def recipe(self) -> Recipe:
        return self.settings.recipe

    @property
    def spare_attributes(self) -> Sequence[Attribute]:
        return self.planned.readings.unmetered

    @property
    def _fresh_curves(self) -> Chunking:
        """Where nothing varies, further curves would only repeat those that are learned from."""
        count = fresh_count(len(self.planned.curves)) if varies(self.variation) else 0
        return Chunking(count, self.planned.curves_per_chunk)

    def gather(self) -> None:
        samples = self.samples
        steered = samples.notes["steered"]
        curves = len(self.planned.curves)
        if lost := curves - len(np.unique(samples.notes["curve"][~steered])):
            self.log(f"{lost:,} of {curves:,} curves had no nose in their state, and gave no samples.")
        if warning := self._warning(samples):
            self.log(warning)
        if steered.any():
            self.log(f"{steered.sum():,} states were added where the rules are wrong or unsure. They are not scored.")
        self.schedule(self.sample_fresh, self._fresh_curves.count)
        folds = self.plan_folds(samples, self.recipe)
        if self.settings.second_opinion:
            self.plan_consulting(folds)
        if self.settings.trade_offs and np.ptp(samples.labels):  # One rule needs no meter.
            self.plan_trade_offs(self.recipe)

    def sample_fresh(self, chunk: int) -> States | None:
        rng = np.random.default_rng([self.settings.seed, ROUNDS, 1])
        outages = rng.permutation(self.planned.curves)[: self._fresh_curves.items]
        return self.sample_curves(outages, ROUNDS + 1, chunk)

    def learn_beside(self) -> Tested | None:
        if not self.settings.second_opinion:
            return None
        samples = self.samples
        if self.recipe.max_measurements:
            samples = samples.of_columns(np.sort(select(samples, replace(self.recipe, selection="none"))[1]))
        if "day" in samples.notes and len(np.unique(samples.notes["day"])) < MIN_GROUPS:
            samples = replace(samples, groups=samples.groups | {"unseen_states": "curve"})
        tested = fit_margin_estimator(samples, self.settings.edges, self.settings.seed, self.stop)
        if tested is None:
            self.log(f"There is no second opinion, since its interval needs {MIN_GROUPS} different curves.")
        return tested

    @cached_property
    def _second_opinion(self) -> Tested | None:
        first = next(self.results(self.learn))
        return first if isinstance(first, Tested) else None

    @property
    def advisor(self) -> MarginEstimator | None:
        return self._second_opinion.estimator if self._second_opinion else None

    def more_metrics(self, held_out: HeldOut) -> Metrics:
        samples = self.samples
        metrics = band_metrics(samples, held_out)
        if (tested := self._second_opinion) and held_out.scheme == "unseen_states":
            labels = samples.labels[tested.held]
            metrics["second_opinion"] = {
                "accuracy": float((tested.predicted == labels).mean()),
                "band_accuracy": band_accuracy(labels, _in_bands(samples)[tested.held], tested.predicted),
                "coverage": tested.coverage,
                "samples": len(tested.predicted),
            }
        return metrics

    def finish(self) -> Result:
        plan = self.planned
        fresh = self.samples_from(self.results(self.sample_fresh))
        validated = self.validated(PLAUSIBLE, fresh)
        trade_offs = self.trade_offs()
        tables = {"margins": self.margin_table(plan.margins)}
        tables |= participation_tables(self.network, plan.participation, plan.readings)
        tables |= validated.tables | trade_offs.tables
        tables["outage_accuracy"] = self._outage_accuracy(validated.held_out)
        if rule_actions := self._rule_actions(validated.model):
            tables["rule_actions"] = rule_actions
        if rounds := [(probe.samples, probe.accuracy) for probe in self.results(self.probe)]:
            sizes, accuracies = zip(*rounds, strict=True)
            tables["sampling_rounds"] = table_of({"samples": sizes, "accuracy": accuracies})
        settings = self.settings
        edges = settings.edges.describe(of_sink=bool(settings.sink))
        basis = f"{_BASES[settings.margin_basis]} {edges} {settings.describe_stress()}"
        info = ModelInfo(basis[:MAX_BASIS], CLASS_NAMES, PLAUSIBLE, self._limits(), CLASSES[0])
        summary = VoltageRulesSummary(
            **vars(self.margin_summary(plan.margins)),
            warning=self._warning(self.samples),
            screen=self.describe_screen(),
            trade_offs=bool(trade_offs.tables),
            unmetered=bool(self.spare_attributes),
            accuracy_with_all_meters=trade_offs.accuracy_with_all_meters,
        )
        return TrainingResult(
            validated.model, info, validated.metrics, Tables(tables), summary, self.samples, fresh, self.recipe
        )

    def _rule_actions(self, model: RuleModel) -> pa.Table | None:
        """The rules are worth having without them, so a state that cannot be linearised does not fail the study."""
        remedies = Remedies(
            StateSampler(self.solver, self.variation), self.settings, self.outages_by_name, self.samples
        )
        try:
            return remedies.table(model, len(self.planned.curves))
        except (InputError, ArithmeticError) as error:
            self.log(f"The operating guide lists no actions: {error}")
            return None

    def _warning(self, samples: Samples) -> str:
        if 0 not in samples.labels:
            return _NONE_NORMAL
        guessed = self.variation.follows_load and np.isnan(self.network.generators.cost_per_mwh).all()
        return _GUESSED_COMMITMENT if guessed and self.settings.max_measurements else ""

    def _outage_accuracy(self, runs: dict[str, HeldOut]) -> pa.Table:
        """The outages on which the rules fail, the worst first."""
        plain = scored(self.samples)
        labels = self.samples.labels[plain]
        notes = self.samples.notes
        names, outage, count = np.unique(notes.get("worst_outage", notes["contingency"])[plain], False, True, True)
        columns = {"contingency": names, "samples": count}
        for scheme, column in (("unseen_states", "accuracy"), ("unseen_contingencies", "accuracy_if_unseen")):
            if scheme in runs:
                columns[column] = np.bincount(outage, runs[scheme].predicted[plain] == labels) / count
        given = next(iter(runs.values())).predicted[plain]
        columns["too_mild"] = np.bincount(outage, (given >= 0) & (given < labels)) / count
        order = np.argsort(columns.get("accuracy", -columns["too_mild"]), kind="stable")
        return table_of({name: column[order] for name, column in columns.items()})

    def _limits(self) -> Limits:
        """With the topologies that were sampled: each outage, together with what was out before it."""
        notes = self.samples.notes
        after = notes["contingency"].tolist()
        before = notes["prior_outage"].tolist() if "prior_outage" in notes else [INTACT.name] * len(after)
        outages = self.outages_by_name
        priors = {outage.name: outage for outage in (INTACT, *self.variation.prior_outages)}
        curves = dict(zip(notes["curve"].tolist(), zip(before, after, strict=True), strict=True))
        needed = 1 if self.settings.margin_basis == "present" else _MIN_CURVES_AFTER_PRIOR
        pairs = [pair for pair, count in Counter(curves.values()).items() if count >= needed or pair[0] == INTACT.name]
        return self.limits_of((outages[second].after(priors[first]) for first, second in pairs), self.variation)
