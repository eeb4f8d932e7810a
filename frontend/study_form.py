"""The study form, derived from a kind's declared parameters."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.http import QueryDict
from rest_framework import serializers

from frontend.views.records import error_lines
from studies.kinds.base import Parameters
from studies.kinds.outages import ContingenciesField

LISTED = "listed"
_YES_NO = {"true": "Yes", "false": "No"}


@dataclass(frozen=True)
class FormField:
    name: str
    label: str
    help: str
    value: str
    basic: bool
    choices: dict[str, str]
    """Empty for a number or text."""
    names: str | None
    """For outages: the list, one name a line."""
    low: float | None
    high: float | None
    errors: list[str]

    @property
    def shown(self) -> str:
        return (
            ", ".join(self.names.split("\n")) if self.names else self.choices.get(self.value, self.value or "Not set")
        )


def preset_values(declared: type[Parameters], preset: str) -> dict[str, Any]:
    return declared.presets[preset] | {"preset": preset} if preset in declared.presets else {}


def fields(declared: type[Parameters], values: Mapping[str, Any], errors: Mapping[str, Any]) -> list[FormField]:
    ordered = sorted(declared().fields.items(), key=lambda item: not item[1].style.get("first"))
    return [_field(name, field, values.get(name, field.default), errors.get(name, [])) for name, field in ordered]


def _field(name: str, field: Any, value: Any, errors: Any) -> FormField:
    choices, names = (
        _YES_NO if isinstance(field, serializers.BooleanField) else dict(getattr(field, "choices", {})),
        None,
    )
    if isinstance(field, ContingenciesField):
        choices[LISTED] = "Those that I list"
        value, names = (LISTED, "\n".join(value)) if isinstance(value, list) else (value, "")
    value = ", ".join(value) if isinstance(value, list) else value
    text = "" if value is None else str(value).lower() if isinstance(value, bool) else str(value).removesuffix(".0")
    bounds = getattr(field, "min_value", None), getattr(field, "max_value", None)
    basic = bool(field.style.get("basic"))
    return FormField(
        name, field.label, field.help_text, text, basic, choices, names, *bounds, list(error_lines(errors))
    )


def read(declared: type[Parameters], posted: QueryDict) -> dict[str, Any]:
    """The parameters in a posted form. One left out, or left empty where it cannot be null, takes its default."""
    values: dict[str, Any] = {}
    for name, field in declared().fields.items():
        value = posted.get(name)
        if value == LISTED and isinstance(field, ContingenciesField):
            values[name] = re.findall(r"[^\s,;]+", posted.get(f"{name}_names", ""))
        elif value or (value is not None and field.allow_null):
            values[name] = value or None
    return values
