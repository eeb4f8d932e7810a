"""The pages that show monitors and replays."""

from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Exists, OuterRef
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from engine.errors import InputError
from frontend.flow_plot import flow_plot
from frontend.timeline import COLUMNS, timeline, usual_step
from frontend.verdicts import present
from frontend.views.posted import faults_as_messages
from frontend.views.records import find, has_role, may_plan, render_list, user_of
from studies.assessment.services import BY_URGENCY, AlarmLevel
from studies.audits.models import standing_failures
from studies.cases.reading import is_large
from studies.jobs import errands
from studies.jobs.answers import answer_of
from studies.monitors import replays, services, webhooks
from studies.monitors.assessing import why_idle
from studies.monitors.coverage import silence_warning, tag_warnings
from studies.monitors.models import TAKEN_AT, Assessed, Monitor, Replay
from studies.teams.models import Role
from studies.teams.scope import require_role

_RECENT = 1000
_RECENT_CHANGES = 10
# A plot reads each snapshot's whole result. The live page does that every two seconds.
_PLOTTED_LIVE = 300
_PLOTTED = 10_000
_CHANGES_A_PAGE = 50


def find_monitor(request: HttpRequest, pk: int) -> Monitor:
    return get_object_or_404(services.monitors_of(request.user), pk=pk)


def _verdict(row: Assessed) -> dict[str, Any]:
    return present(row.result, row.state, row.headline, row.class_names)


def _live_timeline(monitor: Monitor, snapshots: int | None, listed: int, page: str | None) -> dict[str, Any]:
    """Of so many of the newest snapshots, with one page of their changes, newest first."""
    rows = list(monitor.readings.values_list(TAKEN_AT, *COLUMNS[1:])[:snapshots])
    if not rows:
        return {}
    rows.sort(key=lambda row: (row[0], -BY_URGENCY.index(row[1])))
    drawn = timeline(rows, timedelta(seconds=monitor.stale_after_s), timezone.now())
    return {"timeline": drawn, "changes": Paginator(drawn.spells[::-1], listed).get_page(page)}


def _live_plot(monitor: Monitor, snapshots: int) -> dict[str, Any]:
    """Of so many of the newest snapshots, if the last had a flow and its limit."""
    if not (monitor.latest and "flow_mw" in monitor.latest.result):
        return {}
    rows = sorted(monitor.readings.values_list(TAKEN_AT, "result")[:snapshots], key=lambda row: row[0])
    return {"flow_plot": flow_plot(rows, timedelta(seconds=monitor.stale_after_s), timezone.now())}


@require_GET
def monitor_list(request: HttpRequest) -> HttpResponse:
    held_up = Exists(webhooks.failing(request.user).filter(monitor=OuterRef("pk")))
    monitors = services.monitors_of(request.user).defer("tags", "latest__result").annotate(alarms_held_up=held_up)
    return render_list(request, "monitors/list.html", monitors)


@require_GET
def monitor_page(request: HttpRequest, pk: int) -> HttpResponse:
    """Its live part asks for the page again every two seconds."""
    monitor = find_monitor(request, pk)
    context: dict[str, Any] = {"monitor": monitor, "state": monitor.state, "idle": why_idle(monitor)}
    if monitor.latest:
        context |= _live_timeline(monitor, _RECENT, _RECENT_CHANGES, None) | _live_plot(monitor, _PLOTTED_LIVE)
        context |= {"verdict": _verdict(monitor.latest), "more_changes_url": reverse("monitor-history", args=[pk])}
    if monitor.version:
        context["failed_audits"] = standing_failures(monitor.version.model_id)
        context["owns_model"] = has_role(request, monitor.version.registered, Role.VIEWER)
    if not request.headers.get("HX-Request"):
        context["tag_warnings"] = list(tag_warnings(monitor))
    context |= {"silence": silence_warning(monitor), "clock": monitor.clock_fault}
    context["failing_webhooks"] = webhooks.failing(request.user).filter(monitor=monitor)
    context |= {"may_plan": may_plan(request, monitor), "now": timezone.now(), "replays_kept": replays.REPLAYS_KEPT}
    return render(request, "monitors/monitor.html", context)


@require_GET
def history(request: HttpRequest, pk: int) -> HttpResponse:
    monitor = find_monitor(request, pk)
    state = request.GET.get("state")
    readings = monitor.readings.filter(state=state) if state in AlarmLevel.values else monitor.readings.all()
    page = Paginator(readings, 50).get_page(request.GET.get("page"))
    rows = [_verdict(reading) | {"time": reading.time, "version": reading.version} for reading in page]
    context = {"monitor": monitor, "page": page, "rows": rows, "states": AlarmLevel.choices, "state": state}
    if page.number == 1 and not state:
        context |= _live_timeline(monitor, None, _CHANGES_A_PAGE, request.GET.get("changes"))
        context |= _live_plot(monitor, _PLOTTED)
    return render(request, "monitors/history.html", context)


@require_http_methods(["GET", "POST"])
def upload_replay(request: HttpRequest, pk: int) -> HttpResponse:
    """A long one is left to a worker, and followed with GET."""
    monitor = find_monitor(request, pk)
    user = user_of(request)
    require_role(user, monitor.team, Role.PLANNER)
    with faults_as_messages(request):
        if job := errands.find(request.GET.get("result", ""), user, monitor):
            return redirect(replays.replay_in(answer_of(request, job)))
        if not (uploads := request.FILES.getlist("file")[:1]):
            raise InputError("Choose a file to replay.")
        if not is_large(uploads):
            return redirect(replays.replay_series(user=user, monitor=monitor, upload=uploads[0]))
        job = replays.replay_upload.start(monitor.team, user, monitor, uploads=uploads, is_shared=False)
        return redirect(f"{request.path}?result={job.key}")
    return redirect(monitor)


@require_GET
def replay_page(request: HttpRequest, pk: int) -> HttpResponse:
    replay = find(request, Replay, pk)
    page = Paginator(replay.steps.all(), 1).get_page(request.GET.get("step"))
    context = {"replay": replay, "page": page, "step": page[0], "verdict": _verdict(page[0])}
    context["playing"] = "play" in request.GET and page.has_next()
    if request.headers.get("HX-Request"):
        return render(request, "monitors/step.html", context)
    rows = list(replay.steps.values_list(*COLUMNS))
    step = usual_step([row[0] for row in rows])
    fresh_for = max(3 * step, timedelta(seconds=replay.monitor.stale_after_s))
    drawn = timeline(rows, fresh_for, rows[-1][0] + step)
    context |= {
        "timeline": drawn,
        "changes": Paginator(drawn.spells, _CHANGES_A_PAGE).get_page(request.GET.get("changes")),
    }
    if "flow_mw" in page[0].result:
        plotted = list(replay.steps.values_list("time", "result")[:_PLOTTED])
        context["flow_plot"] = flow_plot(plotted, fresh_for, plotted[-1][0] + step)
    return render(request, "monitors/replay.html", context | {"may_plan": may_plan(request, replay)})


@require_POST
def delete(request: HttpRequest, pk: int, model: type[Monitor | Replay]) -> HttpResponse:
    record = find(request, model, pk)
    services.delete(user=user_of(request), record=record)
    messages.success(request, f"Deleted “{record}”.")
    return redirect(record.monitor if isinstance(record, Replay) else "monitors")
