"""The endpoints of trained models: listing them, exporting them, and assessing by a registered name."""

from collections.abc import Callable, Sequence

from django.db.models import QuerySet
from django.http import HttpResponse, HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request

from studies.assessment.api import assessment_response
from studies.assessment.batches import Batch
from studies.assessment.serializers import AssessmentSerializer
from studies.audits.models import latest_verdict
from studies.cases.api import AssessViewSet, without_collecting
from studies.cases.services import working_team
from studies.core.api import TeamViewSet
from studies.core.serializers import Upload
from studies.jobs.answers import answer_of
from studies.jobs.errands import errand
from studies.models import TrainedModel
from studies.registry.exports import EXPORTS, export, export_state, is_long_export
from studies.registry.filters import ModelFilter
from studies.registry.lookup import resolve
from studies.registry.serializers import AssessByNameSerializer, AssessFileByNameSerializer, ModelSerializer
from studies.teams.models import User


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
            model = self.get_object()
            if not is_long_export(self.user, model, name):
                return export(self.user, model, name)
            team = working_team(self.user, model)
            made_by = model.study.job if model.study else None
            state = export_state(self.user, model)
            return answer_of(request, export.start(team, self.user, model, name, of=made_by, state=state))

    return ExportViewSet.as_view({"get": "download"})


@errand("Assessing the snapshots")
def assess_batch_by_name(user: User, uploads: Sequence[Upload]) -> HttpResponse:
    with without_collecting():
        batch = Batch(uploads[0], AssessByNameSerializer)
        model = resolve(user, batch.fields["model"]).model
        return assessment_response(model, batch.results(model))


class AssessByNameViewSet(AssessViewSet):
    @extend_schema(
        request={"application/json": AssessByNameSerializer, "multipart/form-data": AssessFileByNameSerializer},
        responses=AssessmentSerializer,
    )
    def assess_by_name(self, request: Request) -> HttpResponseBase:
        """Assess snapshots, a table or a case with a registered version, or with whichever is in production."""
        if self.has_long_body:
            return self.hand_on_body(assess_batch_by_name, working_team(self.user), self.user)
        body = self.checked(AssessFileByNameSerializer if self.has_file else AssessByNameSerializer)
        return self.answer(resolve(self.user, body["model"]).model, body)
