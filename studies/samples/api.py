"""The endpoints of sample sets."""

from django.http import StreamingHttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request

from studies.api.base import CSV, RECORD, RecordSerializer, TeamViewSet
from studies.api.filters import IdFilter, TeamFilter
from studies.models import SampleSet, Status
from studies.tables import csv_response, read_parquet


class SampleSetSerializer(RecordSerializer):
    status = serializers.ChoiceField(Status.choices, source="job.status")
    error = serializers.CharField(source="job.error", allow_blank=True)
    attributes = serializers.ListField(child=serializers.CharField())

    class Meta:
        model = SampleSet
        fields = (*RECORD, "status", "error", "study", "rows", "attributes")


class SampleSetFilter(TeamFilter):
    study = IdFilter()


class SampleSetViewSet(TeamViewSet):
    """The labelled states that models are learned from."""

    model, related = SampleSet, ("study__job", "import_job")
    serializer_class, filterset_class = SampleSetSerializer, SampleSetFilter

    @extend_schema(responses=CSV)
    def samples(self, request: Request, pk: str) -> StreamingHttpResponse:
        """Every sample, as CSV."""
        return csv_response(read_parquet(self.get_object().file), "samples.csv")
