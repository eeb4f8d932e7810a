"""The endpoints of networks."""

from typing import Any

from django.http import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import status
from rest_framework.decorators import action
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from engine.grid.formats.writers import WRITERS
from studies.core.formats import JsonParser
from studies.jobs.answers import answer
from studies.jobs.api import JobOwnerViewSet
from studies.models import Network
from studies.networks.serializers import MasterSerializer, NetworkSerializer, NetworkUploadSerializer
from studies.networks.services import case_file, choose_master, offer_examples, upload_network


class NetworkViewSet(JobOwnerViewSet):
    """Grid cases and feeders. An upload is read in the background: poll until its `status` is `succeeded`."""

    model = Network
    related = ("job",)
    serializer_class = NetworkSerializer
    parser_classes = (MultiPartParser,)

    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        offer_examples()
        return super().list(request, *args, **kwargs)

    @extend_schema(request=NetworkUploadSerializer, responses={201: serializer_class})
    def create(self, request: Request) -> Response:
        network = upload_network(user=self.user, **self.checked(NetworkUploadSerializer))
        return Response(self.get_serializer(network).data, status.HTTP_201_CREATED)

    @extend_schema(request=MasterSerializer)
    @action(detail=True, methods=["post"], parser_classes=(JsonParser, MultiPartParser))
    def master(self, request: Request, pk: str) -> Response:
        """Read a feeder that has failed from one of its `masters`, with no new upload. Then poll it again."""
        network = choose_master(user=self.user, network=self.get_object(), **self.checked(MasterSerializer))
        return Response(self.get_serializer(network).data)

    @extend_schema(
        parameters=[OpenApiParameter("extension", str, OpenApiParameter.PATH, enum=[*WRITERS])],
        responses={(200, "application/octet-stream"): OpenApiTypes.BINARY},
    )
    def case(self, request: Request, pk: int, extension: str) -> HttpResponseBase:
        """The network as MATPOWER (`m`), PSS/E (`raw`) or pandapower (`json`). 400 if the format cannot hold it."""
        network = self.get_object()
        return answer(request, case_file, network, extension, is_long=network.is_large)
