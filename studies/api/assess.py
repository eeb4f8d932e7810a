"""The endpoint that applies a model to snapshots."""

from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from studies.api.base import TeamViewSet
from studies.assessment import assess
from studies.kinds.base import StrictSerializer
from studies.models import TrainedModel

MOST_SNAPSHOTS = 100_000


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


class AssessViewSet(TeamViewSet):
    model, deferred = TrainedModel, ("definition",)

    @extend_schema(request=AssessRequestSerializer, responses=AssessmentSerializer)
    def assess(self, request: Request, pk: int) -> Response:
        """Classify snapshots of measurements."""
        return Response({"results": assess(self.get_object(), **self.checked(AssessRequestSerializer))})
