"""The form that makes a monitor or changes one."""

from collections.abc import Iterator
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods
from rest_framework.exceptions import ValidationError
from rest_framework.serializers import as_serializer_error

from engine.errors import InputError, name_some
from frontend.edit_conflicts import TITLES, entry
from frontend.views.edits import edits
from frontend.views.monitors.pages import find_monitor
from frontend.views.posted import ApiForm, Input, checked, comma_list, error_lines
from frontend.views.records import user_of
from studies.monitors import services
from studies.monitors.coverage import tag_warnings, unknown_measurements, untagged
from studies.monitors.models import NUMBER_SETTINGS, SETTINGS, Monitor
from studies.monitors.serializers import MonitorSettingsSerializer, NewMonitorSerializer
from studies.monitors.tags import TagTable, read_tag_file, read_tags
from studies.registry.models import RegisteredModel
from studies.teams.models import Role
from studies.teams.scope import require_role, teams_of

_ERRORS_SHOWN = 10
_NO_TAGS = TagTable([], [], ())


@require_http_methods(["GET", "POST"])
def new_monitor(request: HttpRequest) -> HttpResponse:
    return _form(request, None)


@require_http_methods(["GET", "POST"])
@edits(find_monitor)
def settings_page(request: HttpRequest, pk: int) -> HttpResponse:
    return _form(request, pk)


def _form(request: HttpRequest, pk: int | None) -> HttpResponse:
    monitor = Monitor() if pk is None else find_monitor(request, pk)
    if monitor.pk:
        require_role(user_of(request), monitor.team, Role.PLANNER)
    serializer: type[MonitorSettingsSerializer] = MonitorSettingsSerializer if pk else NewMonitorSerializer
    form = ApiForm(request, serializer, file=Input(widget=forms.FileInput), keep_unknown=Input())
    values = _as_text(monitor) | form.body
    table = _NO_TAGS
    errors = []
    unknown = []
    if request.method == "POST":
        try:
            table = _tag_table(values)
            settings = checked(request, serializer, _as_body(values) | {"tags": table.tags})
            unknown = [] if "keep_unknown" in values else _newly_unknown(monitor, settings, table)
            if "file" in values:
                settings["warnings"] = table.notes
            if not unknown:
                return redirect(_save(request, monitor, settings))
        except ValidationError as error:
            errors = list(_located(as_serializer_error(error), table))[:_ERRORS_SHOWN]
        except InputError as error:
            errors = [str(error)]
    fields = MonitorSettingsSerializer().fields
    context = {
        "monitor": monitor if pk is None else find_monitor(request, pk),
        "values": values,
        "errors": errors or unknown[:_ERRORS_SHOWN],
        "unknown": len(unknown),
        "numbers": [(name, TITLES[name], values[name], fields[name]) for name in NUMBER_SETTINGS],
        "teams": teams_of(request.user, Role.PLANNER),
        "models": RegisteredModel.objects.visible_to(request.user).select_related("team").order_by("name"),
    }
    if monitor.pk and not errors and not unknown:
        context |= {"untagged": untagged(monitor), "tag_warnings": list(tag_warnings(monitor))}
    return render(request, "monitors/settings.html", context, status=400 if errors or unknown else 200)


def _as_text(monitor: Monitor) -> dict[str, Any]:
    values = {name: entry(monitor, name, getattr(monitor, name)).typed for name in ("name", *SETTINGS)}
    return values | {"model": monitor.reference}


def _as_body(values: dict[str, Any]) -> dict[str, Any]:
    body = {name: values[name] for name in ("name", "model", "team", *NUMBER_SETTINGS) if values.get(name) is not None}
    return body | {"good_flags": comma_list(values["good_flags"])}


def _tag_table(values: dict[str, Any]) -> TagTable:
    if "file" in values:
        return read_tag_file(values["file"])
    return read_tags("The tag map", values["tags"].encode()) if values["tags"].strip() else _NO_TAGS


def _newly_unknown(monitor: Monitor, settings: dict[str, Any], table: TagTable) -> list[str]:
    """A line for each measurement that may be misspelt. Those that the monitor has already do not hold up a save."""
    followed = settings.get("registered", monitor.followed)
    if followed is None or followed.production is None:
        return []
    model = followed.production.model
    stored = {tag["measurement"] for tag in monitor.tags}
    places = [place for place, tag in enumerate(settings["tags"]) if tag["measurement"] not in stored]
    return [
        f"Row {table.row_numbers[places[each.place]]} of the tag map: “{each.measurement}” is not a measurement that "
        f"{model} knows.{f' Is it {each.nearest}?' if each.nearest else ''}"
        for each in unknown_measurements([settings["tags"][place] for place in places], model)
    ]


def _save(request: HttpRequest, monitor: Monitor, settings: dict[str, Any]) -> Monitor:
    user = user_of(request)
    if monitor.pk:
        saved = services.change_monitor(user=user, monitor=monitor, **settings)
    else:
        saved = services.create_monitor(user=user, **settings)
    for warning in settings.get("warnings", ()):
        messages.info(request, warning)
    if saved.tags and (names := untagged(saved)):
        messages.info(request, f"Needed, and with no tag, so the feed must send them by name: {name_some(names, 20)}.")
    return saved


def _located(errors: dict[str, Any], table: TagTable) -> Iterator[str]:
    for name, found in errors.items():
        if name == "tags" and isinstance(found, dict):
            for row, cells in found.items():
                place = f"Row {table.row_numbers[row]} of the tag map"
                yield from (f"{place}, {column}: {next(error_lines(cells[column]))}" for column in cells)
        else:
            title = TITLES.get(name, name.replace("_", " ").capitalize())
            yield from (f"{title}: {line}" for line in error_lines(found))
