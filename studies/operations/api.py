"""The endpoint of workers, queues and limits."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from studies.operations.state import server_state


class WorkerStateSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    state = serializers.CharField(help_text="`compiling`, `ready` or `relief`.")
    busy = serializers.BooleanField()
    team = serializers.CharField(allow_null=True, help_text="Null if it is idle, or working for another team.")
    activity = serializers.CharField(allow_null=True, allow_blank=True)
    memory_bytes = serializers.IntegerField()
    started_at = serializers.DateTimeField()


class TeamQueueSerializer(serializers.Serializer[Any]):
    team = serializers.CharField()
    queued = serializers.IntegerField()
    running = serializers.IntegerField()
    workers = serializers.IntegerField()
    waiting_since = serializers.DateTimeField(allow_null=True)
    stored_bytes = serializers.IntegerField()


class ServerStateSerializer(serializers.Serializer[Any]):
    workers = WorkerStateSerializer(many=True)
    queues = TeamQueueSerializer(many=True)
    other_teams_jobs = serializers.IntegerField()
    limits = serializers.DictField(child=serializers.FloatField())
    last_backup = serializers.DateTimeField(allow_null=True)


class ServerView(APIView):
    @extend_schema(responses=ServerStateSerializer)
    def get(self, request: Request) -> Response:
        """The workers, your teams' queues and stored bytes, and the limits in force."""
        return Response(ServerStateSerializer(server_state(request.user)).data)
