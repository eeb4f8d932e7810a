"""The workflows on samples that exist already: train a model, and compare learners."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from msgspec import Meta

from engine.errors import InputError, SettingError
from engine.learn.evaluation.baselines import OWN
from engine.learn.evaluation.validation import HeldOut, Metrics
from engine.learn.models.advisor import Advisor
from engine.learn.recipe import LEARNERS, SELECTIONS, Recipe, graded_costs
from engine.learn.samples import Samples
from engine.learn.steps.baselines import COMPARE, SELECT, BaselineSteps, Comparison
from engine.learn.steps.folds import CONSULT, LEARN
from engine.learn.steps.trade_offs import TRADE_OFFS, TradeOffSteps
from engine.results import ModelInfo, TrainingResult
from engine.tables.samples.batches import MAX_COLUMNS
from engine.tables.samples.reader import decisive_warning
from engine.workflow.settings import Seed, Settings
from engine.workflow.steps import Step
from engine.workflow.tables import Tables

FoldCount = Annotated[int, Meta(ge=2, le=20)]
_QUICK = ("c45", "c45_all", "cart", "naive_bayes", "commonest")
_PAPER = ("c45", "c45_all", "cart", "mlp", "svm", "naive_bayes", "boosting", "commonest")
LEARNER_SETS = {"quick": _QUICK, "paper": _PAPER, "all": (*_PAPER[:-1], "forest", "rulefit", "elm", "commonest")}
_MAX_CLASSES = 50


@dataclass(frozen=True)
class SampleSource:
    """Samples, with what their table or their method says of them."""

    samples: Samples
    info: ModelInfo
    recipe: Recipe | None = None
    """Of the model that the method made. Its costs, its sums and its blending of the classes carry over."""
    simulated: bool = False
    fresh: Samples | None = None
    advisor: Advisor | None = None
    """It is learned from the samples alone, so it serves any rules."""
    more_metrics: Callable[[Samples, HeldOut], Metrics] | None = None
    decisive: Sequence[str] = ()
    """Attributes that give the label away."""


@dataclass(frozen=True, kw_only=True)
class SelectSettings(Settings):
    selection: str = "relieff"
    attributes_kept: Annotated[int, Meta(ge=1, le=MAX_COLUMNS)] | None = None
    seed: Seed = 0

    def __post_init__(self) -> None:
        if self.selection not in SELECTIONS:
            raise SettingError("selection", f"Use one of: {', '.join(SELECTIONS)}.")


@dataclass(frozen=True, kw_only=True)
class TrainSettings(SelectSettings):
    learner: str = "c45"
    max_rules: Annotated[int, Meta(ge=1, le=2000)] | None = None
    miss_cost: Annotated[float, Meta(ge=0.01, le=1000)] | None = None
    folds: FoldCount = 10
    trade_offs: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.learner not in LEARNERS:
            raise SettingError("learner", f"Use one of: {', '.join(LEARNERS)}.")

    def costs(self, info: ModelInfo) -> list[list[float]] | None:
        if self.miss_cost is None:
            return None
        if info.safe_class is None:
            raise InputError("A miss has no meaning without a safe class. Name one when the table is read.")
        return graded_costs(len(info.class_names), self.miss_cost)


@dataclass(frozen=True)
class TrainSummary:
    warning: str
    accuracy_with_all_meters: float | None


class Train(TradeOffSteps[TrainingResult[TrainSummary]]):
    steps = (Step("plan", "Laying out the folds"), LEARN, TRADE_OFFS, CONSULT, Step("finish", "Writing the rules", 2))

    def __init__(self, source: SampleSource, settings: TrainSettings) -> None:
        self.source = source
        self.settings = settings

    @property
    def samples(self) -> Samples:
        return self.source.samples

    @property
    def recipe(self) -> Recipe:
        settings = self.settings
        earlier = self.source.recipe or Recipe()
        return Recipe(
            learner=settings.learner,
            selection=settings.selection,
            attributes_kept=settings.attributes_kept,
            max_rules=settings.max_rules,
            folds=settings.folds,
            seed=settings.seed,
            safe_class=self.source.info.safe_class,
            costs=settings.costs(self.source.info) or earlier.costs,
            simulated=self.source.simulated,
            sum_terms=earlier.sum_terms,
            options={key: value for key, value in earlier.options.items() if key == "soft_edges"},
        )

    @property
    def advisor(self) -> Advisor | None:
        return self.source.advisor

    def plan(self) -> None:
        folds = self.plan_folds(self.samples, self.recipe)
        if self.advisor:
            self.plan_consulting(folds)
        if self.settings.trade_offs:
            self.plan_trade_offs(self.recipe)

    def more_metrics(self, held_out: HeldOut) -> Metrics:
        return self.source.more_metrics(self.samples, held_out) if self.source.more_metrics else {}

    def finish(self) -> TrainingResult[TrainSummary]:
        source = self.source
        validated = self.validated(source.info.plausible, source.fresh)
        trade_offs = self.trade_offs()
        suspects = [attribute.name for attribute in validated.model.attributes if attribute.name in source.decisive]
        warning = decisive_warning(suspects) if suspects else ""
        if warning:
            self.log(warning)
        tables = Tables(validated.tables | trade_offs.tables)
        summary = TrainSummary(warning, trade_offs.accuracy_with_all_meters)
        return TrainingResult(
            validated.model, source.info, validated.metrics, tables, summary, self.samples, source.fresh, self.recipe
        )


@dataclass(frozen=True, kw_only=True)
class CompareSettings(Settings):
    learners: Literal["paper", "quick", "all"] = "paper"
    folds: FoldCount = 5
    seed: Seed = 0


class Compare(BaselineSteps[Comparison]):
    """Tables 6 to 8 of Meng et al. A model's `own` recipe may join the comparison."""

    steps = (Step("plan", "Laying out the folds"), SELECT, COMPARE, Step("finish", "Comparing the learners"))

    def __init__(self, source: SampleSource, settings: CompareSettings, own: Recipe | None = None) -> None:
        self.source = source
        self.settings = settings
        self.own = own

    @property
    def samples(self) -> Samples:
        return self.source.samples

    @property
    def recipe(self) -> Recipe:
        return replace(self.own or Recipe(), folds=self.settings.folds, seed=self.settings.seed)

    @property
    def baselines(self) -> Sequence[str]:
        return [*([OWN] if self.own else []), *LEARNER_SETS[self.settings.learners]]

    def plan(self) -> None:
        if not 2 <= len(self.samples.classes) <= _MAX_CLASSES:
            raise InputError(f"A comparison takes 2 to {_MAX_CLASSES} classes, not {len(self.samples.classes):,}.")
        self.plan_baselines(self.plan_folds(self.samples, self.recipe))

    def finish(self) -> Comparison:
        return self.comparison(self.source.info.class_names)
