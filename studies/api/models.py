"""The endpoints of trained models."""

from rest_framework import serializers

from studies.api.base import (
    RECORD,
    RecordSerializer,
    TeamViewSet,
)
from studies.models import TrainedModel


class ModelSerializer(RecordSerializer):
    measurements = serializers.ListField(child=serializers.CharField())

    class Meta:
        model = TrainedModel
        fields = (
            *RECORD,
            "page",
            "study",
            "sample_set",
            "basis",
            "class_names",
            "measurements",
            "rule_count",
            "validation",
        )


class ModelViewSet(TeamViewSet):
    """Trained models."""

    model, deferred = TrainedModel, ("definition",)
    serializer_class = ModelSerializer
