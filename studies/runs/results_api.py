"""The endpoints that gather results: a study's workbook, and two studies compared."""

from django.http import HttpResponseBase, StreamingHttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from studies.core.api import CSV, TeamViewSet
from studies.core.tables import csv_response
from studies.core.workbooks import XLSX
from studies.jobs.answers import answer
from studies.models import Study
from studies.runs.comparison import Comparison
from studies.runs.serializers import StudyComparisonSerializer
from studies.runs.side_by_side import compare
from studies.runs.workbook import is_long_workbook, study_workbook


class StudyResultsViewSet(TeamViewSet):
    model = Study
    related = ("job", "network")
    serializer_class = StudyComparisonSerializer

    @extend_schema(responses=XLSX)
    def workbook(self, request: Request, pk: int) -> HttpResponseBase:
        """Its settings and all of its tables, as XLSX."""
        study = self.get_object()
        return answer(request, study_workbook, study, is_long=is_long_workbook(study))

    def comparison(self, request: Request, pk: int, after: int) -> Response:
        """The margins of this study, as before, beside those of another, as after."""
        return Response(self.get_serializer(self._compare(after)).data)

    @extend_schema(responses=CSV)
    def comparison_table(self, request: Request, pk: int, after: int) -> StreamingHttpResponse:
        """The rows of the comparison, as CSV."""
        return csv_response(self._compare(after).table, "comparison.csv")

    @extend_schema(responses=CSV)
    def side_by_side(self, request: Request, pk: int, after: int) -> StreamingHttpResponse:
        """Two studies' margins, voltages, clearing times or fault currents, whichever their kind has, as CSV."""
        return csv_response(compare(*self._pair(after)).table, "comparison.csv")

    def _compare(self, after: int) -> Comparison:
        return Comparison(*self._pair(after))

    def _pair(self, after: int) -> tuple[Study, Study]:
        return self.get_object(), get_object_or_404(self.get_queryset(), pk=after)
