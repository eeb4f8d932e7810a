"""The parts of a result page that look into one outage's P-V curve."""

from typing import Any

import orjson
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.views.decorators.http import require_GET

from engine.errors import InputError
from engine.grid.formats.writers import FORMAT_NAMES
from frontend.figures.theme import figure_response
from frontend.views.records import find, may_plan
from studies.jobs.answers import answer, body_of
from studies.jobs.errands import Errand, errand
from studies.models import Study
from studies.runs.curves import trace_again


@errand("Finding the weak buses' reactive margins", is_kept=True)
def weak_bus_rows(study: Study, outage: str) -> HttpResponse:
    traced = trace_again(study, outage)
    network = traced.solver.network
    rows = traced.table("weak_buses").to_pylist()
    for row in rows:
        row["is_inner"] = bool(network.inner_buses[network.bus_names.index(row["bus"])])
        row["id"] = row["bus"].removeprefix("bus.")
    notes = list(dict.fromkeys(row["note"] for row in rows if row["note"]))
    return figure_response({"outage": traced.outage, "rows": rows, "notes": notes})


@errand("Following the units to their reactive limits", is_kept=True)
def limit_rows(study: Study, outage: str) -> HttpResponse:
    """As HTML, since a large grid has thousands."""
    traced = trace_again(study, outage)
    table = render_to_string("parts/limit_events.html", {"events": traced.table("reactive_limits").to_pylist()})
    return figure_response({"outage": traced.outage, "table": table})


def _context(request: HttpRequest, study: Study, rows: Errand) -> dict[str, Any]:
    try:
        found = answer(request, rows, study, request.GET.get("outage", "").strip(), is_long=study.is_large)
    except InputError as error:
        return {"study": study, "problem": str(error)}
    return {"study": study, **orjson.loads(body_of(found))}


@require_GET
def weak_buses(request: HttpRequest, pk: int) -> HttpResponse:
    study = find(request, Study, pk)
    context = _context(request, study, weak_bus_rows)
    return render(request, "parts/weak_buses.html", context | {"may_plan": may_plan(request, study)})


@require_GET
def outage(request: HttpRequest, pk: int) -> HttpResponse:
    """The order in which units reach their limits after one outage, and that outage's downloads."""
    context = _context(request, find(request, Study, pk), limit_rows)
    return render(request, "parts/outage.html", context | {"formats": FORMAT_NAMES})
