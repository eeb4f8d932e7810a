"""The bodies of requests and answers."""

from collections.abc import Sequence
from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import PolymorphicProxySerializer, extend_schema_field
from rest_framework import serializers
from rest_framework.exceptions import NotFound

from studies.kinds import KINDS
from studies.kinds.base import StrictSerializer
from studies.models import Network, SampleSet, Status, Study, TrainedModel
from studies.teams.models import Team
from studies.teams.scope import teams_of

MOST_SNAPSHOTS = 100_000
_RECORD = ("id", "name", "team", "created_at")
_JOB = ("status", "error", "tables", "page")


@extend_schema_field(str)
class TeamField(serializers.RelatedField[Team, str, str]):
    """One of the caller's teams, by name or id."""

    def get_queryset(self) -> QuerySet[Team]:
        return teams_of(self.context["request"].user)

    def to_internal_value(self, data: Any) -> Team:
        teams = self.get_queryset()
        for key in ("name", "pk"):
            for team in teams:
                if str(getattr(team, key)) == str(data):
                    return team
        raise serializers.ValidationError(f"You are not in this team. Yours: {', '.join(map(str, teams)) or 'none'}.")

    def to_representation(self, value: Any) -> str:
        return value.name


class NetworkField(serializers.IntegerField):
    """A network's id. Another team's answers 404, as it does everywhere."""

    def run_validation(self, data: Any = serializers.empty) -> Any:
        network = (
            Network.objects.visible_to(self.context["request"].user).filter(pk=super().run_validation(data)).first()
        )
        if network is None:
            raise NotFound(f"There is no network {data} in your teams.")
        return network


@extend_schema_field(OpenApiTypes.BINARY)
class UploadField(serializers.FileField):
    pass


class NetworkUploadSerializer(StrictSerializer):
    name = serializers.CharField(max_length=200, default="", allow_blank=True, help_text="By default, the file's name.")
    team = TeamField(required=False, help_text="A name or id. Needed only if you are in several.")
    file = serializers.ListField(child=UploadField(), min_length=1, help_text="A MATPOWER case (.m).")

    def validate_file(self, uploads: Sequence[Any]) -> Sequence[Any]:
        if sum(upload.size for upload in uploads) > settings.MAX_UPLOAD_BYTES:
            raise serializers.ValidationError(
                f"The upload is over the limit of {settings.MAX_UPLOAD_BYTES // 2**20} MB."
            )
        if len({upload.name for upload in uploads}) < len(uploads):
            raise serializers.ValidationError("Two of the files have the same name.")
        return uploads

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        teams = [attrs["team"]] if "team" in attrs else list(teams_of(self.context["request"].user))
        if len(teams) != 1:
            raise serializers.ValidationError(
                {"team": f"Say which team. Yours: {', '.join(map(str, teams)) or 'none'}."}
            )
        return {"name": attrs["name"], "team": teams[0], "uploads": attrs["file"]}


@extend_schema_field(
    PolymorphicProxySerializer(
        "Parameters", [kind.parameters for kind in KINDS.values()], resource_type_field_name=None
    )
)
class ParametersField(serializers.DictField):
    pass


class StudyRequestSerializer(StrictSerializer):
    kind = serializers.ChoiceField(list(KINDS))
    network = NetworkField(min_value=0, max_value=2**63 - 1)
    parameters = ParametersField(default=dict, help_text="Those of the kind. Each has a default.")
    name = serializers.CharField(max_length=200, default="", allow_blank=True)
    team = TeamField(required=False, help_text="If given, it must be the network's.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if attrs.pop("team", attrs["network"].team) != attrs["network"].team:
            raise serializers.ValidationError({"team": f"The network belongs to team {attrs['network'].team}."})
        return attrs


class RecordSerializer(serializers.ModelSerializer[Any]):
    team = serializers.CharField(source="team.name")
    page = serializers.SerializerMethodField(help_text="Its address in the browser.")

    def get_page(self, record: Any) -> str:
        return str(self.context["request"].build_absolute_uri(record.get_absolute_url()))


class JobOwnerSerializer(RecordSerializer):
    status = serializers.ChoiceField(Status.choices, source="job.status")
    error = serializers.CharField(source="job.error", allow_blank=True)
    tables = serializers.ListField(source="job.tables", child=serializers.CharField())


class NetworkSerializer(JobOwnerSerializer):
    warnings = serializers.ListField(child=serializers.CharField())
    summary = serializers.SerializerMethodField()

    class Meta:
        model = Network
        fields = (*_RECORD, *_JOB, "warnings", "summary")

    def get_summary(self, network: Network) -> dict[str, Any]:
        return {name: value for name, value in network.job.facts.items() if name != "warnings"}


class StudySerializer(JobOwnerSerializer):
    progress = serializers.FloatField(source="job.progress")
    activity = serializers.CharField(source="job.activity", allow_blank=True)
    seconds_left = serializers.FloatField(source="job.seconds_left", allow_null=True)
    cpu_seconds = serializers.FloatField(source="job.cpu_seconds")
    sample_set = serializers.IntegerField(source="sample_set.pk", allow_null=True)
    model = serializers.IntegerField(source="model.pk", allow_null=True)

    class Meta:
        model = Study
        fields = (
            *_RECORD, *_JOB, "kind", "network", "parameters", "product_version",
            "progress", "activity", "seconds_left", "cpu_seconds", "sample_set", "model",
        )  # fmt: skip


class SampleSetSerializer(RecordSerializer):
    status = serializers.ChoiceField(Status.choices, source="study.job.status")
    error = serializers.CharField(source="study.job.error", allow_blank=True)
    attributes = serializers.ListField(child=serializers.CharField())

    class Meta:
        model = SampleSet
        fields = (*_RECORD, "status", "error", "study", "rows", "attributes")


class ModelSerializer(RecordSerializer):
    measurements = serializers.ListField(child=serializers.CharField())

    class Meta:
        model = TrainedModel
        fields = (
            *_RECORD,
            "page",
            "study",
            "sample_set",
            "basis",
            "class_names",
            "measurements",
            "rule_count",
            "validation",
        )


@extend_schema_field(
    {"type": "array", "items": {"type": "object", "additionalProperties": True}, "maxItems": MOST_SNAPSHOTS}
)
class SnapshotsField(serializers.Field[Any, Any, Any, Any]):
    """Checked as a whole: a field per measurement would take far longer than the assessment."""

    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, list) or not all(isinstance(snapshot, dict) for snapshot in data):
            raise serializers.ValidationError('Give a list of objects, such as [{"bus.14.vm_pu": 0.98}].')
        if len(data) > MOST_SNAPSHOTS:
            raise serializers.ValidationError(f"Send at most {MOST_SNAPSHOTS:,} snapshots at a time.")
        return data


class AssessRequestSerializer(StrictSerializer):
    snapshots = SnapshotsField(help_text="Each maps measurement names to values. Unneeded ones are ignored.")


class ViolationSerializer(serializers.Serializer[Any]):
    measurement = serializers.CharField()
    value = serializers.FloatField()
    limit = serializers.FloatField()


class ResultSerializer(serializers.Serializer[Any]):
    label = serializers.CharField(allow_null=True, help_text="Null where the model declines.")  # type: ignore[assignment]
    rule = serializers.CharField(allow_null=True)
    rule_number = serializers.IntegerField(allow_null=True)
    confidence = serializers.FloatField(allow_null=True)
    warnings = serializers.ListField(child=serializers.CharField())
    basis = serializers.CharField(help_text="What the label is a statement about.")
    violations = ViolationSerializer(many=True)


class AssessmentSerializer(serializers.Serializer[Any]):
    results = ResultSerializer(many=True)
