"""Learning from all the samples and in every fold, and making one validated model of that."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from time import process_time

import numpy as np
import pyarrow as pa

from engine.arrays import Bools, Ints
from engine.errors import InputError
from engine.learn.evaluation import validation
from engine.learn.evaluation.hit_rates import with_hit_rates
from engine.learn.evaluation.validation import HeldOut, Metrics
from engine.learn.export.tables import attribute_table, rule_table, sum_table
from engine.learn.models.advisor import Advisor
from engine.learn.models.rule_model import RuleModel
from engine.learn.recipe import Recipe
from engine.learn.samples import Samples
from engine.learn.training import Trained
from engine.workflow.steps import Outcome, Step, Workflow

LEARN = Step("learn", "Learning and validating the rules", 60, chunked=True)
CONSULT = Step("consult", "Validating the rules with their second opinion", 12, chunked=True)
_MIN_SAMPLES = 20


def fresh_count(groups: int) -> int:
    """How many further groups of states to simulate, on which to find each rule's hit rate."""
    return max(groups // 4, min(groups // 2, 250))


@dataclass(frozen=True)
class Folds:
    of_samples: dict[str, Ints]
    """Each sample's fold, by scheme."""

    @classmethod
    def of(cls, samples: Samples, recipe: Recipe) -> "Folds":
        return cls(validation.assign_folds(samples, recipe.seed, recipe.folds))

    @cached_property
    def run_as(self) -> dict[str, str]:
        """Schemes that split the samples alike are run once, as the first of them."""
        folds = self.of_samples
        return {name: next(other for other in folds if np.array_equal(folds[other], folds[name])) for name in folds}

    @cached_property
    def runs(self) -> list[tuple[str, int]]:
        return [(name, fold) for name in dict.fromkeys(self.run_as.values()) for fold in range(self.count(name))]

    @property
    def schemes(self) -> list[str]:
        """The first gives the stated accuracy."""
        return [scheme for scheme in validation.SCHEMES if scheme in self.of_samples]

    @property
    def stated(self) -> Ints:
        return self.of_samples[self.schemes[0]]

    def held_in(self, run: int) -> Bools:
        scheme, fold = self.runs[run]
        held: Bools = self.of_samples[scheme] == fold
        return held

    def count(self, scheme: str) -> int:
        return int(self.of_samples[scheme].max()) + 1


@dataclass(frozen=True)
class Fitted:
    """A model, and the classes that it gives the samples that were held from it."""

    trained: Trained
    predicted: Ints
    seconds: float


@dataclass(frozen=True)
class Validated:
    model: RuleModel
    metrics: dict[str, Metrics]
    held_out: dict[str, HeldOut]
    """Both are by scheme, the stated one first."""
    tables: dict[str, pa.Table]


class FoldSteps(Workflow[Outcome]):
    """A workflow with these gives `samples` and `recipe`, and calls `plan_folds` in the step that completes them."""

    @property
    def samples(self) -> Samples:
        raise NotImplementedError

    @property
    def recipe(self) -> Recipe:
        raise NotImplementedError

    @property
    def advisor(self) -> Advisor | None:
        """The model's second opinion, once `learn` is over. A workflow that may have one calls `plan_consulting`."""
        return None

    @cached_property
    def folds(self) -> Folds:
        return Folds.of(self.samples, self.recipe)

    def plan_folds(self, samples: Samples, recipe: Recipe) -> Folds:
        if len(samples.labels) < _MIN_SAMPLES:
            raise InputError(f"There are only {len(samples.labels)} samples. Validation needs {_MIN_SAMPLES}.")
        counts = samples.class_counts()
        balance = ", ".join(f"{count:,} {label}" for label, count in list(counts.items())[:10])
        self.log(f"{sum(counts.values()):,} samples ({balance}) with {len(samples.attributes)} attributes.")
        folds = Folds.of(samples, recipe)
        if LEARN in self.steps:
            self.schedule(self.learn, 2 + len(folds.runs))
        return folds

    def plan_consulting(self, folds: Folds) -> None:
        self.schedule(self.consult, len(folds.runs))

    def learn(self, chunk: int) -> object:
        """The first chunk is for `learn_beside`, the second learns from all the samples, and each other is a fold."""
        if chunk == 0:
            return self.learn_beside()
        held = self.folds.held_in(chunk - 2) if chunk > 1 else np.zeros(len(self.samples.labels), bool)
        began = process_time()
        trained, predicted = validation.run_fold(self.samples, self.recipe, held, self.stop)
        return Fitted(trained, predicted, process_time() - began)

    def learn_beside(self) -> object:
        """A long task that runs while the folds do. Its result is among those of `learn`."""
        return None

    @cached_property
    def _fitted(self) -> list[Fitted]:
        return [result for result in self.results(self.learn) if isinstance(result, Fitted)]

    def consult(self, chunk: int) -> Ints | None:
        """A fold's classes, with the checks of the second opinion fitted without that fold."""
        if self.advisor is None:
            return None
        held = self.folds.held_in(chunk)
        advisor = self.advisor.with_checks_from(self.samples, np.flatnonzero(~held))
        model = replace(self._fitted[1 + chunk].trained.model, advisor=advisor)
        return validation.classify_held(model, self.samples, held)

    def stated_fold(self, fold: int) -> Fitted:
        folds = self.folds
        return self._fitted[1 + folds.runs.index((folds.run_as[folds.schemes[0]], fold))]

    def more_metrics(self, held_out: HeldOut) -> Metrics:
        """What a method adds to one scheme's metrics."""
        return {}

    def validated(self, plausible: Mapping[str, tuple[float, float]], fresh: Samples | None) -> Validated:
        """The model of all the samples, with each rule's hit rate on the `fresh` ones."""
        samples = self.samples
        trained = self._fitted[0].trained
        runs = self._held_out()
        held_out = {name: replace(runs[self.folds.run_as[name]], scheme=name) for name in self.folds.schemes}
        metrics = {
            scheme: validation.metrics(samples, run.predicted, run.folds, scheme) | self.more_metrics(run)
            for scheme, run in held_out.items()
        }
        stated = self.folds.schemes[0]
        guards = replace(trained.model.guards, plausible=plausible)
        model = replace(trained.model, guards=guards, advisor=self.advisor)
        model = with_hit_rates(model, samples, held_out[stated], fresh)
        accuracy = np.mean((held_out[stated].predicted == samples.labels)[validation.scored(samples)])
        size = f"{model.rule_count} rules" if model.rules else "A model with no rules to read"
        self.log(f"{size}, {accuracy:.1%} right on {stated.replace('_', ' ')}.")
        tables = {"attributes": attribute_table(samples, trained.weights, trained.kept, model)}
        tables["rules"] = rule_table(model)
        if model.sums.each:
            tables["sums"] = sum_table(model)
        return Validated(model, metrics, held_out, tables)

    def _held_out(self) -> dict[str, HeldOut]:
        """By scheme that was run."""
        by_run = self._fitted[1:]
        answers = self.results(self.consult) if self.advisor else (fitted.predicted for fitted in by_run)
        runs: dict[str, HeldOut] = {}
        for (scheme, fold), fitted, predicted in zip(self.folds.runs, by_run, answers, strict=True):
            folds = self.folds.of_samples[scheme]
            run = runs.setdefault(scheme, HeldOut(scheme, folds, np.empty_like(folds), []))
            run.trained.append(fitted.trained)
            run.predicted[folds == fold] = predicted
        return runs
