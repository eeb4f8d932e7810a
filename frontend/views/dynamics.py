"""The dynamic data on a network's page."""

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET, require_POST
from rest_framework.exceptions import ValidationError

from engine.errors import InputError
from frontend.views import uploads
from frontend.views.posted import ApiForm, error_lines, faults_as_messages
from frontend.views.records import find, may_plan, user_of
from studies.dynamics import services
from studies.dynamics.models import DynamicFile
from studies.dynamics.serializers import DynamicUploadSerializer
from studies.dynamics.sources import report, sources_of
from studies.models import Family, Network


@require_GET
def card(request: HttpRequest, pk: int) -> HttpResponse:
    network = find(request, Network, pk)
    if network.family != Family.GRID or not network.file:
        raise Http404
    sources = [(source, report(source)) for source in sources_of(network)]
    context = {"network": network, "sources": sources, "may_plan": may_plan(request, network)}
    return render(request, "dynamics/card.html", context)


@require_POST
def add(request: HttpRequest, pk: int) -> HttpResponse:
    network = find(request, Network, pk)
    try:
        messages.success(request, f"Added “{_added(request, network)}”.")
    except InputError as error:
        if uploads.in_place(request):
            return uploads.refusal(request, [str(error)])
        messages.error(request, str(error))
    return uploads.leading_on(request, redirect(network))


def _added(request: HttpRequest, network: Network) -> DynamicFile:
    try:
        body = ApiForm(request, DynamicUploadSerializer).checked(network=network.pk)
    except ValidationError as error:
        raise InputError(" ".join(["Choose a DYR file.", *error_lines(error)])) from None
    return services.add_file(user=user_of(request), **body)


@require_POST
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    added = find(request, DynamicFile, pk)
    with faults_as_messages(request):
        services.delete_file(user=user_of(request), added=added)
        messages.success(request, f"Deleted “{added}”.")
    return redirect(added.network)
