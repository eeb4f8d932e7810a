"""The `compare` study: other learners on the same folds of a sample set (Tables 6 to 8 of Meng et al.)."""

from rest_framework import serializers

from engine.errors import InputError
from engine.learn.evaluation.baselines import BASELINES, OWN
from engine.learn.recipe import Recipe
from engine.learn.steps.baselines import Comparison
from engine.training import LEARNER_SETS, Compare, CompareSettings
from studies.jobs.pipeline import Step
from studies.kinds.base import BASIC, Kind, Parameters, seed_field
from studies.kinds.parameters.trained_model import team_model
from studies.kinds.sample_sources import source_of
from studies.kinds.workflows import stages_of
from studies.models import Family, SampleSet, Study, TrainedModel

_MAX_VALUES = 100_000_000
# CPU seconds for a million training values.
_SECONDS = {"cart": 4, "mlp": 6, "svm": 5, "boosting": 3, "forest": 10, "rulefit": 100, OWN: 3}


class CompareParameters(Parameters):
    settings_type = CompareSettings

    learners = serializers.ChoiceField(
        [
            ("paper", "C4.5, CART, neural network, SVM, naive Bayes and boosting"),
            ("quick", "Only C4.5, CART and naive Bayes"),
            ("all", "The first set, with a forest, RuleFit and an ELM"),
        ],
        style=BASIC,
        label="Learners",
        help_text="Choose the learners to compare. C4.5 is run both with and without Relief-F's choice of attributes.",
    )
    folds = serializers.IntegerField(
        style=BASIC,
        label="Folds",
        help_text="The samples are cut into this many parts. Every learner is tested on each part after learning "
        "from the others.",
    )
    model = serializers.IntegerField(
        default=None,
        allow_null=True,
        min_value=1,
        max_value=2**63 - 1,
        label="Model number",
        help_text="Give the number of a model that was learned from these samples, and its settings join the "
        "comparison. Leave it empty for none.",
    )
    seed = seed_field()

    def check(self, subject: SampleSet) -> None:
        if subject.rows * len(subject.attributes) > _MAX_VALUES:
            raise InputError(f"“{subject}” is over the limit of {_MAX_VALUES:,} values for a comparison.")
        if pk := self.validated_data["model"]:
            _own_recipe(subject, team_model(subject.team, pk))

    def cost(self, subject: SampleSet) -> float:
        given = self.validated_data
        seconds = 0.0
        for name in [*([OWN] if given["model"] else []), *LEARNER_SETS[given["learners"]]]:
            rows = min(subject.rows, BASELINES[name].max_rows or subject.rows) if name in BASELINES else subject.rows
            width = len(subject.attributes) if name == "c45_all" else min(len(subject.attributes), 100)
            seconds += 0.1 + rows * width / 1e6 * _SECONDS.get(name, 0.3)
        return seconds * (given["folds"] - 1)


def _own_recipe(sample_set: SampleSet, model: TrainedModel) -> Recipe:
    if model.sample_set != sample_set or not model.study or "recipe" not in model.study.job.facts:
        raise InputError(f"“{model}” is not a classifier that was learned from “{sample_set}”.")
    return Recipe(**model.study.job.facts["recipe"])


def _workflow(study: Study) -> Compare:
    pk = study.parameters["model"]
    own = _own_recipe(SampleSet.objects.get(studies=study), team_model(study.team, pk, in_job=True)) if pk else None
    return Compare(source_of(study), CompareSettings.among(study.parameters), own)


def _store(step: Step, comparison: Comparison) -> None:
    step.facts["compared_on"] = vars(comparison.compared_on)
    for name, table in comparison.tables.items():
        step.add_table(name, table)


KIND = Kind(
    "compare",
    "Compare learners",
    "Shows how accurate and how quick other learners are, when all are tested on the same samples.",
    CompareParameters,
    stages_of(Compare, _workflow, _store),
    takes=Family.SAMPLES,
    order=80,
)
