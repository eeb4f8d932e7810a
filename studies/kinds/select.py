"""The `select` study: a stored ranking of a sample set's attributes."""

from rest_framework import serializers

from engine.learn.export.tables import attribute_table
from engine.learn.recipe import SELECTIONS, Recipe
from engine.learn.training import select
from engine.training import SelectSettings
from studies.jobs.pipeline import Stage, Step
from studies.kinds.base import BASIC, Kind, Parameters, seed_field
from studies.models import Family, SampleSet
from studies.samples.contents import file_of, open_samples

_SECONDS_PER_VALUE = 1.5e-7


def selection_field(*, offer_none: bool) -> serializers.ChoiceField:
    choices = [(name, method.title) for name, method in SELECTIONS.items() if offer_none or name != "none"]
    return serializers.ChoiceField(
        choices,
        style=BASIC,
        label="Selection",
        help_text="This method ranks the attributes, which are the columns of the samples, and the best are kept.",
    )


class SelectParameters(Parameters):
    settings_type = SelectSettings

    selection = selection_field(offer_none=False)
    attributes_kept = serializers.IntegerField(
        label="Attributes kept",
        help_text="This many of the best attributes are kept. Leave it empty, and the study chooses the number.",
    )
    seed = seed_field()

    def cost(self, subject: SampleSet) -> float:
        return 1 + _SECONDS_PER_VALUE * subject.rows * len(subject.attributes)


def rank(step: Step) -> None:
    samples = open_samples(file_of(SampleSet.objects.get(studies=step.job.study)))
    recipe = Recipe(**step.job.study.parameters)
    weights, kept = select(samples, recipe, stop=step.stop)
    step.add_table("attributes", attribute_table(samples, weights, kept))
    step.facts |= {"kept": len(kept), "attributes": len(weights)}
    step.messages.append(f"{len(kept):,} of {len(weights):,} attributes kept, from {len(samples.labels):,} samples.")


KIND = Kind(
    "select",
    "Attribute ranking",
    "Ranks the attributes by how well they tell the classes apart, and marks those worth keeping.",
    SelectParameters,
    (Stage(rank, "Ranking the attributes"),),
    takes=Family.SAMPLES,
    order=11,
)
