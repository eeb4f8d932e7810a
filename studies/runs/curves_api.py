"""The endpoints that look into one outage's curve, or one sequence's."""

from django.http import HttpResponse, StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request

from engine.grid.formats.writers import WRITERS
from engine.workflow.tables import table_of
from studies.core.api import CSV, TeamViewSet
from studies.core.tables import csv_response
from studies.kinds.simulation import recorded
from studies.models import Study
from studies.networks.services import case_download
from studies.runs.curves import trace_again

_OUTAGE = OpenApiParameter("outage", description="A contingency of the study, or intact. By default, the worst.")
_BUS = OpenApiParameter("bus", description="By default, the weakest.")
_SEQUENCE = OpenApiParameter("sequence", description="Of a simulation. By default, the one in its table `curves`.")
_CHANNELS = OpenApiParameter("channels", description="Of a simulation: names such as bus.16.vm_pu, with commas.")
_FORMAT = OpenApiParameter("extension", str, OpenApiParameter.PATH, enum=list(WRITERS))


class CurveViewSet(TeamViewSet):
    model = Study
    related = ("job", "network")

    @extend_schema(parameters=[_OUTAGE, _BUS, _SEQUENCE, _CHANNELS], responses=CSV)
    def table(self, request: Request, pk: int, name: str) -> StreamingHttpResponse:
        """`pv` or `qv`, the curve of one bus; `reactive_limits`, the order in which units reach their limits; or
        `weak_buses`, those whose voltage falls fastest at the nose, with their Q-V margins.

        A simulation has `curves`: any channels of any of its sequences.
        """
        if name == "curves":
            asked = (request.query_params.get(key, "") for key in ("sequence", "channels"))
            return csv_response(table_of(recorded(self.get_object(), *asked).channels), "curves.csv")
        traced = trace_again(self.get_object(), request.query_params.get("outage", ""))
        return csv_response(traced.table(name, request.query_params.get("bus", "")), f"{name}.csv")

    @extend_schema(parameters=[_OUTAGE, _FORMAT], responses={(200, "application/octet-stream"): OpenApiTypes.BINARY})
    def critical_case(self, request: Request, pk: int, extension: str) -> HttpResponse:
        """The grid just short of the nose, as MATPOWER (`m`), PSS/E (`raw`) or pandapower (`json`)."""
        traced = trace_again(self.get_object(), request.query_params.get("outage", ""))
        return case_download(traced.critical_case(), f"critical {traced.outage.replace('.', ' ')}", extension)
