"""The page that assesses a form, a table or a case with one model."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa
from django import forms
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_http_methods
from rest_framework.exceptions import APIException

from engine.errors import InputError, name_some
from engine.learn.evaluation.states import LabelledState
from engine.learn.models.rules import exact
from engine.measurements.quantities import split
from engine.measurements.readings import merge_readings
from engine.tables.headings import unit_of
from engine.tables.numbers import parse_numbers
from engine.tables.snapshots import SnapshotTable
from engine.voltage.severity.attributes import MARGIN
from frontend.verdicts import present
from frontend.views.posted import Input, MultipleFileInput, PageForm, checked, error_lines
from frontend.views.records import find, user_of
from studies.assessment.serializers import AssessFileSerializer
from studies.assessment.services import (
    BY_URGENCY,
    assess,
    case_result,
    in_brief,
    nominal_measurements,
    own_measurements,
    read_states,
    summarise,
    table_results,
    validity_warning,
)
from studies.audits.trial_state import can_simulate, trial_state
from studies.cases.reading import is_case
from studies.cases.services import measure_upload, takes_cases
from studies.core.serializers import Upload
from studies.core.tables import csv_response
from studies.models import Study, TrainedModel
from studies.registry.lookup import resolve
from studies.runs.base_case import base_case_snapshot

_ROWS_SHOWN = 100
_WITH_BASE_CASE = "voltage_rules", "severity", "transfer_limits"
_OF_A_LIMIT = "flow_mw", "limit_mw", "headroom_mw", "binding", "cause"
# Nobody fills in a longer form. A model that needs more takes pasted text.
_MAX_FIELDS = 900


@require_http_methods(["GET", "POST"])
def assess_page(request: HttpRequest, pk: int | None = None, reference: str = "") -> HttpResponseBase:
    model = resolve(request.user, reference).model if pk is None else find(request, TrainedModel, pk)
    needed = own_measurements(model)
    if model.type != "locator":  # A relay's phasors are in their usual order already.
        needed.sort(key=_by_quantity_and_number)
    study = Study.objects.visible_to(request.user).filter(model=model).first()
    has_base_case = bool(study and study.kind in _WITH_BASE_CASE)
    simulates = bool(study and can_simulate(study))
    shown = needed[:_MAX_FIELDS]
    inputs = {"pasted": Input(), "further": Input(), "file": Input(widget=forms.FileInput), "download": Input()}
    inputs["case"] = Input(widget=MultipleFileInput)
    sent = PageForm(request, inputs | {f"m:{name}": Input(str.strip) for name in shown}).body
    typed = {name: sent.get(f"m:{name}", "") for name in shown}
    context: dict[str, Any] = {"typed": typed} | {box: sent.get(box, "") for box in ("pasted", "further")}
    try:
        if uploads := sent.get("case") or _case_among(sent.get("file")):
            context |= _case_context(request, model, uploads, typed)
        elif "file" in sent:
            table = read_states(sent["file"], model)
            if "download" in sent:
                return csv_response(_results_table(model, table), "assessment.csv")
            context |= _table_context(model, table)
        elif request.method == "POST":
            context |= _form_context(model, typed, context["further"], context["pasted"])
        elif study and has_base_case and "base-case" in request.GET:
            context |= _filled(base_case_snapshot(study, needed), typed)
        elif study and simulates and (number := request.GET.get("simulated", "")[:9]).isdecimal():
            context["next_trial"] = int(number) + 1
            context |= _trial_context(model, trial_state(study, int(number)), typed)
    except (InputError, APIException) as error:
        context["error"] = " ".join(error_lines(error))
    context |= {"model": model, "reference": reference, "study": study}
    context |= {"has_base_case": has_base_case, "simulates": simulates, "takes_cases": takes_cases(model)}
    context["long_names"] = any(len(name) > 22 for name in typed)
    context["out_of_date"] = validity_warning(model, timezone.localdate())
    return render(request, "assessment/assess.html", context, status=400 if "error" in context else 200)


def _by_quantity_and_number(name: str) -> tuple[str, str, str]:
    return split(name)[1], re.sub(r"\d", "", name), re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)


def _filled(snapshot: Mapping[str, float | str], typed: dict[str, str]) -> dict[str, Any]:
    """The form with these values. Those that have no field go in the box of further measurements."""
    texts = {
        name: value if isinstance(value, str) else exact(value) for name, value in snapshot.items() if value == value
    }
    return {
        "typed": {name: texts.get(name, "") for name in typed},
        "pasted": "",
        "further": "\n".join(f"{name} = {text}" for name, text in texts.items() if name not in typed),
    }


def _form_context(model: TrainedModel, typed: dict[str, str], further: str, pasted: str) -> dict[str, Any]:
    """A paste is a whole state: nothing that the form held before fills its gaps."""
    nominal = nominal_measurements(model)
    typed_in = {} if pasted.strip() else typed
    snapshot = {name: text if name in nominal else _typed_number(name, text) for name, text in typed_in.items()}
    reading: dict[str, Any] = {}
    if (text := pasted if pasted.strip() else further).strip():
        table = read_states(text, model)
        states = [merge_readings(snapshot, row, "the further measurements") for row in table.snapshots]
        if len(states) > 1:
            return _table_context(model, replace(table, snapshots=states))
        snapshot = states[0]
        reading = _how_read(table)
    (result,) = assess(model, [snapshot])
    return _filled(snapshot, typed) | {"verdict": present(**summarise(result, model))} | reading


def _case_among(upload: "Upload | None") -> list[Upload]:
    """A case is taken where a table is asked for too, as it is over REST."""
    return [upload] if upload and is_case([upload]) else []


def _case_context(
    request: HttpRequest, model: TrainedModel, uploads: list[Upload], typed: dict[str, str]
) -> dict[str, Any]:
    uploads = checked(request, AssessFileSerializer, {"file": uploads})["file"]
    case = measure_upload(user=user_of(request), model=model, uploads=uploads)
    result = case_result(model, case.snapshot, case.doubts)
    # A margin would not follow the readings when they are changed in the form.
    shown = {name: round(case.snapshot[name], 4) for name in typed if name in case.snapshot and name != MARGIN.name}
    source = f"The measurements are those of the power flow of {name_some(upload.name or '' for upload in uploads)}."
    return _filled(shown, typed) | {"verdict": present(**summarise(result, model)), "notes": [source, *case.notes]}


def _how_read(table: SnapshotTable) -> dict[str, Any]:
    return {"notes": table.notes, "ignored": name_some(table.unread)}


def _trial_context(model: TrainedModel, case: LabelledState, typed: dict[str, str]) -> dict[str, Any]:
    """What is assessed is what the form shows, so the values are shortened first."""
    snapshot = {name: float(f"{value:.7g}") for name, value in case.snapshot.items()}
    (result,) = assess(model, [snapshot])
    return _filled(snapshot, typed) | {"verdict": present(**summarise(result, model)), "trial": case}


def _typed_number(name: str, text: str) -> float:
    try:
        return float(parse_numbers([text], name, unit=unit_of(name))[0])
    except InputError:
        raise InputError(f"{name}: “{text[:40]}” is not a plain number, such as 0.98.") from None


def _table_context(model: TrainedModel, table: SnapshotTable) -> dict[str, Any]:
    summaries = [summarise(result, model) for result in table_results(model, table)]
    ranked = sorted(summaries, key=lambda summary: BY_URGENCY.index(summary["state"]))
    rows = [present(**summary) for summary in (ranked[:_ROWS_SHOWN] if len(ranked) > _ROWS_SHOWN else summaries)]
    counts = Counter((each["state"], in_brief(each["state"], each["headline"])) for each in ranked)
    return {"rows": rows, "total": len(ranked), "counts": counts.items()} | _how_read(table)


def _results_table(model: TrainedModel, table: SnapshotTable) -> pa.Table:
    rows = []
    for result in table_results(model, table):
        low, high = result["confidence_interval"] or (None, None)
        broken = ("{element}: {kind} {value:g}, limit {limit:g}".format(**found) for found in result["violations"])
        rows.append(
            {"row": result["row"] or 1}
            | {name: result[name] for name in ("name", "time") if result[name] is not None}
            | {name: result[name] for name in ("label", "all_clear", "rule_number", "rule", "confidence")}
            | {"confidence_low": low, "confidence_high": high, "violations": "; ".join(broken)}
            | {f"margin_mw after {name}": mw for name, mw in (result.get("margins_mw") or {}).items()}
            | {name: result[name] for name in _OF_A_LIMIT if name in result}
            | _second_opinion(result)
            | {"warnings": " ".join(result["warnings"]), "basis": result["basis"]}
            | {"class_name": model.class_names.get(result["label"], result["label"])}
        )
    return pa.table({name: [row.get(name) for row in rows] for name in max(rows, key=len)})


def _second_opinion(result: dict[str, Any]) -> dict[str, Any]:
    if not (second := result.get("second_opinion")):
        return {}
    cells = {"second_opinion": second["label"]}
    for name in ("margin_pct", "margin_mw"):
        cells |= dict(
            zip((name, f"{name}_low", f"{name}_high"), (second[name], *second[f"{name}_interval"]), strict=True)
        )
    return cells
