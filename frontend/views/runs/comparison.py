"""The pages that compare two studies."""

from typing import Any

import pyarrow as pa
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Q
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_GET

from engine.errors import InputError
from frontend.figures.study_comparison import FIGURES
from frontend.figures.theme import figure_response
from frontend.result_words import CURVE_ENDS
from frontend.tables import table_page
from frontend.views.records import find, may_plan
from studies.models import Status, Study
from studies.runs.comparison import Comparison, has_margins
from studies.runs.side_by_side import SideBySide, compare

# The columns on the page, by their names there. The CSV has them all.
_SHOWN = {
    "contingency": "outage",
    "outcome": "outcome",
    "before_margin_mw": "margin_before_mw",
    "after_margin_mw": "margin_after_mw",
    "change_mw": "change_mw",
    "before_margin_pct": "margin_before_pct",
    "after_margin_pct": "margin_after_pct",
    "change_pct": "change_pct",
    "before_end": "end_before",
    "after_end": "end_after",
}


@require_GET
def choose(request: HttpRequest, pk: int) -> HttpResponse:
    study = find(request, Study, pk)
    search = request.GET.get("q", "").replace("\0", "")[:200]
    others = Study.objects.visible_to(request.user).exclude(pk=pk).select_related("network").defer("parameters")
    alike = Q(job__tables__icontains='"margins":') if has_margins(study) else Q(kind=study.kind)
    others = others.filter(alike, job__status=Status.SUCCEEDED, name__icontains=search)
    page = Paginator(others, 50).get_page(request.GET.get("page"))
    return render(request, "runs/comparison/choose.html", {"study": study, "page": page, "search": search})


def _compare(request: HttpRequest, pk: int, after: int) -> Comparison | SideBySide:
    return compare(find(request, Study, pk), find(request, Study, after))


@require_GET
def page(request: HttpRequest, pk: int, after: int) -> HttpResponse:
    """It waits for a study that has not ended."""
    old, new = find(request, Study, pk), find(request, Study, after)
    context: dict[str, Any] = {"before": old, "after": new, "may_plan": may_plan(request, old)}
    if running := next((study for study in (old, new) if study.job.is_active), None):
        return render(request, "runs/comparison/waiting.html", context | {"running": running})
    try:
        comparison = compare(old, new)
    except InputError as error:
        messages.error(request, str(error))
        return redirect(old if new.job.status == Status.SUCCEEDED else new)
    if new.network and old.network and new.network.parent_id == old.network.pk:
        context["variant"] = new.network
    template = "page" if isinstance(comparison, Comparison) else "side_by_side"
    return render(request, f"runs/comparison/{template}.html", context | {"comparison": comparison})


def _part_of_page(request: HttpRequest, pk: int, after: int) -> Comparison | SideBySide:
    try:
        return _compare(request, pk, after)
    except InputError as error:
        raise Http404(str(error)) from None


def _in_words(margins: pa.Table) -> pa.Table:
    columns = {shown: margins[name] for name, shown in _SHOWN.items()}
    for name in ("end_before", "end_after"):
        columns[name] = pa.array([CURVE_ENDS.get(end, end) for end in columns[name].to_pylist()], pa.string())
    return pa.table(columns)


@require_GET
def table(request: HttpRequest, pk: int, after: int) -> HttpResponse:
    comparison = _part_of_page(request, pk, after)
    if isinstance(comparison, Comparison):
        shown = _in_words(comparison.table)
        route = "api:study-comparison-csv"
    elif comparison.compared:
        shown = comparison.table
        route = "api:study-side-by-side"
    else:
        raise Http404
    context = {"name": "comparison", "download": reverse(route, args=[pk, after])}
    return render(request, "parts/table.html", table_page(shown, request.GET) | context)


@require_GET
def figure(request: HttpRequest, pk: int, after: int, name: str) -> HttpResponse:
    comparison = _part_of_page(request, pk, after)
    if name not in FIGURES or not isinstance(comparison, Comparison):
        raise Http404
    return figure_response(FIGURES[name](comparison))
