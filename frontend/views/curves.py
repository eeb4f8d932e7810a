"""The parts of a result page that look into one outage's P-V curve."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET

from engine.errors import InputError
from frontend.views.records import find, may_plan
from studies.models import Study
from studies.runs.curves import trace_again


@require_GET
def weak_buses(request: HttpRequest, pk: int) -> HttpResponse:
    study = find(request, Study, pk)
    context: dict[str, Any] = {"study": study, "may_plan": may_plan(request, study)}
    try:
        traced = trace_again(study, request.GET.get("outage", ""))
        network = traced.solver.network
        rows = traced.table("weak_buses").to_pylist()
    except InputError as error:
        return render(request, "parts/weak_buses.html", context | {"problem": str(error)})
    for row in rows:
        row["is_inner"] = network.inner_buses[network.bus_names.index(row["bus"])]
        row["id"] = row["bus"].removeprefix("bus.")
    notes = list(dict.fromkeys(row["note"] for row in rows if row["note"]))
    return render(request, "parts/weak_buses.html", context | {"outage": traced.outage, "rows": rows, "notes": notes})
