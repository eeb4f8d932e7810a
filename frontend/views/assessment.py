"""The page that assesses a form, a table or a case with one model."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponseBase, JsonResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_http_methods
from rest_framework.exceptions import APIException

from engine.errors import InputError
from engine.learn.evaluation.states import LabelledState
from engine.learn.models.rules import exact
from engine.measurements.quantities import split
from engine.measurements.readings import merge_readings
from engine.tables.headings import unit_of
from engine.tables.numbers import parse_numbers
from frontend.verdicts import present
from frontend.views.assessed_files import case_findings, how_read, most_urgent, results_csv, table_findings
from frontend.views.posted import Input, MultipleFileInput, PageForm, checked, error_lines
from frontend.views.records import find, user_of
from studies.assessment.serializers import AssessFileSerializer
from studies.assessment.services import (
    assess,
    nominal_measurements,
    own_measurements,
    read_states,
    summarise,
    validity_warning,
)
from studies.audits.trial_state import can_simulate, trial_state
from studies.cases.reading import is_case, is_long
from studies.cases.services import takes_cases, working_team
from studies.core.serializers import Upload
from studies.jobs import errands
from studies.jobs.answers import ErrandFailed, answer, answer_of, body_of, is_polling
from studies.jobs.errands import errand
from studies.models import Study, TrainedModel
from studies.registry.lookup import resolve
from studies.runs.base_case import base_case_snapshot

_WITH_BASE_CASE = "voltage_rules", "severity", "transfer_limits"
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
        if made := _from_files(request, model, sent):
            if made["Content-Type"] != "application/json":
                return made
            context |= _presented(json.loads(body_of(made)), typed)
        elif request.method == "POST":
            context |= _form_context(model, typed, context["further"], context["pasted"])
        elif study and has_base_case and "base-case" in request.GET:
            solved = answer(request, base_case, study, needed, is_long=study.is_large)
            context |= _filled(json.loads(body_of(solved)), typed)
        elif study and simulates and (number := request.GET.get("simulated", "")[:9]).isdecimal():
            context["next_trial"] = int(number) + 1
            context |= _trial_context(model, trial_state(study, int(number)), typed)
    except (InputError, APIException) as error:
        if is_polling(request) and isinstance(error, ErrandFailed):
            raise
        context["error"] = " ".join(error_lines(error))
    context |= {"model": model, "reference": reference, "study": study}
    context |= {"has_base_case": has_base_case, "simulates": simulates, "takes_cases": takes_cases(model)}
    context["long_names"] = any(len(name) > 22 for name in typed)
    context["out_of_date"] = validity_warning(model, timezone.localdate())
    return render(request, "assessment/assess.html", context, status=400 if "error" in context else 200)


@errand("Solving the base case", is_kept=True)
def base_case(study: Study, measurements: list[str]) -> JsonResponse:
    return JsonResponse(base_case_snapshot(study, measurements))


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
            return _presented(most_urgent(model, replace(table, snapshots=states)), typed)
        snapshot = states[0]
        reading = how_read(table)
    (result,) = assess(model, [snapshot])
    return _filled(snapshot, typed) | {"verdict": present(**summarise(result, model))} | reading


def _case_among(upload: "Upload | None") -> list[Upload]:
    """A case is taken where a table is asked for too, as it is over REST."""
    return [upload] if upload and is_case([upload]) else []


def _from_files(request: HttpRequest, model: TrainedModel, sent: Mapping[str, Any]) -> HttpResponseBase | None:
    """What is made of the posted files, or was made of them by a worker. A long one leads to an address of its own."""
    user = user_of(request)
    if uploads := sent.get("case") or _case_among(sent.get("file")):
        uploads = checked(request, AssessFileSerializer, {"file": uploads})["file"]
        assess_files = case_findings
    elif "file" in sent:
        uploads = [sent["file"]]
        assess_files = results_csv if "download" in sent else table_findings
    elif "result" in request.GET:
        if (job := errands.find(request.GET["result"], user, model)) is None:
            raise InputError("These results are no longer kept. Choose the file again.")
        return answer_of(request, job)
    else:
        return None
    if not is_long(uploads):
        return assess_files(user, model, uploads=uploads)
    state = model.valid_from, model.valid_until, timezone.localdate()
    job = assess_files.start(working_team(user, model), user, model, uploads=uploads, state=state)
    return redirect(f"{request.path}?result={job.key}")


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


def _presented(findings: dict[str, Any], typed: dict[str, str]) -> dict[str, Any]:
    """Those of a table, or of a case."""
    if "summaries" in findings:
        return findings | {"rows": [present(**summary) for summary in findings["summaries"]]}
    shown = {name: value for name, value in findings["readings"].items() if name in typed}
    return _filled(shown, typed) | {"verdict": present(**findings["summary"]), "notes": findings["notes"]}
