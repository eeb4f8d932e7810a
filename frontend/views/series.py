"""The pages of series."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET, require_http_methods, require_POST
from rest_framework.exceptions import ValidationError

from engine.errors import InputError
from frontend.figures.series import load_over_time
from frontend.figures.theme import figure_response
from frontend.views import uploads
from frontend.views.posted import ApiForm, error_lines, faults_as_messages
from frontend.views.records import find, may_plan, user_of
from studies.jobs import services as jobs
from studies.kinds import KINDS
from studies.models import Family, Network
from studies.series.models import StoredSeries
from studies.series.serializers import SeriesUploadSerializer
from studies.series.services import upload_series

_SHOWN_STUDIES = 20


@require_http_methods(["GET", "POST"])
def upload(request: HttpRequest, pk: int) -> HttpResponse:
    network = find(request, Network, pk)
    if network.family != Family.GRID:
        raise Http404
    form = ApiForm(request, SeriesUploadSerializer)
    errors = []
    if form.is_bound:
        try:
            series = upload_series(user=user_of(request), **form.checked(network=pk))
            return uploads.leading_on(request, redirect(series))
        except (ValidationError, InputError) as error:
            errors = list(error_lines(error))
        if uploads.in_place(request):
            return uploads.refusal(request, errors)
    context = {
        "network": network,
        "form": form,
        "errors": errors,
        "may_plan": may_plan(request, network),
        "limit": settings.MAX_SAMPLE_UPLOAD_BYTES // 2**20,
    }
    return render(request, "series/upload.html", context, status=400 if errors else 200)


@require_GET
def page(request: HttpRequest, pk: int) -> HttpResponse:
    series = find(request, StoredSeries, pk)
    context = {
        "series": series,
        "facts": series.job.facts,
        "summary": series.job.facts.get("summary"),
        "kinds": [kind for kind in KINDS.values() if kind.examine and "series" in kind.parameters().fields],
        "studies": series.studies.select_related("job", "team")[:_SHOWN_STUDIES],
        "may_plan": may_plan(request, series),
    }
    return render(request, "series/series.html", context)


@require_GET
def load_figure(request: HttpRequest, pk: int) -> HttpResponse:
    series = find(request, StoredSeries, pk)
    if not series.file:
        raise Http404
    return figure_response(load_over_time(series))


@require_POST
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    series: Any = find(request, StoredSeries, pk)
    with faults_as_messages(request):
        jobs.delete(user=user_of(request), record=series)
        messages.success(request, f"Deleted “{series}”.")
        return redirect(series.network)
    return redirect(series)
