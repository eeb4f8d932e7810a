"""A study's parameters in words, for its page, its workbook and comparisons."""

from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256
from typing import Any

from rest_framework import serializers
from rest_framework.fields import empty

from engine.errors import InputError, name_some
from engine.grid.metered import metered_points
from engine.powerflow.settings import listed_outages
from engine.tables.tabular import split_notes
from studies.dynamics.sources import choose, simulates
from studies.kinds.parameters.file_field import TableField
from studies.kinds.parameters.outages import ContingenciesField
from studies.kinds.parameters.ticks import TicksField
from studies.models import Study
from studies.networks.services import open_network
from studies.series.fields import is_reference


def study_meters(study: Study) -> list[str]:
    """Empty where any point may be used. Raises InputError for a list that does not suit the study's network."""
    text = study.parameters.get("meters")
    return metered_points(open_network(study.required_network), text) if text else []


def readable_parameters(study: Study) -> dict[str, Any]:
    """With the title of its dynamic data in place of their key, and the points of its meter list in place of a table.

    A study that waits for its network, or has failed on these, keeps them as they were given.
    """
    parameters = dict(study.parameters)
    with suppress(InputError):
        if points := study_meters(study):
            parameters["meters"] = points
        if simulates(parameters):
            network = study.required_network
            parameters["dynamic_data"] = choose(network, parameters["dynamic_data"], study.created_at).title
    return parameters


def choices_of(field: Any) -> dict[str, str]:
    """By the value as typed. Empty for a number or text."""
    if isinstance(field, serializers.BooleanField):
        return {"true": "Yes", "false": "No"}
    return {as_typed(value): title for value, title in getattr(field, "choices", {}).items()}


def as_typed(value: Any) -> str:
    """As it would be typed into the form."""
    if isinstance(value, list | tuple):
        return ", ".join(map(as_typed, value))
    if isinstance(value, bool | float):
        return str(value).lower().removesuffix(".0")
    if is_reference(value):
        return str(value["id"])
    if isinstance(value, Mapping):
        return ", ".join(f"{name}={as_typed(item)}" for name, item in value.items())
    return "" if value is None or value is empty else str(value)


def applies(field: Any, parameters: Mapping[str, Any]) -> bool:
    """Some belong to a part of the method that a study may leave out."""
    return "used_if" not in field.style or bool(field.style["used_if"](parameters))


def as_used(field: Any, value: Any, parameters: Mapping[str, Any]) -> str:
    """In words, unless another of the study's parameters takes its place."""
    return "Not used" if parameters.get(field.style.get("replaced_by")) else in_words(field, value)


def in_words(field: Any, value: Any) -> str:
    if isinstance(field, ContingenciesField) and isinstance(value, Mapping) and "outages" in value:
        return f"The list “{value['name']}” ({len(value['outages']):,})"
    if isinstance(field, ContingenciesField) and isinstance(value, list):
        return name_some((outage.name for outage in listed_outages(value)), 10) or field.choices["none"]
    if hasattr(field, "in_words") and value is not None:
        return str(field.in_words(value))
    if isinstance(field, TicksField) and isinstance(value, list | tuple):
        return ", ".join(field.choices.get(each, each) for each in value) or "None"
    if is_reference(value):
        return f"The series “{value['name']}” ({value['sha256'][:6]})"
    if isinstance(field, TableField) and isinstance(value, list):
        return f"{len(value):,} listed: {name_some(value, 8)}"
    if isinstance(field, TableField) and value:
        # The digest tells two tables of one size apart, where studies are compared.
        notes, text = split_notes(value)
        lines = [line for line in text.splitlines() if line.strip(' ,"')]
        table = f"A table of {len(lines):,} lines ({sha256(''.join(lines).encode()).hexdigest()[:6]})"
        return f"{table}. {' '.join(notes)}" if notes else table
    text = as_typed(value)
    return choices_of(field).get(text, text or "Not set")
