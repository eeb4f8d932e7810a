"""The study form, derived from a kind's declared parameters."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any

from django.http import QueryDict
from rest_framework.fields import empty

from engine.errors import InputError
from engine.powerflow.settings import listed_outages
from frontend.event_rows import from_rows, to_rows
from frontend.outage_text import from_text, to_text
from studies.kinds.base import Parameters
from studies.kinds.parameters.events import EventsField, SequencesField
from studies.kinds.parameters.file_field import TableField, upload_as_text
from studies.kinds.parameters.outages import ContingenciesField
from studies.kinds.parameters.stress import split_names
from studies.kinds.parameters.ticks import TicksField
from studies.runs.parameter_text import applies, as_typed, as_used, choices_of, in_words

# The values of the outage choices that the form adds. A saved list's id follows its prefix.
LISTED = "listed"
SAVED = "list-"
COPIED = "copied"
"""An earlier study's own copy of a saved list."""


@dataclass(frozen=True)
class FormField:
    name: str
    label: str
    help: str
    value: str
    shown: str
    """The value in words."""
    basic: bool
    group: str
    """The title of the folded section that it is in. Empty for the basic and the advanced options."""
    notable: bool
    """It has an error, or is not at its default."""
    choices: dict[str, str]
    """Empty for a number or text."""
    low: float | None
    high: float | None
    errors: list[str]
    names: str | None = None
    """For outages: those listed, one a line."""
    template: str = ""
    """One that draws the whole field, where its choices depend on the subject."""
    takes_file: bool = False
    """Its value is then the table that was given before, if any."""
    data: Any = None
    """The value itself, for a template of its own."""


def fields(declared: type[Parameters], values: Mapping[str, Any], errors: Mapping[str, list[str]]) -> list[FormField]:
    """The fields of a group follow one another, and those of no group come last."""
    ordered = sorted(declared().fields.items(), key=lambda item: not item[1].style.get("first"))
    made = [_field(name, field, values, errors.get(name, [])) for name, field in ordered]
    seldom = {name for name, field in ordered if field.style.get("only_if_changed")}
    made = [field for field in made if field.notable or field.name not in seldom]
    groups = [*(field.group for field in made if field.group), ""]
    return sorted(made, key=lambda field: -1 if field.basic else groups.index(field.group))


def settings(declared: type[Parameters], values: Mapping[str, Any]) -> list[FormField]:
    """Those that played a part in a study."""
    known = declared().fields
    return [field for field in fields(declared, values, {}) if applies(known[field.name], values)]


def _field(name: str, field: Any, values: Mapping[str, Any], errors: list[str]) -> FormField:
    value = values.get(name, field.default)
    group = field.style.get("group", "")
    is_outages = isinstance(field, ContingenciesField)
    made = FormField(
        name=name,
        label=field.label,
        help=field.help_text or "",
        value="" if is_outages else as_typed(value),
        shown=as_used(field, value, values),
        basic=bool(field.style.get("basic")) and not group,
        group=group,
        notable=bool(errors) or in_words(field, value) != in_words(field, field.default),
        choices=choices_of(field),
        low=getattr(field, "min_value", None),
        high=getattr(field, "max_value", None),
        errors=errors,
        template=field.style.get("template", ""),
        takes_file=isinstance(field, TableField),
        data=value,
    )
    return _with_outages(made, value) if is_outages else made


def _with_outages(field: FormField, value: Any) -> FormField:
    """A saved list's outages are also written out, for a planner who would rather edit them."""
    choices = field.choices | {LISTED: "Those that I list"}
    if isinstance(value, str):
        return replace(field, choices=choices, value=value, names="")
    if isinstance(value, Mapping) and "outages" not in value:
        return replace(field, choices=choices, value=f"{SAVED}{value['list']}", names="")
    chosen = COPIED if isinstance(value, Mapping) else LISTED
    return replace(field, choices=choices, value=chosen, names=to_text(listed_outages(value)))


def read(
    declared: type[Parameters], posted: QueryDict, uploads: Mapping[str, Any], shown: Mapping[str, Any]
) -> dict[str, Any]:
    """The parameters in a posted form. One left out, or left empty where it cannot be null, takes its default.

    `shown` has values that the form was drawn with. One that is left alone is kept whole, since a form cannot write
    all that a program or a file can.
    """
    values: dict[str, Any] = {}
    for name, field in declared().fields.items():
        if isinstance(field, TableField) and (upload := uploads.get(f"{name}_file")):
            values[name] = upload
            with suppress(InputError):  # The field reports it, beside its label.
                values[name] = upload_as_text(upload, field.fit)
        elif (typed := _typed(name, field, posted)) is not empty:
            is_untouched = name in shown and _is_untouched(name, field, posted, typed, shown[name])
            values[name] = shown[name] if is_untouched else typed
    return values


def _typed(name: str, field: Any, posted: QueryDict) -> Any:
    if isinstance(field, EventsField):
        is_sent = f"{name}_action" in posted
        return from_rows(posted, name, named=isinstance(field, SequencesField)) if is_sent else empty
    joined = ",".join(filter(None, posted.getlist(name)))
    if isinstance(field, TicksField):
        return split_names(joined) if name in posted else empty
    text = joined if field.style.get("several") else posted.get(name)
    if isinstance(field, ContingenciesField) and text == LISTED:
        return from_text(posted.get(f"{name}_names", ""))
    if isinstance(field, ContingenciesField) and text and text.startswith(SAVED):
        return {"list": text.removeprefix(SAVED)}
    if text and text.strip():
        return text
    return None if text is not None and field.allow_null else empty


def _is_untouched(name: str, field: Any, posted: QueryDict, typed: Any, shown: Any) -> bool:
    if isinstance(field, EventsField):
        named = isinstance(field, SequencesField)
        return to_rows(typed, named=named) == to_rows(shown, named=named)
    if isinstance(field, TableField):
        return fingerprint(typed) == posted.get(f"{name}_drawn", fingerprint(shown))
    if isinstance(field, ContingenciesField) and isinstance(shown, list):
        written = posted.get(f"{name}_names", "").splitlines()
        return isinstance(typed, list) and written == to_text(listed_outages(shown)).splitlines()
    if isinstance(field, ContingenciesField):
        return typed == COPIED and isinstance(shown, Mapping)
    return as_typed(typed) == as_typed(shown)


def fingerprint(text: str) -> str:
    """It outlasts a browser's changes to the ends of lines."""
    return sha256("\n".join(text.strip().splitlines()).encode()).hexdigest()


def unreadable(uploads: Mapping[str, Any]) -> dict[str, list[str]]:
    """By parameter, why its file cannot be read."""
    errors = {}
    for key, upload in uploads.items():
        try:
            upload_as_text(upload)
        except InputError as error:
            errors[key.removesuffix("_file")] = [str(error)]
    return errors
