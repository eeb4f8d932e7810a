"""Tags for the study form's dynamic data and events."""

from collections.abc import Iterable
from typing import Any

from django import template
from django.utils.html import format_html_join

from frontend.event_rows import ACTIONS, to_rows
from frontend.study_form import FormField
from studies.dynamics.sources import Source, report, sources_of
from studies.kinds.parameters.dynamic_data import substitutes_in_words
from studies.models import Network
from studies.networks.services import open_network

register = template.Library()
_MAX_OFFERED = 200
_MAX_SUGGESTED = 20_000


@register.simple_tag
def dynamic_sources(network: Network) -> dict[str, Source]:
    return {source.key: source for source in sources_of(network)} if network.file else {}


@register.simple_tag
def substitute_choices(network: Network, fields: Iterable[FormField], typed: str) -> dict[str, Any]:
    """The models of the chosen data that need a substitute, each with that chosen so far, and those that need none."""
    key = next(field.value for field in fields if field.name == "dynamic_data")
    if not (sources := dynamic_sources(network)):
        return {}
    found = report(sources.get(key) or next(iter(sources.values())))
    pairs = (text.upper().partition("=") for text in typed.split(","))
    chosen = {model.strip(): choice.strip() for model, _, choice in pairs}
    return {
        "unknown": [row | {"chosen": chosen.get(row["model"])} for row in found["unknown"][:_MAX_OFFERED]],
        "needless": [model for model in chosen if model in found["models"]],
    }


@register.simple_tag
def event_editor(field: FormField) -> dict[str, Any]:
    named = field.name == "sequences"
    return {"named": named, "rows": to_rows(field.data, named=named) or [{}], "actions": ACTIONS}


@register.simple_tag
def element_options(network: Network) -> str:
    """Names to choose from, with the buses' own names beside them."""
    if not network.file:
        return ""
    grid = open_network(network)
    options = [*zip(grid.bus_names, grid.buses.name.tolist(), strict=True)]
    options += [(name, "") for name in (*grid.branch_names, *grid.generator_names)]
    return format_html_join("", '<option value="{}">{}</option>', options if len(options) <= _MAX_SUGGESTED else [])


register.filter(substitutes_in_words)
