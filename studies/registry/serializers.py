"""What the registry's endpoints take and give."""

from functools import cached_property
from typing import Any

from rest_framework import serializers

from engine.model_file import LONGEST_NAME, LONGEST_NOTES, is_name
from studies.assessment.serializers import AssessFileSerializer, AssessRequestSerializer
from studies.audits.models import AuditVerdict
from studies.core.serializers import (
    RECORD,
    EditSerializer,
    OneTeamSerializer,
    RecordField,
    RecordSerializer,
    RevisionField,
    StrictSerializer,
    TeamField,
    UploadField,
)
from studies.models import TrainedModel
from studies.registry.models import ProductionChange, Promotion, RegisteredModel, Version
from studies.registry.text import LONGEST_TAG, MAX_TAGS
from studies.teams.scope import teams_of


def _printable(text: str) -> None:
    if not is_name(text):
        raise serializers.ValidationError("Write one line of printable characters.")


def _no_comma(text: str) -> None:
    if "," in text:
        raise serializers.ValidationError("A tag cannot hold a comma.")


def _name(**options: Any) -> serializers.CharField:
    return serializers.CharField(max_length=LONGEST_NAME, validators=[_printable], **options)


def _notes(**options: Any) -> serializers.CharField:
    return serializers.CharField(max_length=LONGEST_NOTES, allow_blank=True, **options)


def _tags(**options: Any) -> serializers.ListField:
    tag = serializers.CharField(max_length=LONGEST_TAG, validators=[_printable, _no_comma])
    return serializers.ListField(child=tag, max_length=MAX_TAGS, required=False, **options)


class NewVersionSerializer(StrictSerializer):
    notes = _notes(default="")
    tags = _tags(help_text="Added to those of the registered model.")
    valid_from = serializers.DateField(default=None, allow_null=True)
    valid_until = serializers.DateField(default=None, allow_null=True, help_text="The last day on which it is valid.")


class RegisterSerializer(NewVersionSerializer):
    model = RecordField(TrainedModel, "model", help_text="A trained model's id.")
    name = _name(help_text="A new name starts at version 1. A known one gains a version.")


class ImportSerializer(OneTeamSerializer, NewVersionSerializer):
    file = UploadField(help_text="A model file. It supplies the name, notes and dates that are not given.")
    name = _name(default="", allow_blank=True)
    team = TeamField(required=False, help_text="A name or id. Needed only if you are in several.")


class RegisteredChangeSerializer(EditSerializer):
    description = _notes(required=False)
    tags = _tags(help_text="They replace the present ones.")
    published = serializers.BooleanField(required=False, help_text="Whether other teams may read it. For approvers.")
    comment = _notes(required=False, help_text="Why `published` changes, for the audit log.")


class NotesSerializer(EditSerializer):
    notes = _notes(required=False)


class PromotionRequestSerializer(StrictSerializer):
    version = RecordField(Version, "version", help_text="A version's id.")
    reason = _notes(default="")


class DecisionSerializer(StrictSerializer):
    comment = _notes(default="")


class ApprovalSerializer(EditSerializer, DecisionSerializer):
    """Its revision is the registered model's."""


class StepBackSerializer(EditSerializer, DecisionSerializer):
    from_version = serializers.IntegerField(
        min_value=1, help_text="The number of the version in production. If another is by now, nothing changes."
    )


def _audit_field(of: str) -> serializers.CharField:
    text = f"The verdict of {of} latest audit: {', '.join(AuditVerdict.values)}. Null if it has had none."
    return serializers.CharField(allow_null=True, help_text=text)


class RegisteredModelSerializer(RecordSerializer):
    tags = serializers.ListField(source="tags.all", child=serializers.CharField())
    production = serializers.IntegerField(source="production.number", allow_null=True, help_text="A version's number.")
    production_version = serializers.IntegerField(source="production_id", allow_null=True, help_text="Its id.")
    version_count = serializers.IntegerField()
    audit = _audit_field("the production version's")
    revision = RevisionField()

    class Meta:
        model = RegisteredModel
        fields = (
            *RECORD, "page", "description", "tags", "published", "production", "production_version", "version_count",
            "audit", "revision",
        )  # fmt: skip


class VersionSerializer(RecordSerializer):
    team = serializers.CharField(source="registered.team.name")
    name = serializers.CharField(source="registered.name")
    reference = serializers.CharField(source="__str__", help_text="Such as name@3.")
    registered_model = serializers.IntegerField(source="registered_id")
    in_production = serializers.BooleanField()
    valid_from = serializers.DateField(source="model.valid_from", allow_null=True)
    valid_until = serializers.DateField(source="model.valid_until", allow_null=True)
    accuracy = serializers.FloatField(source="model.accuracy")
    rule_count = serializers.IntegerField(source="model.rule_count")
    audit = _audit_field("its")
    revision = RevisionField()

    class Meta:
        model = Version
        fields = (
            *RECORD, "page", "reference", "registered_model", "number", "model", "notes", "in_production",
            "valid_from", "valid_until", "accuracy", "rule_count", "audit", "revision",
        )  # fmt: skip


class PromotionSerializer(serializers.ModelSerializer[Promotion]):
    reference = serializers.CharField(source="version")
    outcome = serializers.ChoiceField(Promotion.Outcome.choices, source="state")
    requested_by = serializers.CharField()
    decided_by = serializers.CharField(allow_null=True)
    audit = _audit_field("the version's")

    class Meta:
        model = Promotion
        fields = (
            "id", "version", "reference", "outcome", "reason", "requested_by", "requested_at",
            "comment", "decided_by", "decided_at", "audit",
        )  # fmt: skip


class ProductionChangeSerializer(serializers.ModelSerializer[ProductionChange]):
    registered_model = serializers.IntegerField(source="registered_id")
    number = serializers.IntegerField(source="version.number", allow_null=True, help_text="In force from then on.")
    actor = serializers.CharField()

    class Meta:
        model = ProductionChange
        fields = ("id", "registered_model", "action", "version", "number", "actor", "comment", "time")


class SourceFileSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    sha256 = serializers.CharField()


class TrainingSerializer(serializers.Serializer[Any]):
    study = serializers.CharField()
    kind = serializers.CharField()
    network = serializers.CharField()
    files = SourceFileSerializer(many=True)
    parameters = serializers.DictField(help_text="With the seed.")
    samples = serializers.IntegerField()
    product_version = serializers.CharField()
    trained_at = serializers.CharField()


class LineageSerializer(serializers.Serializer[Any]):
    study = serializers.IntegerField(allow_null=True)
    sample_set = serializers.IntegerField(allow_null=True)
    network = serializers.IntegerField(allow_null=True)
    imported_from = SourceFileSerializer(allow_null=True)
    training = TrainingSerializer(allow_null=True, help_text="For an imported model, as its file states.")


class RuleSerializer(serializers.Serializer[Any]):
    rule = serializers.IntegerField()
    conditions = serializers.CharField()
    sums = serializers.CharField(help_text="The weighted sums that the conditions test, spelt out.")
    label = serializers.CharField()  # type: ignore[assignment]
    support = serializers.IntegerField()
    confidence = serializers.FloatField()


class MovedRuleSerializer(serializers.Serializer[Any]):
    old = RuleSerializer()
    new = RuleSerializer()


class MovedThresholdSerializer(serializers.Serializer[Any]):
    attribute = serializers.CharField()
    unit = serializers.CharField(allow_blank=True)
    old = serializers.FloatField()
    new = serializers.FloatField()


class SampleMetricsSerializer(serializers.Serializer[Any]):
    accuracy = serializers.FloatField()
    recall = serializers.DictField(child=serializers.FloatField())
    declined = serializers.FloatField()
    confusion = serializers.ListField(child=serializers.ListField(child=serializers.IntegerField()))


class SampleScoresSerializer(serializers.Serializer[Any]):
    sample_set = serializers.IntegerField()
    trained = serializers.ListField(
        child=serializers.CharField(), help_text="`old`, `new` or both learned from these samples, which flatters it."
    )
    samples = serializers.IntegerField()
    left_out = serializers.IntegerField(help_text="Samples that lack something that either version asks of them.")
    agreement = serializers.FloatField(help_text="The share of samples on which both answer alike.")
    old = SampleMetricsSerializer()
    new = SampleMetricsSerializer()


class ChangedCoefficientSerializer(serializers.Serializer[Any]):
    contingency = serializers.CharField()
    term = serializers.CharField()
    old = serializers.FloatField(allow_null=True, help_text="Null where that version lacks the term.")
    new = serializers.FloatField(allow_null=True)


class VersionComparisonSerializer(serializers.Serializer[Any]):
    old = VersionSerializer()
    new = VersionSerializer()
    warnings = serializers.ListField(child=serializers.CharField())
    scores = SampleScoresSerializer(many=True)
    rules_unchanged = serializers.IntegerField()
    rules_removed = RuleSerializer(many=True)
    rules_added = RuleSerializer(many=True)
    rules_moved = MovedRuleSerializer(many=True)
    coefficients_changed = ChangedCoefficientSerializer(many=True, help_text="Of two transfer limits.")
    thresholds_moved = MovedThresholdSerializer(many=True)
    measurements_added = serializers.ListField(child=serializers.CharField())
    measurements_removed = serializers.ListField(child=serializers.CharField())


class ModelSerializer(RecordSerializer):
    measurements = serializers.ListField(child=serializers.CharField())
    version = serializers.IntegerField(source="version.pk", allow_null=True, help_text="Null until it is registered.")
    study = serializers.IntegerField(
        source="study_id", allow_null=True, help_text="Null if imported or another team's."
    )
    sample_set = serializers.IntegerField(source="sample_set_id", allow_null=True)
    audit = serializers.CharField(
        allow_null=True, help_text="The verdict of its latest audit. Null if it has had none."
    )

    class Meta:
        model = TrainedModel
        fields = (
            *RECORD, "page", "study", "sample_set", "version", "published", "valid_from", "valid_until",
            "type", "basis", "class_names", "measurements", "rule_count", "validation", "audit",
        )  # fmt: skip

    @cached_property
    def _own_teams(self) -> set[int]:
        return set(teams_of(self.context["request"].user).values_list("pk", flat=True))

    def to_representation(self, instance: TrainedModel) -> dict[str, Any]:
        hidden = {} if instance.team_id in self._own_teams else {"study": None, "sample_set": None}
        return super().to_representation(instance) | hidden


class _ReferenceSerializer(StrictSerializer):
    model = serializers.CharField(max_length=300, help_text="`name@production`, `name@3` or `team/name@3`.")


class AssessByNameSerializer(_ReferenceSerializer, AssessRequestSerializer):
    pass


class AssessFileByNameSerializer(_ReferenceSerializer, AssessFileSerializer):
    pass
