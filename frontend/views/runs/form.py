"""The page of the study form."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods
from rest_framework.exceptions import NotFound, ValidationError

from engine.errors import InputError
from frontend import study_form
from frontend.form_words import field_errors, in_form_words
from frontend.study_draft import Draft
from frontend.views.records import find, may_plan, user_of
from studies.kinds import KINDS
from studies.kinds.parameters.dynamic_data import settled_dynamic_data
from studies.kinds.parameters.states import StateParameters
from studies.models import Network, SampleSet, Study
from studies.runs import services, state_preview

_IN_ADDRESS = ("preset", "dynamic_data", "series", "zones", "voltage_meters", "indicators", "outage_limits")
# A list, a series, a ranking or a model that the form names may be deleted while the form is open.
_GONE = (Http404, NotFound)


def _estimate(request: HttpRequest, kind: str, subject: Network | SampleSet, values: dict[str, Any]) -> HttpResponse:
    size = None
    with suppress(ValidationError, InputError, *_GONE):  # The form says what is wrong when it is sent.
        size = services.estimate_study(user=user_of(request), kind=kind, subject=subject, parameters=values)
    if size is None:
        return render(request, "operations/estimate.html")
    fields = KINDS[kind].parameters().fields
    context = {
        "size": size,
        "refusal": in_form_words(size.refusal, kind),
        "chosen": [(fields[name].label, value) for name, value in size.chosen.items()],
    }
    return render(request, "operations/estimate.html", context)


def _preview(request: HttpRequest, kind: str, subject: Network | SampleSet, values: dict[str, Any]) -> HttpResponse:
    context: dict[str, Any] = {}
    try:
        preview = services.preview_study(user=user_of(request), kind=kind, subject=subject, parameters=values)
        context = {
            "preview": preview,
            "summary": state_preview.summary(preview),
            "warning": state_preview.warning(preview),
            "rows": [(each, ".3f" if each.unit == "pu" else "z,.0f") for each in preview.ranges],
        }
    except (InputError, *_GONE) as error:
        context = {"problem": in_form_words(error, kind)}
    except ValidationError:
        pass  # The form says what is wrong when it is sent.
    return render(request, "runs/state_preview.html", context)


def _earlier(request: HttpRequest) -> Study | None:
    like = request.GET.get("like", "")
    return find(request, Study, int(like[:20])) if like.isdecimal() else None


def _opening(request: HttpRequest, kind: str) -> tuple[Draft, str]:
    """With the study's name. The address may give a study to start from, a saved list, or a parameter's value."""
    chosen: dict[str, Any] = {}
    name = ""
    if earlier := _earlier(request):
        chosen = Draft.like(kind, earlier.parameters | settled_dynamic_data(earlier)).chosen
        if earlier.kind == kind and earlier.name != services.usual_name(kind, earlier.subject):
            name = earlier.name
    if "list" in request.GET:
        chosen["contingencies"] = {"list": request.GET["list"]}
    chosen |= {key: request.GET[key] for key in _IN_ADDRESS if key in request.GET}
    return Draft(kind, chosen), request.GET.get("name", name)


def _has_advanced_choice(draft: Draft, fields: list[study_form.FormField]) -> bool:
    return any(field.name in draft.chosen and not field.basic and not field.group for field in fields)


class _Refusal(NamedTuple):
    status: int = 200
    problem: str = ""
    errors: Mapping[str, list[str]] = {}


def _run(request: HttpRequest, subject: Network | SampleSet, shown: Draft, name: str) -> HttpResponse | _Refusal:
    kind = shown.kind
    values = shown.read(request.POST, request.FILES)
    if "estimate" in request.GET:
        return _estimate(request, kind, subject, values)
    if "preview" in request.GET:
        return _preview(request, kind, subject, values)
    try:
        user = user_of(request)
        return redirect(services.start_study(user=user, kind=kind, subject=subject, parameters=values, name=name))
    except ValidationError as error:
        return _Refusal(400, errors=field_errors(error, kind))
    except InputError as error:
        return _Refusal(400, in_form_words(error, kind))
    except _GONE as error:
        return _Refusal(404, str(error))


@require_http_methods(["GET", "POST"])
def new_study(request: HttpRequest, pk: int, kind: str, model: type[Network | SampleSet] = Network) -> HttpResponse:
    """A POST to `?switch` draws the form again, for this kind and the posted preset."""
    subject = find(request, model, pk)
    if kind not in KINDS or KINDS[kind].takes != subject.family:
        raise Http404
    if request.method == "GET":
        return _draw(request, subject, *_opening(request, kind), _Refusal())
    shown = Draft.from_signed(request.POST["draft"]) if "draft" in request.POST else Draft(kind)
    name = request.POST.get("name", "").replace("\0", "").strip()[:200]
    if "switch" in request.GET:
        errors = study_form.unreadable(request.FILES)
        refusal = _Refusal(400 if errors else 200, errors=errors)
    elif isinstance(outcome := _run(request, subject, Draft(kind, shown.chosen), name), _Refusal):
        refusal = outcome
    else:
        return outcome
    return _draw(request, subject, Draft(kind, shown.after(request.POST, request.FILES).chosen), name, refusal)


def _with_typed_outages(field: study_form.FormField, request: HttpRequest) -> study_form.FormField:
    """They stay as they were written, even while another choice hides them."""
    return field if field.names is None else replace(field, names=request.POST.get(f"{field.name}_names", field.names))


def _draw(
    request: HttpRequest, subject: Network | SampleSet, draft: Draft, name: str, refusal: _Refusal
) -> HttpResponse:
    kind = KINDS[draft.kind]
    drawn = study_form.fields(kind.parameters, draft.values(), refusal.errors)
    fields = [_with_typed_outages(field, request) for field in drawn]
    context = {
        "subject": subject,
        "network": subject if isinstance(subject, Network) else None,
        "kind": kind,
        "kinds": [other for other in KINDS.values() if other.takes == subject.family],
        "name": name,
        "basic": [field for field in fields if field.basic],
        "advanced": [field for field in fields if not field.basic],
        "wrong": [field for field in fields if field.errors],
        "unfold": bool(refusal.errors) or "like" in request.GET or _has_advanced_choice(draft, fields),
        "draws_states": issubclass(kind.parameters, StateParameters),
        "draft": draft.signed(),
        "problem": refusal.problem,
        "may_plan": may_plan(request, subject),
    }
    return render(request, "runs/study_form.html", context, status=refusal.status)
