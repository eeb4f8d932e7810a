"""Network, study, sample set, model. None changes once made, and each records what it was made from."""

import uuid
from typing import Any, ClassVar, Self, cast

from django.db import models
from django.urls import reverse

from engine.errors import InputError
from engine.learn.evaluation.validation import SCHEMES
from studies.models.jobs import Job
from studies.teams.scope import Owned, TeamOwned, TeamOwnedManager, teams_of

# Up to this size, a curve, a swing or a diagram takes less time than handing it to a worker would.
_MOST_BUSES_OF_A_SMALL_NETWORK = 500


class Family(models.TextChoices):
    """What a study can be run on."""

    GRID = "grid", "a grid case"
    FEEDER = "feeder", "a feeder"
    SAMPLES = "samples", "a sample set"


class Network(TeamOwned):
    family = models.CharField(max_length=10, choices=Family, default=Family.GRID)
    job = models.OneToOneField(Job, models.CASCADE, related_name="network")
    """The import. Its facts hold the summary, the warnings and the doubts."""
    uploads = models.JSONField(default=list)
    """The user's files: `name`, `sha256` and `file` of each."""
    example = models.CharField(max_length=50, blank=True)
    file = models.CharField(max_length=300, blank=True)
    """The network as read."""
    master = models.TextField(blank=True)
    """The script of a feeder that was asked for and, once it is read, that was run."""
    masters = models.JSONField(default=list)
    """The scripts to choose from, if the feeder could not be read as it was."""
    parent = models.ForeignKey("self", models.SET_NULL, null=True, related_name="variants")
    changes = models.JSONField(default=dict)
    origin = models.JSONField(default=dict)
    """Only a variant has these three. The last outlives the parent: its name as `network`, its `example`, its `line`,
    and the ids of its contingency `lists`."""

    def get_absolute_url(self) -> str:
        return reverse("network", args=[self.pk])

    @property
    def line(self) -> list[int]:
        """Its id, and those of the networks that it was made from. It shares their contingency lists and series."""
        return [self.pk, *self.origin.get("line", [])]

    @property
    def is_large(self) -> bool:
        """Whether what is worked out on it is left to a worker."""
        return bool(self.job.facts.get("buses", 0) > _MOST_BUSES_OF_A_SMALL_NETWORK)

    @property
    def warnings(self) -> list[str]:
        return list(self.job.facts.get("warnings", []))

    @property
    def doubts(self) -> list[str]:
        """Why the network may not be the one that its files describe."""
        return list(self.job.facts.get("doubts", []))


class Study(TeamOwned):
    job = models.OneToOneField(Job, models.CASCADE, related_name="study")
    kind = models.CharField(max_length=50)
    network = models.ForeignKey(Network, models.PROTECT, null=True, related_name="studies")
    source = models.ForeignKey("SampleSet", models.PROTECT, null=True, related_name="studies")
    """A study has either a network or this."""
    parameters = models.JSONField()
    """Complete: the defaults are filled in."""
    product_version = models.CharField(max_length=50)
    estimated_cpu_seconds = models.FloatField(null=True)
    """None until its subject has been read."""

    def get_absolute_url(self) -> str:
        return reverse("study", args=[self.pk])

    @property
    def settled_parameters(self) -> dict[str, Any]:
        """With what the study chose for itself in place of those that were left empty."""
        return {**self.parameters, **self.job.facts.get("chosen", {})}

    @property
    def subject(self) -> "Network | SampleSet":
        return self.source or self.required_network

    @property
    def doubts(self) -> list[str]:
        """Those about the network that it was run on, or that its samples came from."""
        return self.subject.doubts

    @property
    def is_large(self) -> bool:
        return bool(self.network and self.network.is_large)

    @property
    def required_network(self) -> Network:
        """The network, of a study that must have one."""
        if self.network is None:
            raise InputError(f"“{self}” is a study of a sample set, and has no network.")
        return self.network


class SampleSet(TeamOwned):
    """Made by a study, or else uploaded."""

    family = Family.SAMPLES

    study = models.OneToOneField(Study, models.CASCADE, null=True, related_name="sample_set")
    import_job = models.OneToOneField(Job, models.CASCADE, null=True, related_name="sample_set")
    uploads = models.JSONField(default=list)
    """As a network's."""
    file = models.CharField(max_length=300, blank=True)
    rows = models.PositiveIntegerField(default=0)
    attributes = models.JSONField(default=list)
    meaning = models.JSONField(default=dict)
    """The fields of `engine.results.ModelInfo`."""

    def get_absolute_url(self) -> str:
        return f"/sample-sets/{self.pk}/"

    @property
    def job(self) -> Job:
        return cast(Job, self.study.job if self.study else self.import_job)

    @property
    def doubts(self) -> list[str]:
        return self.study.doubts if self.study else []


def own_or_published(user: Any, prefix: str = "") -> models.Q:
    """The test for `Publishable` records, or for rows that reach one by `prefix`. A user with no team passes none."""
    teams = teams_of(user).values("pk")
    published = models.Q(models.Exists(teams), **{f"{prefix}published": True})
    return models.Q(**{f"{prefix}team__in": teams}) | published


class PublishableManager(TeamOwnedManager[Owned]):
    def visible_to(self, user: Any) -> models.QuerySet[Owned]:
        return self.filter(own_or_published(user))

    def listed_for(self, user: Any) -> models.QuerySet[Owned]:
        """The same records. The ids are sorted before any row is read, which is faster for a long list."""
        return self.filter(pk__in=self.visible_to(user).values("pk"))


class Publishable(TeamOwned):
    """Other teams may read one that is published. Changing it still needs a role in its own team."""

    published = models.BooleanField(default=False)

    objects: ClassVar[PublishableManager[Self]] = PublishableManager()

    class Meta(TeamOwned.Meta):
        abstract = True


class TrainedModel(Publishable):
    """Registering it sets its name and validity dates, once. It is published together with its registered model."""

    study = models.OneToOneField(Study, models.CASCADE, null=True, related_name="model")
    sample_set = models.ForeignKey(SampleSet, models.RESTRICT, null=True, related_name="+")
    """An imported model has neither."""
    origin = models.JSONField(default=dict)
    """Of an imported model: its file's name and SHA-256, and the lineage that the file states."""
    key = models.UUIDField(default=uuid.uuid4, unique=True)
    type = models.CharField(max_length=20, default="rules")
    definition = models.JSONField()
    """The predictor's versioned JSON."""
    measurements = models.JSONField()
    rule_count = models.PositiveIntegerField()
    validation = models.JSONField()
    basis = models.TextField()
    """What the class is a statement about."""
    class_names = models.JSONField()
    valid_from = models.DateField(null=True, blank=True)
    valid_until = models.DateField(null=True, blank=True)
    limits = models.JSONField(default=dict)
    """Operating limits, [low, high] by measurement. They are reported beside the class and do not affect it."""

    class Meta(Publishable.Meta):
        # Lists are counted from this alone. The rows themselves are long.
        indexes: ClassVar = [models.Index(fields=["team", "published"])]

    def get_absolute_url(self) -> str:
        return reverse("model", args=[self.pk])

    @property
    def schemes(self) -> list[str]:
        """The validation schemes that apply. The first gives the model's stated accuracy."""
        return [scheme for scheme in SCHEMES if scheme in self.validation]

    @property
    def accuracy(self) -> float:
        return float(self.validation[self.schemes[0]]["accuracy"])
