"""The pages of sample sets, and of the samples behind a model's nodes and rules."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_GET

from engine.learn.models.rule_model import RuleModel
from engine.learn.samples import SampleFile
from frontend.figures.samples import Classes, histogram, scatter
from frontend.figures.theme import Figure, class_colours, figure_response
from frontend.tables import table_page
from frontend.views.records import find, may_plan, render_list
from studies.assessment.services import open_rules
from studies.core.tables import csv_response, is_long_table, read_table
from studies.jobs.answers import answer
from studies.jobs.errands import errand
from studies.models import SampleSet, Status, TrainedModel
from studies.samples.contents import Reached, attribute_summary, look_in, reaching
from studies.samples.services import import_facts

_MAX_SPLITS_SHOWN = 12


def _classes(sample_set: SampleSet, labels: Sequence[str]) -> Classes:
    names = sample_set.meaning["class_names"]
    safe = sample_set.meaning["safe_class"]
    colours = class_colours(names)
    return Classes(
        names=[names[label] for label in labels],
        colours=[colours[label] for label in labels],
        safe=labels.index(safe) if safe in labels else None,
    )


def _number(request: HttpRequest, key: str, allowed: range) -> int:
    text = request.GET.get(key, "0")[:12]
    if not text.isdecimal() or int(text) not in allowed:
        raise Http404
    return int(text)


def _readable(request: HttpRequest, pk: int) -> SampleSet:
    sample_set = find(request, SampleSet, pk)
    if not sample_set.file:
        raise Http404
    return sample_set


@require_GET
def sample_set_list(request: HttpRequest) -> HttpResponse:
    sets = SampleSet.objects.visible_to(request.user).select_related("study__job", "import_job").defer("meaning")
    return render_list(request, "samples/list.html", sets)


def _first_shown(sample_set: SampleSet) -> dict[str, int]:
    """The two best attributes, if a study has ranked them."""
    studies = [*sample_set.studies.filter(job__status=Status.SUCCEEDED)[:1], *filter(None, [sample_set.study])]
    tables = [read_table(study.job, "attributes") for study in studies if "attributes" in study.job.tables]
    ranked = [row.get("attribute") for table in tables for row in table[:2].to_pylist()]
    best = [sample_set.attributes.index(name) for name in ranked if name in sample_set.attributes]
    return dict(zip(("first", "second"), [*best, 0, min(1, len(sample_set.attributes) - 1)], strict=False))


@require_GET
def sample_set_page(request: HttpRequest, pk: int) -> HttpResponse:
    sample_set = find(request, SampleSet, pk)

    def contents(stored: SampleFile) -> dict[str, Any]:
        plain = stored.scored()
        note = stored.groups.get("unseen_states")
        counts = np.bincount(stored.labels()[plain], minlength=len(stored.classes))
        return {
            "attributes": stored.attributes,
            "steered": int((~plain).sum()),
            "balance": _classes(sample_set, stored.classes).balance(counts),
            "group": note and {"name": note, "count": len(set(stored.note(note).tolist()))},
        }

    context = {
        "set": sample_set,
        "facts": import_facts(sample_set),
        "studies": sample_set.studies.select_related("job", "team")[:10],
        "may_plan": may_plan(request, sample_set),
    }
    if sample_set.file:
        context |= look_in(sample_set, contents) | _first_shown(sample_set)
    return render(request, "samples/page.html", context)


@require_GET
def figure(request: HttpRequest, pk: int, name: str) -> HttpResponse:
    sample_set = _readable(request, pk)
    if name not in ("distribution", "scatter"):
        raise Http404
    keys = "xy" if name == "scatter" else "x"
    columns = [_number(request, key, range(len(sample_set.attributes))) for key in keys]

    def draw(stored: SampleFile) -> Figure:
        plain = stored.scored()
        attributes = [stored.attributes[column] for column in columns]
        values = stored.values(columns)[plain]
        labels = stored.labels()[plain]
        classes = _classes(sample_set, stored.classes)
        if name == "scatter":
            return scatter(attributes, values, labels, classes)
        return histogram(attributes[0], values[:, 0], labels, classes)

    return figure_response(look_in(sample_set, draw))


@require_GET
def attributes(request: HttpRequest, pk: int) -> HttpResponseBase:
    table = attribute_summary(_readable(request, pk).file)
    if "download" in request.GET:
        return csv_response(table, "attributes.csv")
    context = table_page(table, request.GET) | {"name": "summary", "download": f"{request.path}?download"}
    return render(request, "parts/table.html", context)


def _node(request: HttpRequest, model: TrainedModel, node: int | None) -> tuple[SampleSet, RuleModel, int]:
    """Another team may see a published model, but never its samples."""
    sample_set = _readable(request, model.sample_set_id or 0)
    if model.type != "rules" or not model.rule_count:
        raise Http404
    rules = open_rules(model)
    if node is None and "rule" in request.GET:
        node = list(rules.rules)[_number(request, "rule", range(1, rules.rule_count + 1)) - 1]
    outcome = _number(request, "node", range(len(rules.counts))) if node is None else node
    if outcome >= len(rules.counts):
        raise Http404
    return sample_set, rules, outcome


def _reached(request: HttpRequest, model: TrainedModel, node: int | None = None) -> tuple[RuleModel, int, Reached]:
    sample_set, rules, outcome = _node(request, model, node)
    return rules, outcome, look_in(sample_set, lambda stored: reaching(stored, rules, outcome))


@errand("Writing the table")
def reached_csv(sample_set: SampleSet, model: TrainedModel, node: int) -> HttpResponseBase:
    reached = look_in(sample_set, lambda stored: reaching(stored, open_rules(model), node))
    return csv_response(reached.table, "samples.csv")


@require_GET
def node_samples(request: HttpRequest, pk: int) -> HttpResponse:
    model = find(request, TrainedModel, pk)
    rules, outcome, reached = _reached(request, model)
    classes = _classes(find(request, SampleSet, model.sample_set_id or 0), rules.classes)
    rule = rules.rules.get(outcome)
    splits = [
        {
            "title": f"{step}. {split.condition.text(rules.testable)}" if split.taken else "Its own test",
            "count": len(split.labels),
            "figure": histogram(split.attribute, split.values, split.labels, classes, split.condition),
        }
        for step, split in list(enumerate(reached.splits, 1))[-_MAX_SPLITS_SHOWN:]
    ]
    tests = rule.conditions if rule else [split.condition for split in reached.splits if split.taken]
    context = {
        "model": model,
        "number": rule and list(rules.rules).index(outcome) + 1,
        "verdict": rule and classes.names[rule.label],
        "conditions": [test.text(rules.testable) for test in tests],
        "after_others": rules.is_ordered and outcome > 0,
        "total": reached.table.num_rows,
        "out_of": reached.out_of,
        "balance": classes.balance(reached.counts),
        "splits": splits,
        "rows": reverse("model-sample-rows", args=[pk, outcome]),
    }
    return render(request, "samples/node.html", context)


@require_GET
def node_rows(request: HttpRequest, pk: int, node: int) -> HttpResponseBase:
    model = find(request, TrainedModel, pk)
    if "download" in request.GET:
        sample_set, _, _ = _node(request, model, node)
        return answer(request, reached_csv, sample_set, model, node, is_long=is_long_table(sample_set.file))
    rules, _, reached = _reached(request, model, node)
    context = table_page(reached.table, request.GET)
    described = {attribute.name: attribute for attribute in rules.attributes}
    for column in context["columns"]:
        if attribute := described.get(column["name"]):
            column |= {"title": attribute.label, "unit": attribute.unit}
    context |= {"name": "samples", "class_names": model.class_names, "download": f"{request.path}?download"}
    return render(request, "parts/table.html", context)
