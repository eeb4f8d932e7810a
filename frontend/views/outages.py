"""The pages of contingency lists."""

from collections.abc import Callable
from typing import Any

import pyarrow as pa
from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_GET, require_http_methods, require_POST
from rest_framework.exceptions import NotFound, ValidationError

from engine.errors import InputError
from engine.grid.outage_files import MAX_BYTES
from engine.grid.outage_filter import KINDS, USUAL_KINDS
from frontend.outage_text import from_text, to_text
from frontend.tables import table_page
from frontend.views import uploads
from frontend.views.edits import edits
from frontend.views.posted import ApiForm, Input, MultipleFileInput, error_lines, unless_blank
from frontend.views.records import find, may_plan, render_list, user_of
from studies.models import Family, Network, Status
from studies.networks.services import open_network
from studies.outages import serializers, services
from studies.outages.models import ContingencyList
from studies.teams.models import Role
from studies.teams.scope import require_role

_WAYS = {"filter": "By filter", "names": "By name", "file": "From a file"}


@require_GET
def all_lists(request: HttpRequest) -> HttpResponse:
    lists = ContingencyList.objects.visible_to(request.user).select_related("network").defer("outages")
    return render_list(request, "outages/all.html", lists)


@require_GET
def list_page(request: HttpRequest, pk: int) -> HttpResponse:
    saved = find(request, ContingencyList, pk)
    return render(request, "outages/list.html", {"saved": saved, "may_plan": may_plan(request, saved)})


@require_GET
def table(request: HttpRequest, pk: int) -> HttpResponse:
    outages = find(request, ContingencyList, pk).parsed
    columns = {"outage": [row.name for row in outages], "removes": [", ".join(row.elements) for row in outages]}
    context = {"name": "outages", "download": reverse("api:contingency-list-csv", args=[pk])}
    return render(request, "parts/table.html", table_page(pa.table(columns), request.GET) | context)


@require_http_methods(["GET", "POST"])
def new_list(request: HttpRequest, pk: int) -> HttpResponse:
    network = find(request, Network, pk)
    way = request.GET.get("by", "")
    way = way if way in _WAYS else "filter"
    if way == "file":
        form = ApiForm(request, serializers.ContingencyListUploadSerializer, file=Input(widget=MultipleFileInput))
    else:
        form = ApiForm(request, serializers.ContingencyListRequestSerializer, outages=Input(from_text))
    ticks = {name: Input(widget=forms.CheckboxSelectMultiple) for name in ("kinds", "areas", "zones")}
    filters = ApiForm(request, serializers.OutageFilterSerializer, {"kinds": USUAL_KINDS}, **ticks)
    context = {"form": form, "network": network, "way": way, "ways": _WAYS, "limit": MAX_BYTES // 2**20}
    context |= {"may_plan": may_plan(request, network), "ready": network.job.status == Status.SUCCEEDED}
    if way == "filter" and context["ready"]:
        context |= _filter_choices(filters, network)

    def create() -> ContingencyList:
        require_role(user_of(request), network.team, Role.PLANNER)
        source = {"filter": filters.body} if way == "filter" else {}
        return services.create_list(user=user_of(request), **form.checked(network=pk, **source))

    return _form(request, "outages/new.html", context, create)


def _filter_choices(filters: ApiForm, network: Network) -> dict[str, Any]:
    buses = open_network(network).buses
    places = [
        (name, sorted(dict(zip(numbers.tolist(), titles.tolist(), strict=True)).items()), filters[name].value())
        for name, numbers, titles in (("areas", buses.area, buses.area_name), ("zones", buses.zone, buses.zone_name))
    ]
    return {"filters": filters, "kinds": KINDS, "places": [place for place in places if len(place[1]) > 1]}


@require_http_methods(["GET", "POST"])
@edits(lambda request, pk: find(request, ContingencyList, pk))
def edit(request: HttpRequest, pk: int) -> HttpResponse:
    saved = find(request, ContingencyList, pk)
    initial = {"name": saved.name, "network": str(saved.network_id), "outages": to_text(saved.parsed)}
    inputs = {"name": Input(lambda text: text or None), "network": Input(unless_blank), "outages": Input(from_text)}
    form = ApiForm(request, serializers.ContingencyListChangeSerializer, initial, **inputs)
    context = {
        "saved": saved,
        "form": form,
        "networks": Network.objects.visible_to(request.user).filter(
            team=saved.team, family=Family.GRID, job__status=Status.SUCCEEDED
        ),
        "may_plan": may_plan(request, saved),
    }

    def change() -> ContingencyList:
        services.change_list(user=user_of(request), saved=saved, **form.checked())
        return saved

    return _form(request, "outages/edit.html", context, change)


@require_POST
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    saved = find(request, ContingencyList, pk)
    services.delete_list(user=user_of(request), saved=saved)
    messages.success(request, f"Deleted “{saved}”.")
    return redirect("contingency-lists")


def _form(
    request: HttpRequest, template: str, context: dict[str, Any], save: Callable[[], ContingencyList]
) -> HttpResponse:
    if request.method != "POST":
        return render(request, template, context)
    try:
        return uploads.leading_on(request, redirect(save()))
    except (ValidationError, NotFound, InputError) as error:
        if uploads.in_place(request):
            return uploads.refusal(request, error_lines(error))
        status = 404 if isinstance(error, NotFound) else 400
        return render(request, template, context | {"errors": list(error_lines(error))}, status=status)
