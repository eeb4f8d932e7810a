"""What the endpoints of assessment take and give."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from engine.tables.snapshots import MAX_ROWS
from studies.core.serializers import StrictSerializer, UploadsField
from studies.models import TrainedModel

TOO_MANY = f"Send at most {MAX_ROWS:,} snapshots at a time."


@extend_schema_field({"type": "array", "items": {"type": "object", "additionalProperties": True}, "maxItems": MAX_ROWS})
class SnapshotsField(serializers.Field[Any, Any, Any, Any]):
    """Checked as a whole: a field per measurement would take far longer than the assessment."""

    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, list) or not all(isinstance(snapshot, dict) for snapshot in data):
            raise serializers.ValidationError('Give a list of objects, such as [{"bus.14.vm_pu": 0.98}].')
        if len(data) > MAX_ROWS:
            raise serializers.ValidationError(TOO_MANY)
        return data


class AssessRequestSerializer(StrictSerializer):
    snapshots = SnapshotsField(help_text="Each maps measurement names to values. Unneeded ones are ignored.")


class AssessFileSerializer(StrictSerializer):
    file = UploadsField(
        help_text="CSV or XLSX, with a column for each measurement and a row for each snapshot. "
        "Or a case of the model's grid, in any format that a network may have."
    )


class ConditionSerializer(serializers.Serializer[Any]):
    attribute = serializers.CharField()
    unit = serializers.CharField(allow_blank=True)
    value = serializers.FloatField(allow_null=True, help_text="As measured. Null if a reading is missing.")
    above = serializers.FloatField(required=False)
    at_most = serializers.FloatField(required=False)
    formula = serializers.CharField(required=False, help_text="What a weighted sum is made of.")


class ViolationSerializer(serializers.Serializer[Any]):
    kind = serializers.CharField(help_text="`voltage`, in pu, or `thermal`, in MVA.")
    element = serializers.CharField()
    value = serializers.FloatField()
    limit = serializers.FloatField()


class CheckedSerializer(serializers.Serializer[Any]):
    voltage = serializers.IntegerField(help_text="Buses whose voltage was compared with their limits.")
    thermal = serializers.IntegerField(help_text="Branches whose whole flow was compared with their rating.")
    status = serializers.IntegerField(help_text="Elements whose status was compared with the trained topologies.")


class MarginEstimateSerializer(serializers.Serializer[Any]):
    label = serializers.CharField()  # type: ignore[assignment]
    agrees = serializers.BooleanField(allow_null=True, help_text="With the rule. Null if that gave no answer.")
    margin_pct = serializers.FloatField()
    margin_pct_interval = serializers.ListField(child=serializers.FloatField(), help_text="90%.")
    margin_mw = serializers.FloatField()
    margin_mw_interval = serializers.ListField(child=serializers.FloatField(), help_text="90%.")


class ResultSerializer(serializers.Serializer[Any]):
    label = serializers.CharField(allow_null=True, help_text="Null where the model declines.")  # type: ignore[assignment]
    rule = serializers.CharField(allow_null=True)
    rule_number = serializers.IntegerField(allow_null=True)
    conditions = ConditionSerializer(many=True)
    confidence = serializers.FloatField(allow_null=True, help_text="The rule's held-out precision.")
    confidence_interval = serializers.ListField(child=serializers.FloatField(), allow_null=True, help_text="95%.")
    second_opinion = MarginEstimateSerializer(required=False, allow_null=True, help_text="Of a model that has one.")
    model_type = serializers.CharField(
        allow_null=True, help_text="`rules`, `severity`, `transfer_limits` or `locator`; each adds keys."
    )
    class_mix = serializers.DictField(child=serializers.FloatField(), help_text="What the confidence assumes.")
    warnings = serializers.ListField(child=serializers.CharField())
    basis = serializers.CharField(allow_blank=True, help_text="What the label is a statement about.")
    violations = ViolationSerializer(many=True)
    checked = CheckedSerializer()
    all_clear = serializers.BooleanField(help_text="The safe class, with no violation and no warning.")
    row = serializers.IntegerField(required=False, allow_null=True, help_text="Of a table: as its sheet numbers it.")
    name = serializers.CharField(required=False, allow_null=True, allow_blank=True, help_text="The row's own name.")
    time = serializers.CharField(required=False, allow_null=True, allow_blank=True, help_text="The row's, as written.")


class AssessedBySerializer(serializers.ModelSerializer[Any]):
    class Meta:
        model = TrainedModel
        fields = ("id", "name", "valid_from", "valid_until")


class AssessmentSerializer(serializers.Serializer[Any]):
    model = AssessedBySerializer()
    warnings = serializers.ListField(
        child=serializers.CharField(), required=False, help_text="Of a file: how it was read, and what was not."
    )
    results = ResultSerializer(many=True)
