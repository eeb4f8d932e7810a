"""The pages of trained models."""

from typing import Any

import pyarrow as pa
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_GET
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request

from engine.errors import InputError
from engine.learn.export.tables import RuleRow, rule_rows, rule_table
from frontend import study_form
from frontend.figures.learning import confusion_matrix
from frontend.figures.theme import figure_response
from frontend.models import page_of
from frontend.tables import table_page
from frontend.views.records import find, has_role, may_plan, render_list
from studies.assessment.services import open_rules
from studies.audits.models import latest_verdict
from studies.core.api import TeamViewSet
from studies.core.tables import read_table
from studies.kinds import KINDS
from studies.models import TrainedModel
from studies.registry.exports import EXPORTS, MODEL_FILE, exports_of
from studies.registry.followers import followers
from studies.registry.models import Promotion
from studies.registry.rule_tables import attribute_rows
from studies.runs.lineage import is_member, lineage
from studies.runs.parameter_text import as_typed, choices_of, readable_parameters
from studies.teams.models import Role


@require_GET
def model_list(request: HttpRequest) -> HttpResponse:
    models = TrainedModel.objects.listed_for(request.user).defer("definition", "limits", "origin")
    models = models.annotate(audit=latest_verdict("pk"))
    return render_list(request, "registry/models.html", models.prefetch_related("version__registered"))


def _stated_settings(source: dict[str, Any]) -> list[tuple[str, str]]:
    """Those in an imported file, in the form's words. A file may hold any name and any value."""
    fields = KINDS[source["kind"]].parameters().fields if source["kind"] in KINDS else {}
    settings = []
    for name, value in source["parameters"].items():
        field = fields.get(name)
        typed = as_typed(value)
        label = str(field.label) if field else name.replace("_", " ").capitalize()
        settings.append((label, choices_of(field).get(typed, typed or "Not set")))
    return settings


def _about(user: Any, model: TrainedModel) -> dict[str, Any]:
    """Another team sees the model, but not what it was made from."""
    member = is_member(user, model)
    study, source = (model.study, lineage(model)) if member else (None, None)
    if study:
        fields = study_form.settings(KINDS[study.kind].parameters, readable_parameters(study))
        settings = [(field.label, field.shown) for field in fields]
    else:
        settings = _stated_settings(source) if source else []
    version = getattr(model, "version", None)
    return {
        "model": model,
        "version": version,
        "member": member,
        "study": study,
        "source": source,
        "settings": settings,
    }


@require_GET
def model_page(request: HttpRequest, pk: int) -> HttpResponse:
    model = find(request, TrainedModel, pk)
    context = _about(request.user, model)
    version = context["version"]
    last_request = Promotion.objects.visible_to(request.user).filter(version__model=model).first()
    state = last_request and last_request.state
    is_candidate = version and context["member"] and not version.in_production
    context |= {
        "exports": [
            (EXPORTS[name].title, reverse(f"api:model-{name}", args=[pk]))
            for name in exports_of(model)
            if context["member"] or name != MODEL_FILE
        ],
        "pending": last_request if state == Promotion.Outcome.PENDING else None,
        "rejection": last_request if is_candidate and state == Promotion.Outcome.REJECTED else None,
        "followers": followers(version.registered, version) if is_candidate else [],
        "has_guide": model.type in ("rules", "transfer_limits") and model.rule_count,
        "may_plan": may_plan(request, model),
        "may_approve": has_role(request, model, Role.APPROVER),
    }
    return render(request, "registry/model.html", context)


def _require_rules(model: TrainedModel) -> None:
    if model.type != "rules" or not model.rule_count:
        raise Http404("This model has no list of rules.")


@require_GET
def guide(request: HttpRequest, pk: int) -> HttpResponse:
    """The operating guide: one page with no scripts or outside files, to print or to keep."""
    model = find(request, TrainedModel, pk)
    if model.type == "transfer_limits":
        return render(
            request, "registry/guide_limits.html", _about(request.user, model) | page_of(model).context(model)
        )
    _require_rules(model)
    rules = open_rules(model)
    rows = rule_rows(rules)
    classes = [
        {"label": label, "name": model.class_names[label], "rules": [row for row in rows if row["label"] == label]}
        for label in reversed(rules.classes)
    ]
    context = {"classes": classes, "rows": rows, "attributes": attribute_rows(rules), "rules": rules}
    return render(request, "registry/guide.html", _about(request.user, model) | context | _remedies(model, rows))


def _remedies(model: TrainedModel, rows: list[RuleRow]) -> dict[str, Any]:
    """The unsafe rules with their actions, and the numbers of those that have none."""
    if not (model.study and "rule_actions" in model.study.job.tables):
        return {}
    actions = read_table(model.study.job, "rule_actions").to_pylist()
    unsafe = [row for row in rows if row["label"] != open_rules(model).safe_class]
    found = [(row, [action for action in actions if action["rule"] == row["rule"]]) for row in unsafe]
    return {"remedies": found, "without_remedy": sorted(row["rule"] for row, own in found if not own)}


class GuideViewSet(TeamViewSet):
    @extend_schema(responses={(200, "text/html"): str})
    def guide(self, request: Request, pk: int) -> HttpResponse:
        """The operating guide, as one HTML page to print."""
        return guide(request._request, pk)


@require_GET
def rules(request: HttpRequest, pk: int) -> HttpResponse:
    model = find(request, TrainedModel, pk)
    _require_rules(model)
    table = rule_table(open_rules(model))
    table = table.drop_columns({"sums"} & {*table.column_names})  # The page lists each sum once.
    ends = ["confidence_low", "confidence_high"]
    intervals = [
        "" if low is None else f"{low:.1%}–{high:.1%}"
        for low, high in zip(*table.select(ends).to_pydict().values(), strict=True)
    ]
    context = table_page(table.drop_columns(ends).append_column("interval", pa.array(intervals)), request.GET)
    context |= {
        "name": "rules",
        "class_names": model.class_names,
        "download": reverse("api:model-rules.csv", args=[pk]),
    }
    return render(request, "parts/table.html", context)


@require_GET
def figure(request: HttpRequest, pk: int, name: str) -> HttpResponse:
    model = find(request, TrainedModel, pk)
    if name not in page_of(model).FIGURES:
        raise Http404
    try:
        return figure_response(page_of(model).FIGURES[name](model, request.GET))
    except InputError as error:
        return figure_response({"message": str(error)})


@require_GET
def confusion(request: HttpRequest, pk: int) -> HttpResponse:
    model = find(request, TrainedModel, pk)
    scheme = request.GET.get("scheme") or model.schemes[0]
    if scheme not in model.validation:
        raise Http404
    return figure_response(confusion_matrix(model, scheme))
