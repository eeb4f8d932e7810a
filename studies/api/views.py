"""The endpoints."""

from typing import Any

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, status, viewsets
from rest_framework.decorators import action
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from studies import services
from studies.api import serializers
from studies.assessment import assess
from studies.models import Network, SampleSet, Study, TrainedModel
from studies.networks import upload_network
from studies.tables import csv_response, read_parquet, read_table

_CSV = {(200, "text/csv"): str}


class TeamViewSet(viewsets.ReadOnlyModelViewSet[Any]):
    """Every endpoint derives from this, and so sees only the caller's teams."""

    model: Any
    related: tuple[str, ...] = ()
    deferred: tuple[str, ...] = ()
    lookup_value_regex = r"\d{1,18}"

    def get_queryset(self) -> QuerySet[Any]:
        records: QuerySet[Any] = self.model.objects.visible_to(self.request.user)
        return records.select_related("team", *self.related).defer(*self.deferred)

    def checked(self, serializer: type[Any]) -> dict[str, Any]:
        body = serializer(data=self.request.data, context=self.get_serializer_context())
        body.is_valid(raise_exception=True)
        return dict(body.validated_data)

    @property
    def user(self) -> Any:
        return self.request.user


class JobOwnerViewSet(mixins.DestroyModelMixin, TeamViewSet):
    def perform_destroy(self, instance: Any) -> None:
        services.delete(user=self.user, record=instance)

    @extend_schema(responses=_CSV)
    def table(self, request: Request, pk: str, name: str) -> StreamingHttpResponse:
        """One of its `tables`, as CSV."""
        return csv_response(read_table(self.get_object().job, name), f"{name}.csv")


class NetworkViewSet(JobOwnerViewSet):
    """Network cases. An upload is read in the background: poll until its `status` is `succeeded`."""

    model, related = Network, ("job",)
    serializer_class = serializers.NetworkSerializer
    parser_classes = (MultiPartParser,)

    @extend_schema(request=serializers.NetworkUploadSerializer, responses={201: serializer_class})
    def create(self, request: Request) -> Response:
        network = upload_network(user=self.user, **self.checked(serializers.NetworkUploadSerializer))
        return Response(self.get_serializer(network).data, status.HTTP_201_CREATED)


class StudyViewSet(JobOwnerViewSet):
    """Studies run in the background: poll until the `status` is `succeeded`, `failed` or `cancelled`."""

    model, related, deferred = Study, ("job", "sample_set", "model"), ("model__definition", "sample_set__attributes")
    serializer_class = serializers.StudySerializer

    @extend_schema(request=serializers.StudyRequestSerializer, responses={201: serializer_class})
    def create(self, request: Request) -> Response:
        study = services.start_study(user=self.user, **self.checked(serializers.StudyRequestSerializer))
        return Response(self.get_serializer(study).data, status.HTTP_201_CREATED)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, pk: str) -> Response:
        """Stop the study. One that has already ended stays as it is."""
        study = self.get_object()
        services.cancel_study(user=self.user, study=study)
        return Response(self.get_serializer(study).data)


class SampleSetViewSet(TeamViewSet):
    """The labelled states that models are learned from."""

    model, related = SampleSet, ("study__job",)
    serializer_class = serializers.SampleSetSerializer

    @extend_schema(responses=_CSV)
    def samples(self, request: Request, pk: str) -> StreamingHttpResponse:
        """Every sample, as CSV."""
        return csv_response(read_parquet(self.get_object().file), "samples.csv")


class ModelViewSet(TeamViewSet):
    """Trained models."""

    model, deferred = TrainedModel, ("definition",)
    serializer_class = serializers.ModelSerializer

    @extend_schema(request=serializers.AssessRequestSerializer, responses=serializers.AssessmentSerializer)
    @action(detail=True, methods=["post"])
    def assess(self, request: Request, pk: str) -> Response:
        """Classify snapshots of measurements."""
        return Response({"results": assess(self.get_object(), **self.checked(serializers.AssessRequestSerializer))})
