"""Messages in the words of the study form. `InputError` says how a message names a setting."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, cast

from rest_framework.exceptions import ValidationError

from engine.errors import InputError
from frontend.views.posted import error_lines
from studies.kinds import KINDS
from studies.kinds.parameters.dynamic_data import substitute_title
from studies.runs.parameter_text import choices_of

# The first part passes over a user's own text, which messages quote.
_TERM = re.compile(r"“[^“”]*”|(?P<for_programs> \(`[^()]*\))|`(?P<name>\w+)(=(?P<choice>[\w-]+))?`")


@cache
def _fields(kind: str) -> dict[str, Any]:
    """Other kinds' stand behind its own, since an audit runs with the settings of the study that made its model."""
    kinds = sorted(KINDS.values(), key=lambda each: each.name == kind)
    return {name: field for each in kinds for name, field in each.parameters().fields.items()}


def in_form_words(message: object, kind: str = "") -> str:
    return _TERM.sub(lambda term: _reworded(term, _fields(kind)), str(message))


def _reworded(term: re.Match[str], fields: dict[str, Any]) -> str:
    name, choice = term["name"], term["choice"]
    if term["for_programs"]:
        return ""
    if name in fields and choice:
        return f"“{choices_of(fields[name]).get(choice, choice)}” under “{fields[name].label}”"
    if name in fields:
        return f"“{fields[name].label}”"
    if choice and name.isupper():
        return f"“{substitute_title(f'{name}={choice}')}”"
    return term[0]


def field_errors(error: ValidationError, kind: str) -> dict[str, list[str]]:
    """By parameter, why a study was refused."""
    errors = cast(Any, error.detail)["parameters"]
    return {name: [in_form_words(line, kind) for line in error_lines(lines)] for name, lines in errors.items()}


@contextmanager
def refused_in_form_words(kind: str) -> Iterator[None]:
    """For a study that is started with no form, whose fields could show the errors."""
    try:
        yield
    except ValidationError as error:
        lines = (f"`{name}`: {' '.join(lines)}" for name, lines in field_errors(error, kind).items())
        raise InputError(in_form_words(" ".join(lines), kind)) from None
    except InputError as error:
        raise InputError(in_form_words(error, kind)) from None
