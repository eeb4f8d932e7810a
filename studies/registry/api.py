"""The registry's endpoints."""

from collections.abc import Callable
from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django_filters.rest_framework import DjangoFilterBackend
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import mixins, status
from rest_framework.decorators import action
from rest_framework.exceptions import NotFound
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from studies.core.api import BaseViewSet
from studies.registry import filters, production, serializers, services
from studies.registry.comparing import compare
from studies.registry.follower_serializers import PromotionDetailSerializer, RegisteredDetailSerializer
from studies.registry.lookup import registered_models, resolve
from studies.registry.model_files import import_model
from studies.registry.models import ProductionChange, Promotion, RegisteredModel, Version
from studies.runs.lineage import is_member, lineage
from studies.runs.serializers import StudySerializer


class RegistryViewSet(BaseViewSet):
    list_serializer_class: type[Any] | None = None
    """Where one record says more than a list of them has the time to."""

    def get_serializer_class(self) -> type[Any]:
        return (self.action == "list" and self.list_serializer_class) or super().get_serializer_class()

    def fresh(self, record: Any, code: int = status.HTTP_200_OK) -> Response:
        """The record as it stands after an operation."""
        return Response(self.get_serializer(self.get_queryset().get(pk=record.pk)).data, code)

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return super().filter_queryset(queryset) if self.action == "list" else queryset


class RegisteredModelViewSet(mixins.DestroyModelMixin, RegistryViewSet):
    """Named models: your teams' own, and those that other teams publish. Registering a version makes one."""

    serializer_class = RegisteredDetailSerializer
    list_serializer_class = serializers.RegisteredModelSerializer
    filterset_class = filters.RegisteredFilter
    filter_backends = (DjangoFilterBackend,)
    edits = ("partial_update", "rollback", "retire")

    def get_queryset(self) -> QuerySet[Any]:
        return registered_models(self.user)

    @extend_schema(request=serializers.RegisteredChangeSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        """Change its description or tags, or publish it."""
        registered = self.get_object()
        changes = self.checked(serializers.RegisteredChangeSerializer)
        services.describe(user=self.user, registered=registered, **changes)
        return self.fresh(registered)

    def perform_destroy(self, instance: Any) -> None:
        services.delete_registered(user=self.user, registered=instance)

    @extend_schema(request=serializers.StepBackSerializer)
    @action(detail=True, methods=["post"])
    def rollback(self, request: Request, pk: str) -> Response:
        """Restore the version that was in production before this one."""
        return self._step_back(production.roll_back)

    @extend_schema(request=serializers.StepBackSerializer)
    @action(detail=True, methods=["post"])
    def retire(self, request: Request, pk: str) -> Response:
        """Leave no version in production."""
        return self._step_back(production.retire)

    def _step_back(self, operation: Callable[..., None]) -> Response:
        registered = self.get_object()
        operation(user=self.user, registered=registered, **self.checked(serializers.StepBackSerializer))
        return self.fresh(registered)


class VersionViewSet(mixins.DestroyModelMixin, RegistryViewSet):
    """Versions of registered models. A version's `model` has its metrics and exports."""

    serializer_class = serializers.VersionSerializer
    filterset_class = filters.VersionFilter
    search_fields = ("registered__name", "notes")

    def get_queryset(self) -> QuerySet[Version]:
        return Version.objects.listed_for(self.user)

    @extend_schema(request=serializers.RegisterSerializer, responses={201: serializer_class})
    def create(self, request: Request) -> Response:
        """Register a trained model as the next version of a name."""
        version = services.register(user=self.user, **self.checked(serializers.RegisterSerializer))
        return self.fresh(version, status.HTTP_201_CREATED)

    @extend_schema(request=serializers.ImportSerializer, responses={201: serializer_class})
    @action(detail=False, methods=["post"], url_path="import", url_name="import", parser_classes=[MultiPartParser])
    def import_file(self, request: Request) -> Response:
        """Register the model in a file that a Gridlore exported."""
        version = import_model(user=self.user, **self.checked(serializers.ImportSerializer))
        return self.fresh(version, status.HTTP_201_CREATED)

    @extend_schema(parameters=[OpenApiParameter("reference", str, required=True)])
    @action(detail=False)
    def resolve(self, request: Request) -> Response:
        """The version that `name@production`, `name@3` or `team/name@3` stands for."""
        return self.fresh(resolve(self.user, request.query_params.get("reference", "")))

    @extend_schema(request=serializers.NotesSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        """Change its notes. Nothing else about a version can change."""
        version = self.get_object()
        services.edit_notes(user=self.user, version=version, **self.checked(serializers.NotesSerializer))
        return self.fresh(version)

    def perform_destroy(self, instance: Version) -> None:
        services.delete_version(user=self.user, version=instance)

    @extend_schema(responses=serializers.LineageSerializer)
    @action(detail=True)
    def lineage(self, request: Request, pk: str) -> Response:
        """What it was learned from."""
        model = self.get_object().model
        if not is_member(self.user, model):
            raise NotFound("Only its own team may see what a model was learned from.")
        return Response(
            {
                "study": model.study_id,
                "sample_set": model.sample_set_id,
                "network": model.study and model.study.network_id,
                "imported_from": model.origin.get("file"),
                "training": lineage(model),
            }
        )

    @extend_schema(request=None, responses={201: StudySerializer})
    @action(detail=True, methods=["post"], url_path="run-again")
    def run_again(self, request: Request, pk: str) -> Response:
        """Start a study with the same network, parameters and seed."""
        study = services.run_again(user=self.user, version=self.get_object())
        return Response(StudySerializer(study, context=self.get_serializer_context()).data, status.HTTP_201_CREATED)

    @extend_schema(responses=serializers.VersionComparisonSerializer)
    def compare(self, request: Request, pk: int, new: int) -> Response:
        """What changes from this version to the one with the id `new`."""
        comparison = compare(self.user, self.get_object(), get_object_or_404(self.get_queryset(), pk=new))
        return Response(serializers.VersionComparisonSerializer(comparison, context=self.get_serializer_context()).data)


class PromotionViewSet(RegistryViewSet):
    """Requests to put a version in production."""

    serializer_class = PromotionDetailSerializer
    list_serializer_class = serializers.PromotionSerializer
    filterset_class = filters.PromotionFilter
    search_fields = ("version__registered__name", "reason", "comment")
    edits = ("approve",)

    def get_queryset(self) -> QuerySet[Promotion]:
        return Promotion.objects.visible_to(self.user)

    def edited_record(self) -> RegisteredModel:
        promotion: Promotion = self.get_object()
        return promotion.version.registered

    @extend_schema(request=serializers.PromotionRequestSerializer, responses={201: serializer_class})
    def create(self, request: Request) -> Response:
        """Ask for a promotion. If the version has an open request, the answer is that one."""
        promotion = production.request_promotion(user=self.user, **self.checked(serializers.PromotionRequestSerializer))
        return self.fresh(promotion, status.HTTP_201_CREATED)

    @extend_schema(request=serializers.ApprovalSerializer)
    @action(detail=True, methods=["post"])
    def approve(self, request: Request, pk: str) -> Response:
        """Put the version in production. The one who asked may do so only if the team has no other approver."""
        return self._decide(production.approve, serializers.ApprovalSerializer)

    @extend_schema(request=serializers.DecisionSerializer)
    @action(detail=True, methods=["post"])
    def reject(self, request: Request, pk: str) -> Response:
        """Turn the request down."""
        return self._decide(production.reject)

    @extend_schema(request=serializers.DecisionSerializer)
    @action(detail=True, methods=["post"])
    def withdraw(self, request: Request, pk: str) -> Response:
        """Take back your own request."""
        return self._decide(production.withdraw)

    def _decide(self, operation: Callable[..., None], body: type[Any] = serializers.DecisionSerializer) -> Response:
        promotion = self.get_object()
        operation(user=self.user, promotion=promotion, **self.checked(body))
        return self.fresh(promotion)


class HistoryViewSet(RegistryViewSet):
    """Each change of a `production` alias, newest first."""

    serializer_class = serializers.ProductionChangeSerializer
    filterset_class = filters.HistoryFilter
    search_fields = ("registered__name", "comment")

    def get_queryset(self) -> QuerySet[ProductionChange]:
        return ProductionChange.objects.visible_to(self.user)
