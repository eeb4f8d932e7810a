"""The pages of networks."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET, require_http_methods, require_POST
from rest_framework.exceptions import ValidationError

from engine.grid.formats.writers import FORMAT_NAMES
from frontend.figures.diagram import voltage_diagram
from frontend.figures.feeder_overview import feeder_overview
from frontend.figures.theme import figure_response
from frontend.views.posted import ApiForm, Input, MultipleFileInput, error_lines, faults_as_messages
from frontend.views.records import find, may_plan, render_list, user_of
from studies.jobs.answers import answer
from studies.jobs.errands import errand
from studies.models import Family, Network
from studies.networks.serializers import MasterSerializer, NetworkUploadSerializer
from studies.networks.services import (
    NOT_SOLVED,
    case_file,
    choose_master,
    offer_examples,
    upload_network,
)
from studies.teams.models import Role
from studies.teams.scope import teams_of


@require_GET
def network_list(request: HttpRequest) -> HttpResponse:
    offer_examples()
    return render_list(
        request, "networks/networks.html", Network.objects.visible_to(request.user).select_related("job")
    )


@require_http_methods(["GET", "POST"])
def upload(request: HttpRequest) -> HttpResponse:
    form = ApiForm(request, NetworkUploadSerializer, file=Input(widget=MultipleFileInput))
    errors = []
    if form.is_bound:
        try:
            return redirect(upload_network(user=user_of(request), **form.checked()))
        except ValidationError as error:
            errors = list(error_lines(error))
    context = {
        "form": form,
        "errors": errors,
        "teams": teams_of(request.user, Role.PLANNER),
        "limit": settings.MAX_UPLOAD_BYTES // 2**20,
    }
    return render(request, "networks/upload.html", context, status=400 if errors else 200)


@require_GET
def network_page(request: HttpRequest, pk: int) -> HttpResponseBase:
    network = find(request, Network, pk)
    if extension := request.GET.get("download"):
        with faults_as_messages(request):
            return answer(request, case_file, network, extension, is_long=network.is_large)
        return redirect(network)
    context = {
        "network": network,
        "formats": FORMAT_NAMES,
        "facts": network.job.facts,
        "unsolved": next((warning for warning in network.warnings if warning.startswith(NOT_SOLVED)), ""),
        "studies": network.studies.select_related("job", "team")[:10],
        "may_plan": may_plan(request, network),
    }
    return render(request, "networks/network.html", context)


@require_POST
def master(request: HttpRequest, pk: int) -> HttpResponse:
    network = find(request, Network, pk)
    with faults_as_messages(request):
        choose_master(user=user_of(request), network=network, **ApiForm(request, MasterSerializer).checked())
    return redirect(network)


@errand("Drawing the diagram", is_kept=True)
def drawn_diagram(network: Network, colour: str) -> HttpResponse:
    if network.family == Family.FEEDER:
        return figure_response(feeder_overview(network, colour))
    return figure_response(voltage_diagram(network, network.job))


@require_GET
def diagram(request: HttpRequest, pk: int) -> HttpResponseBase:
    network = find(request, Network, pk)
    return answer(request, drawn_diagram, network, request.GET.get("colour", "")[:50], is_long=network.is_large)
