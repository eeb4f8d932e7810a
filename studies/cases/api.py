"""The endpoint that applies a model to snapshots, a table or a case."""

import gc
from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse, HttpResponseBase
from drf_spectacular.utils import extend_schema
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request

from studies.assessment.api import ReadingsParser, assessment_response
from studies.assessment.serializers import AssessFileSerializer, AssessmentSerializer, AssessRequestSerializer
from studies.assessment.services import case_result, check_states, read_states, results, table_results
from studies.cases.reading import is_case
from studies.cases.services import measure_upload
from studies.core.api import TeamViewSet
from studies.models import TrainedModel


class AssessViewSet(TeamViewSet):
    parser_classes = (ReadingsParser, MultiPartParser)
    filter_backends = ()
    assesses = repeatable = True

    def get_queryset(self) -> QuerySet[TrainedModel]:
        return TrainedModel.objects.visible_to(self.user).only("key", "name", "basis", "valid_from", "valid_until")

    def dispatch(self, *args: Any, **kwargs: Any) -> HttpResponseBase:
        # A batch makes many small objects and no cycles. Looking for cycles meanwhile would take most of its time.
        gc.disable()
        try:
            return super().dispatch(*args, **kwargs)
        finally:
            gc.enable()

    @extend_schema(
        request={"application/json": AssessRequestSerializer, "multipart/form-data": AssessFileSerializer},
        responses=AssessmentSerializer,
    )
    def assess(self, request: Request, pk: int) -> HttpResponse:
        """Classify snapshots of measurements, given as JSON, as a table or as a case of the model's grid."""
        model = self.get_object()
        return self.answer(model, self.checked(AssessFileSerializer if self.has_file else AssessRequestSerializer))

    def answer(self, model: TrainedModel, body: dict[str, Any]) -> HttpResponse:
        if "file" not in body:
            return assessment_response(model, results(model, check_states(body["snapshots"], model)))
        if is_case(body["file"]):
            case = measure_upload(user=self.user, model=model, uploads=body["file"])
            return assessment_response(model, [case_result(model, case.snapshot, case.doubts)], case.notes)
        table = read_states(body["file"][0], model)
        return assessment_response(model, table_results(model, table), table.warnings)
