"""What the pages of all records share: finding them, listing them, their progress, tables and deletion."""

from typing import Any, TypeVar, cast

import pyarrow as pa
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_GET, require_POST
from django_htmx.http import HttpResponseClientRefresh

from frontend.tables import table_page
from frontend.views.posted import faults_as_messages
from studies.core.tables import read_table
from studies.jobs import services
from studies.jobs.queue import ready_workers
from studies.models import Family, Network, SampleSet, Study
from studies.teams.models import Role, User
from studies.teams.scope import TeamOwned, teams_of

Record = TypeVar("Record", bound=TeamOwned)


def user_of(request: HttpRequest) -> User:
    """The middleware has already turned away anonymous visitors."""
    return cast(User, request.user)


def find(request: HttpRequest, model: type[Record], pk: int) -> Record:
    return get_object_or_404(model.objects.visible_to(request.user), pk=pk)


def has_role(request: HttpRequest, record: TeamOwned, role: Role) -> bool:
    return teams_of(request.user, role).filter(pk=record.team_id).exists()


def may_plan(request: HttpRequest, record: TeamOwned) -> bool:
    return has_role(request, record, Role.PLANNER)


def render_list(request: HttpRequest, template: str, records: QuerySet[Any]) -> HttpResponse:
    search = request.GET.get("q", "").replace("\0", "")[:200]
    found = records.filter(name__icontains=search) if search else records
    page = Paginator(found.select_related("team"), 50).get_page(request.GET.get("page"))
    return render(request, template, {"page": page, "search": search})


@require_GET
def progress(request: HttpRequest, pk: int, model: type[Network | SampleSet | Study]) -> HttpResponse:
    job = find(request, model, pk).job
    if not job.is_active:
        return HttpResponseClientRefresh()
    return render(request, "parts/progress.html", {"job": job, "no_worker": not ready_workers().exists()})


def _named_buses(record: TeamOwned) -> pa.Table | None:
    network = record.network if isinstance(record, Study) else record
    if isinstance(network, Network) and network.family == Family.GRID and "buses" in network.job.tables:
        return read_table(network.job, "buses")
    return None


@require_GET
def table(request: HttpRequest, pk: int, name: str, model: type[Network | SampleSet | Study]) -> HttpResponse:
    record = find(request, model, pk)
    buses = _named_buses(record) if request.GET.get("q") else None
    context = table_page(read_table(record.job, name), request.GET, buses)
    context["download"] = reverse(f"api:{model._meta.model_name}-table", args=[pk, name])
    context["class_names"] = record.model.class_names if hasattr(record, "model") else {}
    return render(request, "parts/table.html", context | {"name": name})


@require_POST
def delete(request: HttpRequest, pk: int, model: type[Network | SampleSet | Study]) -> HttpResponse:
    record = find(request, model, pk)
    with faults_as_messages(request):
        services.delete(user=user_of(request), record=record)
        messages.success(request, f"Deleted “{record}”.")
        return redirect({Network: "networks", Study: "studies"}.get(model, "sample-sets"))
    return redirect(record)
