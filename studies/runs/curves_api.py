"""The endpoints that look into one outage's curve, or one sequence's."""

from django.http import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request

from engine.grid.formats.writers import WRITERS
from engine.workflow.tables import table_of
from studies.core.api import CSV, TeamViewSet
from studies.core.tables import csv_response
from studies.jobs.answers import answer
from studies.jobs.errands import errand
from studies.kinds.simulation import recorded
from studies.models import Study
from studies.networks.services import case_download
from studies.runs.curves import trace_again

_OUTAGE = OpenApiParameter("outage", description="A contingency of the study, or intact. By default, the worst.")
_BUS = OpenApiParameter("bus", description="By default, the weakest.")
_SEQUENCE = OpenApiParameter("sequence", description="Of a simulation. By default, the one in its table `curves`.")
_CHANNELS = OpenApiParameter("channels", description="Of a simulation: names such as bus.16.vm_pu, with commas.")
_FORMAT = OpenApiParameter("extension", str, OpenApiParameter.PATH, enum=list(WRITERS))


@errand("Writing the curves")
def channels_csv(study: Study, sequence: str, channels: str) -> HttpResponseBase:
    return csv_response(table_of(recorded(study, sequence, channels).channels), "curves.csv")


@errand("Tracing the curve", is_kept=True)
def curve_csv(study: Study, name: str, outage: str, bus: str) -> HttpResponseBase:
    return csv_response(trace_again(study, outage).table(name, bus), f"{name}.csv")


@errand("Writing the case")
def critical_case_file(study: Study, outage: str, extension: str) -> HttpResponseBase:
    traced = trace_again(study, outage)
    return case_download(traced.critical_case(), f"critical {traced.outage.replace('.', ' ')}", extension)


class CurveViewSet(TeamViewSet):
    model = Study
    related = ("job", "network__job")

    @extend_schema(parameters=[_OUTAGE, _BUS, _SEQUENCE, _CHANNELS], responses=CSV)
    def table(self, request: Request, pk: int, name: str) -> HttpResponseBase:
        """`pv` or `qv`, the curve of one bus; `reactive_limits`, the order in which units reach their limits; or
        `weak_buses`, those whose voltage falls fastest at the nose, with their Q-V margins.

        A simulation has `curves`: any channels of any of its sequences.
        """
        study = self.get_object()
        asked = request.query_params.get
        if name == "curves":
            arguments = asked("sequence", ""), asked("channels", "")
            return answer(request, channels_csv, study, *arguments, is_long=study.is_large)
        return answer(request, curve_csv, study, name, asked("outage", ""), asked("bus", ""), is_long=study.is_large)

    @extend_schema(parameters=[_OUTAGE, _FORMAT], responses={(200, "application/octet-stream"): OpenApiTypes.BINARY})
    def critical_case(self, request: Request, pk: int, extension: str) -> HttpResponseBase:
        """The grid just short of the nose, as MATPOWER (`m`), PSS/E (`raw`) or pandapower (`json`)."""
        study = self.get_object()
        outage = request.query_params.get("outage", "")
        return answer(request, critical_case_file, study, outage, extension, is_long=study.is_large)
