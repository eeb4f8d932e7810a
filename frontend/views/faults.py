"""The pages of fault events, and a locator's maps."""

from collections.abc import Callable, Sequence
from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_GET, require_http_methods, require_POST
from rest_framework.exceptions import ValidationError
from rest_framework.serializers import as_serializer_error

from engine.errors import InputError, name_some
from engine.feeder.locator.readings import METER_NAMES
from engine.feeder.records import example
from engine.feeder.records.channels import ROLES
from engine.feeder.records.units import UNITS
from engine.measurements.readings import merge_readings
from frontend.fault_inputs import labels_of, phasor_rows, refusals, typed_measurements
from frontend.figures import faults
from frontend.figures.theme import Figure, figure_response
from frontend.views.edits import edits
from frontend.views.posted import Input, MultipleFileInput, PageForm, checked, unless_blank
from frontend.views.records import find, may_plan, user_of
from studies.assessment.services import read_states
from studies.audits.trial_state import can_simulate
from studies.faults import services
from studies.faults.models import FaultEvent
from studies.faults.serializers import FaultEventChangeSerializer, WiringSerializer
from studies.jobs.answers import answer_of
from studies.jobs.errands import errand
from studies.models import TrainedModel
from studies.monitors.times import read_times
from studies.teams.models import Role
from studies.teams.scope import require_role, teams_of


def _event(request: HttpRequest, pk: int) -> FaultEvent:
    return find(request, FaultEvent, pk)


def _own_locators(request: HttpRequest) -> Any:
    """A published locator answers other teams, but its feeder and its events stay with its own."""
    models = TrainedModel.objects.visible_to(request.user)
    return models.filter(type="locator", team__in=teams_of(request.user)).defer("definition")


@require_GET
def all_events(request: HttpRequest) -> HttpResponse:
    events = FaultEvent.objects.visible_to(request.user)
    search = request.GET.get("q", "").replace("\0", "")[:200]
    found = events.filter(name__icontains=search).select_related("model").defer("waveforms", "model__definition")
    context = {
        "page": Paginator(found, 50).get_page(request.GET.get("page")),
        "search": search,
        "hits": services.hit_rate(events),
        "locators": _own_locators(request).filter(team__in=teams_of(request.user, Role.PLANNER))[:12],
    }
    return render(request, "faults/list.html", context)


def _checked(request: HttpRequest, **body: Any) -> dict[str, Any]:
    try:
        return checked(request, FaultEventChangeSerializer, body)
    except ValidationError as error:
        raise InputError(" ".join(refusals(as_serializer_error(error)))) from None


def _add_posted(request: HttpRequest, model: TrainedModel, sent: dict[str, Any]) -> list[FaultEvent]:
    about = _checked(request, **{name: sent[name] for name in ("name", "occurred_at") if name in sent})
    locator = services.open_locator(model)
    given = {name: value for name, value in typed_measurements(request, locator).items() if value is not None}
    rows = [given]
    row_numbers: Sequence[int] = ()
    times = None
    unused = ""
    if "table" in sent:
        table = read_states(sent["table"], model)
        rows = [merge_readings(given, row, "the table") for row in table.snapshots]
        row_numbers = table.row_numbers
        if table.times and any(map(str.strip, table.times)):
            times = read_times(table.times, table.zones, row_numbers)
        unused = name_some(table.others)
    elif not sent["file"] and (missing := [labels_of(locator)[name] for name in METER_NAMES if name not in given]):
        lacking = f" Missing: {name_some(missing, 4)}." if len(missing) < len(METER_NAMES) else ""
        raise InputError(f"Choose a relay's record, or type all of its phasors.{lacking}")
    if "occurred_at" in about:
        if times:
            raise InputError("The table gives the times of its faults, so leave the time on this page empty.")
        times = [about["occurred_at"]] * len(rows)
    common: dict[str, Any] = {"user": user_of(request), "model": model, "name": about.get("name", "")}
    if not (uploads := sent["file"]):
        events = services.add_events(snapshots=rows, times=times, row_numbers=row_numbers, **common)
    elif len(rows) == 1:
        time = times[0] if times else None
        events = [services.add_event(measurements=rows[0], uploads=uploads, occurred_at=time, **common)]
    else:
        raise InputError("A record is of one fault, so the table that goes with it must have one row.")
    if unused:
        hint = "" if times else " The times of faults go in a column called time."
        messages.warning(request, f"These columns of the table were not used: {unused}.{hint}")
    return events


@require_http_methods(["GET", "POST"])
def new_event(request: HttpRequest, pk: int) -> HttpResponse:
    model = get_object_or_404(_own_locators(request), pk=pk)
    user = user_of(request)
    locator = services.open_locator(model)
    files = {"table": Input(widget=forms.FileInput), "file": Input(widget=MultipleFileInput)}
    form = PageForm(request, {"name": Input(unless_blank), "occurred_at": Input(unless_blank), **files})
    error = ""
    if form.is_bound:
        require_role(user, model.team, Role.PLANNER)
        try:
            events = _add_posted(request, model, form.body)
            return redirect(events[0] if len(events) == 1 else "fault-events")
        except InputError as problem:
            error = str(problem)
    context = {"form": form, "model": model, "locator": locator, "error": error, "may_plan": may_plan(request, model)}
    context["typed_phasors"] = any(form.data.get(name) for name in METER_NAMES)
    context["simulates"] = model.study and can_simulate(model.study)
    context["example"] = example
    context["sent_files"] = [upload.name for name in files for upload in request.FILES.getlist(name)]
    context |= phasor_rows(locator, form.data)
    return render(request, "faults/new.html", context, status=400 if error else 200)


@require_POST
def simulate(request: HttpRequest, pk: int) -> HttpResponse:
    model = get_object_or_404(_own_locators(request), pk=pk)
    user = user_of(request)
    require_role(user, model.team, Role.PLANNER)
    return redirect(services.add_simulated_event(user=user, model=model))


@require_GET
def event_page(request: HttpRequest, pk: int) -> HttpResponse:
    return _show(request, _event(request, pk))


def _show(request: HttpRequest, event: FaultEvent, error: str = "") -> HttpResponse:
    """A form that was refused shows what was sent."""
    roles = {channel["role"]: channel["number"] for channel in event.channels if channel["role"]}
    wiring = {} if "ct_ratio" in request.POST else roles | event.wiring
    typed = event.editable_values() | wiring | request.POST.dict()
    context = {
        "event": event,
        "verdict": event.result,
        "may_plan": may_plan(request, event),
        "error": error,
        "typed": typed,
        "roles": [(role, str(typed.get(role, ""))) for role in ROLES],
        "units": [
            (name, list(UNITS[symbol]), typed.get(f"{name}_unit"))
            for name, symbol in (("voltage", "V"), ("current", "A"))
        ],
        "lines": list(event.line_zones.zones) if event.line_zones else [],
        "locators": _own_locators(request)
        .filter(team=event.team)
        .exclude(pk=event.model_id)
        .only("name", "created_at")[:200],
    }
    if event.model:
        context |= phasor_rows(services.open_locator(event.model), event.snapshot | request.POST.dict())
    return render(request, "faults/event.html", context, status=400 if error else 200)


def _change(request: HttpRequest, event: FaultEvent, **changes: Any) -> HttpResponse:
    require_role(user_of(request), event.team, Role.PLANNER)
    try:
        services.change_event(user=user_of(request), event=event, **_checked(request, **changes))
    except InputError as error:
        return _show(request, _event(request, event.pk), str(error))
    return redirect(event)


@require_POST
@edits(_event)
def confirm(request: HttpRequest, pk: int) -> HttpResponse:
    form = PageForm(request, {"confirmed_line": Input(), "note": Input()})
    return _change(request, _event(request, pk), **form.body)


@require_POST
@edits(_event)
def describe(request: HttpRequest, pk: int) -> HttpResponse:
    form = PageForm(request, {"name": Input(), "occurred_at": Input()})
    return _change(request, _event(request, pk), **form.body)


@require_POST
@edits(_event)
def locate_again(request: HttpRequest, pk: int) -> HttpResponse:
    """With another locator, or else with the posted channels, phasors and sensors."""
    event = _event(request, pk)
    if other := PageForm(request, {"model": Input()}).body:
        return _change(request, event, **other)
    wiring = PageForm(request, {name: Input(unless_blank) for name in WiringSerializer().get_fields()}).body
    require_role(user_of(request), event.team, Role.PLANNER)
    try:
        measurements = typed_measurements(request, services.open_locator(event.model)) if event.model else {}
    except InputError as error:
        return _show(request, event, str(error))
    return _change(request, event, wiring=wiring, measurements=measurements)


@require_POST
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    event = _event(request, pk)
    services.delete_event(user=user_of(request), event=event)
    messages.success(request, f"Deleted “{event}”.")
    return redirect("fault-events")


def _drawn(draw: Callable[[], Figure]) -> HttpResponse:
    try:
        return figure_response(draw())
    except InputError as error:
        return figure_response({"message": str(error)})


@require_GET
def figure(request: HttpRequest, pk: int, name: str) -> HttpResponse:
    event = _event(request, pk)
    figures = {"map": faults.event_map, "waveforms": faults.waveforms}
    if name not in figures:
        raise Http404
    return _drawn(lambda: figures[name](event))


@errand("Drawing the map", is_kept=True)
def drawn_map(model: TrainedModel, show: str) -> HttpResponse:
    return _drawn(lambda: faults.locator_map(model, show))


@require_GET
def locator_map(request: HttpRequest, pk: int) -> HttpResponseBase:
    model = get_object_or_404(_own_locators(request), pk=pk)
    show = request.GET.get("show", "zones")[:50]
    if show == "events" or not (model.study and model.study.is_large):  # Events come and go.
        return drawn_map(model, show)
    return answer_of(request, drawn_map.start(model.team, model, show, of=model.study.job))
