"""The pages of what-ifs: making a variant, and running a study on another network."""

from typing import Any

from django.core.paginator import Paginator
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods
from rest_framework.exceptions import ValidationError

from engine.errors import InputError
from engine.grid import network as grid
from frontend import variant_form
from frontend.form_words import in_form_words, refused_in_form_words
from frontend.views.posted import checked, error_lines, faults_as_messages
from frontend.views.records import find, may_plan, user_of
from studies.kinds import KINDS
from studies.models import Family, Network, Status, Study
from studies.networks.services import open_network
from studies.runs.services import run_again
from studies.teams.models import Role
from studies.teams.scope import require_role, teams_of
from studies.variants.serializers import VariantSerializer
from studies.variants.services import create_variant

_OFFERED_STUDIES = 20
_BLANK_ROWS = 2
# Longer lists of suggestions make a browser slow.
_MAX_SUGGESTED = 5000


def _pk(text: str) -> int:
    return int(text[:18]) if text.isdecimal() else 0


def _studies_of(network: Network) -> QuerySet[Study]:
    kinds = [kind.name for kind in KINDS.values() if kind.takes == network.family]
    return network.studies.filter(kind__in=kinds).exclude(job__status__in=(Status.FAILED, Status.CANCELLED))


def _opening_values(request: HttpRequest, network: Network, case: grid.Network) -> dict[str, Any]:
    """The address may name a bus for a capacitor, a study to run again, or a variant to start from."""
    values: dict[str, Any] = {"study": request.GET.get("study", "")}
    if bus := request.GET.get("bus"):
        values |= {"shunt_bus": bus, "shunt_mvar": variant_form.usual_bank_mvar(case, bus)}
    if like := network.variants.filter(pk=_pk(request.GET.get("like", ""))).first():
        values["text"] = variant_form.to_text(like.changes)
    return values


def _make(request: HttpRequest, network: Network, case: grid.Network) -> HttpResponse:
    require_role(user_of(request), network.team, Role.PLANNER)
    study = _studies_of(network).filter(pk=_pk(request.POST.get("study", ""))).first()
    if request.POST.get("study") and not study:
        raise InputError("That study has been deleted, or has failed. Choose another.")
    body = {"name": request.POST.get("name", ""), "changes": variant_form.read_changes(case, request.POST)}
    variant = create_variant(user=user_of(request), network=network, **checked(request, VariantSerializer, body))
    if study:
        with faults_as_messages(request), refused_in_form_words(study.kind):
            return redirect(
                "study-comparison", study.pk, run_again(user=user_of(request), study=study, network=variant).pk
            )
    return redirect(variant)


@require_http_methods(["GET", "POST"])
def new_variant(request: HttpRequest, pk: int) -> HttpResponse:
    network = find(request, Network, pk)
    if network.family != Family.GRID or not network.file:
        return redirect(network)
    case = open_network(network)
    errors = []
    if request.method == "POST":
        try:
            return _make(request, network, case)
        except (InputError, ValidationError) as error:
            errors = list(map(in_form_words, error_lines(error)))
    typed = request.POST.dict() if errors else _opening_values(request, network, case)
    studies = _studies_of(network).defer("parameters")
    names = case.bus_names + case.generator_names + case.branch_names
    context = {
        "network": network,
        "errors": errors,
        "typed": typed,
        "rows": variant_form.typed_rows(request.POST) or [("", "", "")] * _BLANK_ROWS,
        "choices": variant_form.CHOICES,
        "studies": dict.fromkeys([*studies.filter(pk=_pk(typed.get("study", ""))), *studies[:_OFFERED_STUDIES]]),
        "base_mva": case.base_mva,
        "buses": zip(case.buses.id, case.buses.name, strict=True) if case.bus_count <= _MAX_SUGGESTED else (),
        "elements": names if len(names) <= _MAX_SUGGESTED else (),
        "may_plan": may_plan(request, network),
    }
    return render(request, "variants/new.html", context, status=400 if errors else 200)


@require_http_methods(["GET", "POST"])
def run_elsewhere(request: HttpRequest, pk: int) -> HttpResponse:
    study = find(request, Study, pk)
    if study.network is None:
        return redirect(study)
    if request.method == "POST":
        network = find(request, Network, _pk(request.POST.get("network", "")))
        with faults_as_messages(request), refused_in_form_words(study.kind):
            again = run_again(user=user_of(request), study=study, network=network)
            return redirect("study-comparison", study.pk, again.pk)
        return redirect("study-run-again", pk)
    search = request.GET.get("q", "").replace("\0", "")[:200]
    others = Network.objects.filter(team__in=teams_of(request.user, Role.PLANNER), family=study.network.family)
    others = others.filter(name__icontains=search).exclude(Q(pk=study.network.pk) | Q(job__status=Status.FAILED))
    page = Paginator(others.select_related("job", "team"), 50).get_page(request.GET.get("page"))
    context = {"study": study, "page": page, "search": search, "may_plan": may_plan(request, study)}
    return render(request, "variants/run_again.html", context)
