"""The endpoints of monitors, their snapshots and their replays."""

from datetime import UTC, datetime
from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, status
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from studies.assessment.api import ReadingsParser
from studies.assessment.services import AlarmLevel
from studies.cases.reading import is_large
from studies.core import idempotency
from studies.core.api import TeamViewSet
from studies.core.filters import IdFilter
from studies.core.formats import JsonParser
from studies.jobs.answers import answer_and_forget
from studies.monitors import replays, serializers, services
from studies.monitors.models import Monitor, Reading, Replay, ReplayStep
from studies.teams.models import Role
from studies.teams.scope import require_role


class _DeletableViewSet(mixins.DestroyModelMixin, TeamViewSet):
    def perform_destroy(self, instance: Any) -> None:
        services.delete(user=self.user, record=instance)


class MonitorViewSet(_DeletableViewSet):
    """A monitor assesses the snapshots posted to it with whichever version of its model is in production."""

    serializer_class = serializers.MonitorSerializer
    parser_classes = (JsonParser, MultiPartParser)

    def get_queryset(self) -> QuerySet[Monitor]:
        return services.monitors_of(self.user)

    @extend_schema(
        request={
            "application/json": serializers.NewMonitorSerializer,
            "multipart/form-data": serializers.NewMonitorUploadSerializer,
        },
        responses={201: serializer_class},
    )
    def create(self, request: Request) -> Response:
        takes = serializers.NewMonitorUploadSerializer if self.has_file else serializers.NewMonitorSerializer
        monitor = services.create_monitor(user=self.user, **self.checked(takes))
        return Response(self.get_serializer(monitor).data, status.HTTP_201_CREATED)

    @extend_schema(
        request={
            "application/json": serializers.MonitorChangeSerializer,
            "multipart/form-data": serializers.MonitorUploadSerializer,
        }
    )
    def partial_update(self, request: Request, pk: str) -> Response:
        monitor = self.get_object()
        takes = serializers.MonitorUploadSerializer if self.has_file else serializers.MonitorChangeSerializer
        settings = self.checked(takes)
        return Response(self.get_serializer(services.change_monitor(user=self.user, monitor=monitor, **settings)).data)


class TimeFilter(filters.IsoDateTimeFilter):
    def filter(self, qs: QuerySet[Any], value: datetime | None) -> Any:
        """A time at either end of the calendar may have no date in UTC."""
        first = datetime(2, 1, 1, tzinfo=UTC)
        last = datetime(9999, 1, 1, tzinfo=UTC)
        return super().filter(qs, value and min(max(value, first), last))


class AssessedFilter(filters.FilterSet):
    since = TimeFilter("time", "gte")
    until = TimeFilter("time", "lte")
    state = filters.ChoiceFilter(choices=AlarmLevel.choices)


class SnapshotViewSet(TeamViewSet):
    """A monitor's history, newest first."""

    serializer_class = serializers.ReadingSerializer
    filterset_class = AssessedFilter
    search_fields = ("headline", "version")
    parser_classes = (ReadingsParser,)
    assesses = True

    def _monitor(self) -> Monitor:
        return get_object_or_404(services.monitors_of(self.user), pk=self.kwargs["pk"])

    def get_queryset(self) -> QuerySet[Reading]:
        return self._monitor().readings.all() if "pk" in self.kwargs else Reading.objects.none()

    @extend_schema(request=serializers.PostedSerializer, responses={201: serializers.TakenSerializer})
    def create(self, request: Request, pk: int) -> Response:
        """Assess and keep time-stamped snapshots."""
        monitor = self._monitor()
        taken = services.post_snapshots(user=self.user, monitor=monitor, **self.checked(serializers.PostedSerializer))
        results = [{name: getattr(each, name) for name in serializers.ASSESSED} for each in taken]
        warnings = list(filter(None, [monitor.clock_warning]))
        return Response({"results": results, "warnings": warnings}, status.HTTP_201_CREATED)


class ReplayFilter(filters.FilterSet):
    monitor = IdFilter("monitor_id")


class ReplayViewSet(_DeletableViewSet):
    """Uploaded time series, assessed apart from a monitor's live data."""

    model = Replay
    serializer_class = serializers.ReplaySerializer
    filterset_class = ReplayFilter
    parser_classes = (MultiPartParser,)

    @extend_schema(request=serializers.NewReplaySerializer, responses={201: serializer_class})
    def create(self, request: Request) -> Response:
        body = self.checked(serializers.NewReplaySerializer)
        monitor = get_object_or_404(services.monitors_of(self.user), pk=body["monitor"])
        uploads = [body["file"]]
        # With a key, the replay must commit together with its answer.
        if is_large(uploads) and idempotency.HEADER not in request.headers:
            require_role(self.user, monitor.team, Role.PLANNER)
            made = answer_and_forget(replays.replay_upload, monitor.team, self.user, monitor, uploads=uploads)
            replay = replays.replay_in(made)
        else:
            replay = replays.replay_series(user=self.user, monitor=monitor, upload=body["file"])
        return Response(self.get_serializer(replay).data, status.HTTP_201_CREATED)


class StepViewSet(TeamViewSet):
    """A replay's results, oldest first."""

    serializer_class = serializers.StepSerializer
    filterset_class = AssessedFilter
    search_fields = ("headline",)

    def get_queryset(self) -> QuerySet[ReplayStep]:
        if "pk" not in self.kwargs:
            return ReplayStep.objects.none()
        return get_object_or_404(Replay.objects.visible_to(self.user), pk=self.kwargs["pk"]).steps.all()
