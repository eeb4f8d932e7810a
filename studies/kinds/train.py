"""The `train` study: a model from a sample set, uploaded or simulated, with any learner and selection."""

from typing import Any

from rest_framework import serializers
from rest_framework.exceptions import NotFound

from engine.errors import InputError
from engine.learn.recipe import LEARNERS
from engine.results import ModelInfo
from engine.training import Train, TrainSettings
from studies.kinds.base import BASIC, Kind
from studies.kinds.sample_sources import source_of
from studies.kinds.select import SelectParameters, selection_field
from studies.kinds.workflows import stages_of, store_training
from studies.models import Family, SampleSet, Study

_SECONDS_PER_VALUE = 1.5e-7


class TrainParameters(SelectParameters):
    settings_type = TrainSettings

    learner = serializers.ChoiceField(
        [(name, method.title) for name, method in LEARNERS.items()],
        style=BASIC | {"first": True},
        label="Learner",
        help_text="Trees and rule lists can be read and checked. The others give only an answer.",
    )
    selection = selection_field(offer_none=True)
    max_rules = serializers.IntegerField(
        style=BASIC,
        label="Most rules",
        help_text="An operator can work with about 60 rules. Leave it empty for no cap.",
    )
    miss_cost = serializers.FloatField(
        label="Cost of a miss",
        help_text="This is the cost of calling a state one class too safe, where a false alarm costs 1. Leave it "
        "empty for the costs of the study that made the samples, if any.",
    )
    folds = serializers.IntegerField(
        label="Folds",
        help_text="The samples are cut into this many parts. Each part in turn tests a model that was learned from "
        "the others.",
    )
    trade_offs = serializers.BooleanField(
        label="Trade-offs",
        help_text="The study also finds the accuracy with fewer rules, and with the best few meters. That takes "
        "longer.",
    )
    ranking = serializers.IntegerField(
        default=None,
        allow_null=True,
        min_value=0,
        max_value=2**63 - 1,
        label="Ranking",
        help_text="Give the study number of an attribute ranking of these samples, or leave it empty. That "
        "study's selection and seed then replace those given here, and so does its number of attributes "
        "if you give none.",
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        """The ranking is repeated rather than copied: made from all the samples, it has seen every fold's answers."""
        if attrs["ranking"] is None:
            return attrs
        ranking = Study.objects.visible_to(self.context["user"]).filter(pk=attrs["ranking"], kind="select").first()
        if ranking is None:
            raise NotFound(f"There is no ranking {attrs['ranking']} in your teams.")
        return attrs | ranking.parameters | {key: attrs[key] for key in ["attributes_kept"] if attrs[key]}

    def check(self, subject: SampleSet) -> None:
        if self.validated_data["ranking"] and not subject.studies.filter(pk=self.validated_data["ranking"]).exists():
            raise InputError(f"Ranking {self.validated_data['ranking']} is of other samples than “{subject}”.")
        TrainSettings.among(self.validated_data).costs(ModelInfo.from_json(subject.meaning))

    def cost(self, subject: SampleSet) -> float:
        return 2 + _SECONDS_PER_VALUE * subject.rows * len(subject.attributes) * (6 + 2 * self.validated_data["folds"])


def _workflow(study: Study) -> Train:
    return Train(source_of(study), TrainSettings.among(study.parameters))


KIND = Kind(
    "train",
    "Model",
    "Learns rules from these samples, and tests them on samples that were held out. Nothing is simulated.",
    TrainParameters,
    stages_of(Train, _workflow, store_training),
    takes=Family.SAMPLES,
    order=10,
)
