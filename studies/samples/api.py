"""The endpoints of sample sets."""

from django.core.files.storage import default_storage
from django.http import FileResponse, HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, status
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from studies.core.api import CSV, TeamViewSet
from studies.core.filters import IdFilter, TeamFilter
from studies.core.serializers import only_team
from studies.core.tables import csv_response, is_long_table, read_parquet
from studies.jobs import services
from studies.jobs.answers import answer
from studies.jobs.errands import errand
from studies.models import SampleSet
from studies.samples.contents import file_of
from studies.samples.serializers import SampleSetSerializer, SampleUploadSerializer
from studies.samples.services import import_samples, store_table

_PARQUET = "application/vnd.apache.parquet"


@errand("Writing the table")
def samples_csv(sample_set: SampleSet) -> HttpResponseBase:
    return csv_response(read_parquet(file_of(sample_set)), "samples.csv")


class SampleSetFilter(TeamFilter):
    study = IdFilter()


class SampleSetViewSet(mixins.DestroyModelMixin, TeamViewSet):
    """Labelled states to learn from. An upload is read in the background: poll until its `status` is `succeeded`."""

    model = SampleSet
    related = ("study__job", "import_job")
    serializer_class = SampleSetSerializer
    filterset_class = SampleSetFilter
    parser_classes = (MultiPartParser,)

    @extend_schema(request=SampleUploadSerializer, responses={201: serializer_class})
    def create(self, request: Request) -> Response:
        body = self.checked(SampleUploadSerializer)
        team = body.pop("team", None) or only_team(self.user)
        stored = store_table(user=self.user, team=team, upload=body.pop("file"))
        sample_set = import_samples(user=self.user, team=team, stored=stored, **body)
        return Response(self.get_serializer(sample_set).data, status.HTTP_201_CREATED)

    def perform_destroy(self, instance: SampleSet) -> None:
        services.delete(user=self.user, record=instance)

    @extend_schema(responses=CSV)
    def samples(self, request: Request, pk: str) -> HttpResponseBase:
        """Every sample, as CSV."""
        sample_set = self.get_object()
        return answer(request, samples_csv, sample_set, is_long=is_long_table(file_of(sample_set)))

    @extend_schema(responses={(200, _PARQUET): OpenApiTypes.BINARY})
    def parquet(self, request: Request, pk: str) -> FileResponse:
        """Every sample, as Parquet."""
        file = default_storage.open(file_of(self.get_object()))
        return FileResponse(file, as_attachment=True, filename="samples.parquet", content_type=_PARQUET)
