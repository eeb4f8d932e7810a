"""Filters for the pages."""

import re
from collections.abc import Mapping
from typing import Any

from django import template
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html

from engine.learn.models.rules import exact
from frontend.figures.theme import class_colours, text_colour
from frontend.models import page_of
from studies.assessment.services import validity_warning
from studies.core.durations import duration
from studies.kinds import KINDS
from studies.models import Network, SampleSet, TrainedModel

register = template.Library()
register.filter(duration)

_SCHEMES = {
    "unseen_states": "Unseen states",
    "unseen_contingencies": "Unseen contingencies",
    "random_folds": "Random folds",
}


@register.filter
def number(value: Any, pattern: str = ",.0f") -> str:
    return format(value, pattern) if isinstance(value, int | float) else "–"


@register.filter
def percent(share: Any) -> str:
    return number(share, ".1%")


@register.filter
def threshold(value: float) -> str:
    return exact(value)


@register.filter
def item(mapping: Mapping[str, Any], key: str) -> Any:
    return mapping.get(key, key)


@register.filter
def class_colour(class_names: Mapping[str, str], label: str) -> str:
    return class_colours(class_names).get(label, "")


@register.filter
def class_badge(class_names: Mapping[str, str], label: str) -> str:
    """A class's name on the colour that it has in the figures. A label that is no class has no colour."""
    if not class_names or label not in class_names:
        return format_html('<span class="badge">{}</span>', label)
    colour = class_colour(class_names, label)
    badge = '<span class="badge" style="background: {}; color: {}">{}</span>'
    return format_html(badge, colour, text_colour(colour), class_names[label])


@register.filter
def definitions(sums: str) -> list[str]:
    """Of each weighted sum in a rule's row."""
    return re.split(r"; (?=Sum \d+ = )", sums)


@register.filter
def conditions(rule: str) -> list[str]:
    return rule.split("; ")


@register.filter
def scheme_title(scheme: str) -> str:
    return _SCHEMES[scheme]


@register.filter
def kind_title(kind: str) -> str:
    return KINDS[kind].title


@register.filter
def study_form_url(subject: Network | SampleSet, kind: str) -> str:
    return reverse("study-new" if isinstance(subject, Network) else "samples-study-new", args=[subject.pk, kind])


def _model_part(context: template.Context, model: TrainedModel, name: str) -> str:
    page = page_of(model)
    with context.push(page.context(model) if hasattr(page, "context") else {}, model=model):
        return template.Engine.get_default().get_template(name).render(context)


@register.simple_tag(takes_context=True)
def model_answer(context: template.Context, model: TrainedModel) -> str:
    """What a model of any type tells a planner, how often it is right, and any warning. A page leads with it."""
    return _model_part(context, model, f"models/answers/{model.type}.html")


@register.simple_tag(takes_context=True)
def model_body(context: template.Context, model: TrainedModel) -> str:
    """The contents of a model of any type, and how it was tested."""
    return _model_part(context, model, f"models/{model.type}.html")


@register.filter
def validity(model: TrainedModel) -> str:
    ends = [f"{word} {day}" for word, day in (("from", model.valid_from), ("until", model.valid_until)) if day]
    return " ".join(ends).capitalize() or "No limit"


@register.filter
def out_of_date(model: TrainedModel) -> str | None:
    return validity_warning(model, timezone.localdate())
