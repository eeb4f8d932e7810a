"""The endpoint that applies a model to snapshots, a table or a case."""

import gc
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import Any

from django.conf import settings
from django.core.files.uploadedfile import UploadedFile
from django.db.models import QuerySet
from django.http import HttpResponse, HttpResponseBase
from drf_spectacular.utils import extend_schema
from rest_framework import status
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from studies.assessment.api import ReadingsParser, assessment_response
from studies.assessment.batches import Batch
from studies.assessment.serializers import AssessFileSerializer, AssessmentSerializer, AssessRequestSerializer
from studies.assessment.services import case_result, check_states, read_states, results, table_results
from studies.cases.reading import is_case, is_long
from studies.cases.services import measure_upload, working_team
from studies.core.api import TeamViewSet
from studies.core.serializers import Upload
from studies.jobs.answers import answer_and_forget
from studies.jobs.errands import Errand, errand
from studies.models import TrainedModel
from studies.teams.models import Team, User

# It holds every reading of a grid of 10,000 buses, so one state never waits for a worker.
_SHORT_BODY_BYTES = 4 * 2**20


@contextmanager
def without_collecting() -> Iterator[None]:
    """A batch makes many small objects and no cycles. Looking for cycles meanwhile would take most of its time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@errand("Assessing the snapshots")
def assess_batch(model: TrainedModel, uploads: Sequence[Upload]) -> HttpResponse:
    with without_collecting():
        return assessment_response(model, Batch(uploads[0], AssessRequestSerializer).results(model))


@errand("Assessing the file")
def assess_file(user: User, model: TrainedModel, uploads: Sequence[Upload]) -> HttpResponse:
    if is_case(uploads):
        case = measure_upload(user=user, model=model, uploads=uploads)
        return assessment_response(model, [case_result(model, case.snapshot, case.doubts)], case.notes)
    with without_collecting():
        table = read_states(uploads[0], model)
        return assessment_response(model, table_results(model, table), table.warnings)


class AssessViewSet(TeamViewSet):
    parser_classes = (ReadingsParser, MultiPartParser)
    filter_backends = ()
    assesses = repeatable = True

    def get_queryset(self) -> QuerySet[TrainedModel]:
        return TrainedModel.objects.visible_to(self.user).only("key", "name", "basis", "valid_from", "valid_until")

    def dispatch(self, *args: Any, **kwargs: Any) -> HttpResponseBase:
        with without_collecting():
            return super().dispatch(*args, **kwargs)

    @extend_schema(
        request={"application/json": AssessRequestSerializer, "multipart/form-data": AssessFileSerializer},
        responses=AssessmentSerializer,
    )
    def assess(self, request: Request, pk: int) -> HttpResponseBase:
        """Classify snapshots of measurements, given as JSON, as a table or as a case of the model's grid."""
        model = self.get_object()
        if self.has_long_body:
            return self.hand_on_body(assess_batch, working_team(self.user, model), model)
        return self.answer(model, self.checked(AssessFileSerializer if self.has_file else AssessRequestSerializer))

    def answer(self, model: TrainedModel, body: dict[str, Any]) -> HttpResponseBase:
        if "file" not in body:
            return assessment_response(model, results(model, check_states(body["snapshots"], model)))
        if not is_long(body["file"]):
            return assess_file(self.user, model, uploads=body["file"])
        gc.enable()  # The wait may be long.
        return answer_and_forget(assess_file, working_team(self.user, model), self.user, model, uploads=body["file"])

    @property
    def _body_bytes(self) -> int:
        length = str(self.request.META.get("CONTENT_LENGTH"))
        return int(length) if length.isdecimal() else 0

    @property
    def has_long_body(self) -> bool:
        return self.request.content_type.startswith("application/json") and self._body_bytes > _SHORT_BODY_BYTES

    def hand_on_body(self, assess: Errand, team: Team, *arguments: Any) -> HttpResponseBase:
        """A worker gets it unread."""
        gc.enable()  # The wait may be long.
        if self._body_bytes > settings.MAX_SAMPLE_UPLOAD_BYTES:
            detail = f"The body is over the limit of {settings.MAX_SAMPLE_UPLOAD_BYTES // 2**20:,} MB."
            return Response({"detail": detail}, status.HTTP_413_REQUEST_ENTITY_TOO_LARGE)
        with TemporaryFile() as body:
            shutil.copyfileobj(self.request.stream, body, 2**20)
            upload = UploadedFile(body, "body.json", size=body.tell())
            return answer_and_forget(assess, team, *arguments, uploads=[upload])
