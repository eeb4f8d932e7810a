"""The base of the endpoints of records that own a job."""

from typing import Any

from django.http import HttpResponseBase
from drf_spectacular.utils import extend_schema
from rest_framework import mixins
from rest_framework.request import Request

from studies.core.api import CSV, TeamViewSet
from studies.core.tables import csv_response, is_long_table, read_table
from studies.jobs import services
from studies.jobs.answers import answer
from studies.jobs.errands import errand
from studies.models import Network, Study


@errand("Writing the table")
def table_csv(record: Network | Study, name: str) -> HttpResponseBase:
    return csv_response(read_table(record.job, name), f"{name}.csv")


class JobOwnerViewSet(mixins.DestroyModelMixin, TeamViewSet):
    def perform_destroy(self, instance: Any) -> None:
        services.delete(user=self.user, record=instance)

    @extend_schema(responses=CSV)
    def table(self, request: Request, pk: str, name: str) -> HttpResponseBase:
        """One of its `tables`, as CSV."""
        record = self.get_object()
        return answer(request, table_csv, record, name, is_long=is_long_table(record.job.tables.get(name)))
