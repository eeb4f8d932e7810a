"""The endpoints of fault events."""

import io

from django.http import FileResponse
from django_filters import rest_framework as filters
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, status
from rest_framework.decorators import action
from rest_framework.exceptions import NotFound
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from studies.core.api import TeamViewSet
from studies.core.filters import IdFilter, TeamFilter
from studies.faults import services
from studies.faults.models import FaultEvent
from studies.faults.serializers import (
    FaultEventChangeSerializer,
    FaultEventRequestSerializer,
    FaultEventSerializer,
    FaultRecordRequestSerializer,
    HitRateSerializer,
)


class FaultEventFilter(TeamFilter):
    model = IdFilter()
    zone = filters.CharFilter()
    fault_type = filters.CharFilter(lookup_expr="iexact")
    simulated = filters.BooleanFilter()
    confirmed = filters.BooleanFilter("zone_hit", "isnull", exclude=True)


class FaultEventViewSet(mixins.DestroyModelMixin, TeamViewSet):
    """Faults that your teams have located, newest first."""

    model = FaultEvent
    serializer_class = FaultEventSerializer
    filterset_class = FaultEventFilter
    deferred = ("waveforms",)
    parser_classes = (*TeamViewSet.parser_classes, MultiPartParser)

    @extend_schema(
        request={"application/json": FaultEventRequestSerializer, "multipart/form-data": FaultRecordRequestSerializer},
        responses={201: FaultEventSerializer},
    )
    def create(self, request: Request) -> Response:
        """Locate a fault and keep it. A record with no fault, or with unclear channels, is kept with no answer."""
        event = services.add_event(user=self.user, **self.checked(FaultRecordRequestSerializer))
        return Response(self.get_serializer(event).data, status.HTTP_201_CREATED)

    @extend_schema(request={"application/json": FaultEventChangeSerializer})
    def partial_update(self, request: Request, pk: str) -> Response:
        """Set its name or time, confirm where it was, or locate it again with other channels, phasors or locator."""
        event = self.get_object()
        services.change_event(user=self.user, event=event, **self.checked(FaultEventChangeSerializer))
        return Response(self.get_serializer(event).data)

    def perform_destroy(self, instance: FaultEvent) -> None:
        services.delete_event(user=self.user, event=instance)

    @extend_schema(responses={(200, "application/octet-stream"): OpenApiTypes.BINARY})
    @action(detail=True)
    def record(self, request: Request, pk: str) -> FileResponse:
        """The relay's record as it was uploaded. Several files come as one zip."""
        event = self.get_object()
        if not event.uploads:
            raise NotFound("This event was given as phasors, so it has no record.")
        name, content = services.record_file(event)
        return FileResponse(
            io.BytesIO(content), as_attachment=True, filename=name, content_type="application/octet-stream"
        )

    @extend_schema(responses=HitRateSerializer, filters=True)
    @action(detail=False, url_path="hit-rate")
    def hit_rate(self, request: Request) -> Response:
        """How often a real fault's confirmed line was in the zone given, and among the sections to search."""
        return Response(services.hit_rate(self.filter_queryset(self.get_queryset())))
