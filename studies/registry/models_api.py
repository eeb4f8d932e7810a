"""The endpoints of trained models: listing them, exporting them, and assessing by a registered name."""

from collections.abc import Callable

from django.db.models import QuerySet
from django.http import HttpResponse, HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request

from studies.assessment.serializers import AssessmentSerializer
from studies.audits.models import latest_verdict
from studies.cases.api import AssessViewSet
from studies.core.api import TeamViewSet
from studies.models import TrainedModel
from studies.registry.exports import EXPORTS, export
from studies.registry.filters import ModelFilter
from studies.registry.lookup import resolve
from studies.registry.serializers import AssessByNameSerializer, AssessFileByNameSerializer, ModelSerializer


class ModelViewSet(TeamViewSet):
    """Trained models: your teams' own, and those that other teams publish."""

    serializer_class = ModelSerializer
    filterset_class = ModelFilter

    def get_queryset(self) -> QuerySet[TrainedModel]:
        models = TrainedModel.objects.listed_for(self.user).defer("definition", "limits", "origin")
        return models.annotate(audit=latest_verdict("pk")).prefetch_related("team", "version")


def export_view(name: str) -> Callable[..., HttpResponseBase]:
    """Each export has an address of its own, so that the schema can state its type."""
    content = OpenApiTypes.OBJECT if name.endswith(".json") else OpenApiTypes.BINARY

    class ExportViewSet(TeamViewSet):
        model = TrainedModel
        deferred = ("definition", "limits")

        @extend_schema(description=f"{EXPORTS[name].title}.", responses={(200, EXPORTS[name].content_type): content})
        def download(self, request: Request, pk: int) -> HttpResponseBase:
            return export(self.user, self.get_object(), name)

    return ExportViewSet.as_view({"get": "download"})


class AssessByNameViewSet(AssessViewSet):
    @extend_schema(
        request={"application/json": AssessByNameSerializer, "multipart/form-data": AssessFileByNameSerializer},
        responses=AssessmentSerializer,
    )
    def assess_by_name(self, request: Request) -> HttpResponse:
        """Assess snapshots, a table or a case with a registered version, or with whichever is in production."""
        body = self.checked(AssessFileByNameSerializer if self.has_file else AssessByNameSerializer)
        return self.answer(resolve(self.user, body["model"]).model, body)
