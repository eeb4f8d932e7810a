"""What the registry's forms and buttons do. Each checks its fields as the API does, and calls the same service."""

from collections.abc import Callable

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from engine.model_file import MAX_BYTES
from frontend.views.edits import edits
from frontend.views.posted import ApiForm, Input, comma_list, faults_as_messages
from frontend.views.records import find, may_plan, user_of
from studies.models import TrainedModel
from studies.registry import production, serializers, services
from studies.registry.model_files import import_model
from studies.registry.models import Promotion, RegisteredModel, Version
from studies.teams.models import Role
from studies.teams.scope import teams_of


def _registered(request: HttpRequest, pk: int) -> RegisteredModel:
    return find(request, RegisteredModel, pk)


def _promotion(request: HttpRequest, pk: int) -> Promotion:
    return get_object_or_404(Promotion.objects.visible_to(request.user), pk=pk)


def _version(request: HttpRequest, pk: int) -> Version:
    return get_object_or_404(Version.objects.visible_to(request.user), pk=pk)


def _registered_as(request: HttpRequest, version: Version) -> HttpResponse:
    messages.success(request, f"Registered {version}. To put it in force, request its promotion.")
    return redirect(version.registered)


@require_http_methods(["GET", "POST"])
def register(request: HttpRequest, pk: int) -> HttpResponse:
    model = find(request, TrainedModel, pk)
    if request.method == "GET" and hasattr(model, "version"):
        return redirect(model.version.registered)
    form = ApiForm(request, serializers.RegisterSerializer, tags=Input(comma_list))
    if form.is_bound:
        with faults_as_messages(request):
            return _registered_as(request, services.register(user=user_of(request), **form.checked(model=pk)))
    names = RegisteredModel.objects.visible_to(request.user).filter(team=model.team).values_list("name", flat=True)
    context = {"form": form, "model": model, "names": names[:200], "may_plan": may_plan(request, model)}
    return render(request, "registry/register.html", context, status=400 if form.is_bound else 200)


@require_http_methods(["GET", "POST"])
def import_file(request: HttpRequest) -> HttpResponse:
    form = ApiForm(request, serializers.ImportSerializer, tags=Input(comma_list))
    if form.is_bound:
        with faults_as_messages(request):
            return _registered_as(request, import_model(user=user_of(request), **form.checked()))
    context = {"form": form, "teams": teams_of(request.user, Role.PLANNER), "limit": MAX_BYTES // 2**20}
    return render(request, "registry/import.html", context, status=400 if form.is_bound else 200)


@require_POST
@edits(_registered)
def describe(request: HttpRequest, pk: int) -> HttpResponse:
    registered = _registered(request, pk)
    with faults_as_messages(request):
        body = ApiForm(request, serializers.RegisteredChangeSerializer, tags=Input(comma_list)).checked()
        services.describe(user=user_of(request), registered=registered, **body)
    return redirect(registered)


@require_POST
def delete_registered(request: HttpRequest, pk: int) -> HttpResponse:
    registered = _registered(request, pk)
    with faults_as_messages(request):
        services.delete_registered(user=user_of(request), registered=registered)
        messages.success(request, f"Deleted “{registered}”.")
        return redirect("registry")
    return redirect(registered)


@require_POST
def request_promotion(request: HttpRequest, pk: int) -> HttpResponse:
    version = _version(request, pk)
    with faults_as_messages(request):
        body = ApiForm(request, serializers.PromotionRequestSerializer).checked(version=pk)
        production.request_promotion(user=user_of(request), **body)
    return redirect(version.registered)


@require_POST
@edits(lambda request, pk: _promotion(request, pk).version.registered)
def decide(request: HttpRequest, pk: int, operation: Callable[..., None]) -> HttpResponse:
    promotion = _promotion(request, pk)
    with faults_as_messages(request):
        body = ApiForm(request, serializers.DecisionSerializer).checked()
        operation(user=user_of(request), promotion=promotion, **body)
        messages.success(request, f"The request to promote {promotion.version} is {promotion.state}.")
    return redirect(promotion.version.registered)


@require_POST
@edits(_version)
def edit_notes(request: HttpRequest, pk: int) -> HttpResponse:
    version = _version(request, pk)
    with faults_as_messages(request):
        body = ApiForm(request, serializers.NotesSerializer).checked()
        services.edit_notes(user=user_of(request), version=version, **body)
    return redirect(version)


@require_POST
def run_again(request: HttpRequest, pk: int) -> HttpResponse:
    version = _version(request, pk)
    with faults_as_messages(request):
        return redirect(services.run_again(user=user_of(request), version=version))
    return redirect(version)


@require_POST
def delete_version(request: HttpRequest, pk: int) -> HttpResponse:
    version = _version(request, pk)
    with faults_as_messages(request):
        services.delete_version(user=user_of(request), version=version)
        messages.success(request, f"Deleted {version}.")
    return redirect(version.registered)
