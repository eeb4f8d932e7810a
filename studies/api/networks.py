"""The endpoints of networks."""

from collections.abc import Sequence
from typing import Any

from django.conf import settings
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, status
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from studies.api.base import JOB, RECORD, JobOwnerSerializer, JobOwnerViewSet, TeamField, UploadField
from studies.kinds.base import StrictSerializer
from studies.models import Network
from studies.networks import upload_network
from studies.teams.scope import teams_of


class NetworkUploadSerializer(StrictSerializer):
    name = serializers.CharField(max_length=200, default="", allow_blank=True, help_text="By default, the file's name.")
    team = TeamField(required=False, help_text="A name or id. Needed only if you are in several.")
    file = serializers.ListField(child=UploadField(), min_length=1, help_text="A MATPOWER case (.m).")

    def validate_file(self, uploads: Sequence[Any]) -> Sequence[Any]:
        if sum(upload.size for upload in uploads) > settings.MAX_UPLOAD_BYTES:
            raise serializers.ValidationError(
                f"The upload is over the limit of {settings.MAX_UPLOAD_BYTES // 2**20} MB."
            )
        if len({upload.name for upload in uploads}) < len(uploads):
            raise serializers.ValidationError("Two of the files have the same name.")
        return uploads

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        teams = [attrs["team"]] if "team" in attrs else list(teams_of(self.context["request"].user))
        if len(teams) != 1:
            raise serializers.ValidationError(
                {"team": f"Say which team. Yours: {', '.join(map(str, teams)) or 'none'}."}
            )
        return {"name": attrs["name"], "team": teams[0], "uploads": attrs["file"]}


class NetworkSerializer(JobOwnerSerializer):
    warnings = serializers.ListField(child=serializers.CharField())
    summary = serializers.SerializerMethodField()

    class Meta:
        model = Network
        fields = (*RECORD, *JOB, "warnings", "summary")

    def get_summary(self, network: Network) -> dict[str, Any]:
        return {name: value for name, value in network.job.facts.items() if name != "warnings"}


class NetworkViewSet(JobOwnerViewSet):
    """Network cases. An upload is read in the background: poll until its `status` is `succeeded`."""

    model, related = Network, ("job",)
    serializer_class = NetworkSerializer
    parser_classes = (MultiPartParser,)

    @extend_schema(request=NetworkUploadSerializer, responses={201: serializer_class})
    def create(self, request: Request) -> Response:
        network = upload_network(user=self.user, **self.checked(NetworkUploadSerializer))
        return Response(self.get_serializer(network).data, status.HTTP_201_CREATED)
