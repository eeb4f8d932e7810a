"""The endpoint that gives a study's list of metered points."""

import pyarrow as pa
from django.http import Http404, StreamingHttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request

from studies.core.api import CSV, TeamViewSet
from studies.core.tables import csv_response
from studies.models import Study
from studies.runs.parameter_text import study_meters


class MetersViewSet(TeamViewSet):
    model = Study
    related = ("job", "network")

    @extend_schema(responses=CSV)
    def points(self, request: Request, pk: int) -> StreamingHttpResponse:
        """The metered points that the study was given, one a row. Another study takes this file as its `meters`."""
        if not (points := study_meters(self.get_object())):
            raise Http404("This study has no list of metered points.")
        return csv_response(pa.table({"point": points}), "metered points.csv")
