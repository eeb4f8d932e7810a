"""The manual's page on the settings of a kind of study, from its serializer."""

import json
from collections.abc import Iterator
from typing import Any

from rest_framework.fields import empty

from frontend.manual.guides import OF_KIND
from frontend.manual.markup import GENERATED, document, table, value_range
from studies.kinds.base import Kind
from studies.kinds.parameters.outages import ContingenciesField
from studies.runs.parameter_text import in_words

_BASIC = "Main settings"
_ADVANCED = "Advanced options"


def study_page(kind: Kind) -> str:
    fields = dict(kind.parameters().fields.items())
    groups: dict[str, list[str]] = {_BASIC: []}
    for name, field in sorted(fields.items(), key=lambda item: not item[1].style.get("first")):
        groups.setdefault(_group_of(field), []).append(name)
    if not groups[_BASIC]:
        groups[_BASIC] = groups.pop(_ADVANCED)
    blocks = [
        f"# {kind.title}: settings",
        kind.description,
        f"[The guide](../../guides/{OF_KIND[kind.name]}.md) shows the steps. Each setting below has its label on the "
        f"form, and then its name for programs, which call this kind of study `{kind.name}`. Where the form "
        "leaves a setting empty, a program sends null, or an empty list.",
    ]
    for title in sorted(groups, key=lambda title: title == _ADVANCED):
        rows = [_row(name, fields[name]) for name in groups[title]]
        blocks += [f"## {title}", table(["Setting", "Default", "Meaning"], rows)]
    return document([*blocks, *_presets(kind, fields), GENERATED])


def _group_of(field: Any) -> str:
    return str(field.style.get("group") or (_BASIC if field.style.get("basic") else _ADVANCED))


def _row(name: str, field: Any) -> list[str]:
    default = "Required" if field.default is empty and field.required else in_words(field, field.default)
    limits = value_range(getattr(field, "min_value", None), getattr(field, "max_value", None))
    return [f"**{field.label}** `{name}`", default, f"{field.help_text or ''} {_choices(field)} {limits}"]


def _choices(field: Any) -> str:
    choices = [f"{title} (`{_as_sent(value)}`)" for value, title in getattr(field, "choices", {}).items()]
    if isinstance(field, ContingenciesField):
        choices.append("or [a list](../contingencies.md#naming-outages)")
    return f"The choices are: {'; '.join(choices)}." if choices else ""


def _as_sent(value: object) -> str:
    return value if isinstance(value, str) and value else json.dumps(value)


def _presets(kind: Kind, fields: dict[str, Any]) -> Iterator[str]:
    for preset in kind.parameters.settings_type.presets:
        values = kind.parameters.preset_values(preset)
        rows = [[f"**{fields[name].label}** `{name}`", in_words(fields[name], value)] for name, value in values.items()]
        yield f"## The preset “{in_words(fields['preset'], preset)}”"
        yield "It changes these defaults."
        yield table(["Setting", "Default"], rows)
