"""Tags for the study form, and its words on other pages."""

import csv
import io
import re
from collections.abc import Iterable
from contextlib import suppress

from django import template

from engine.errors import InputError
from engine.grid.metered import metered_points
from frontend.form_words import in_form_words
from frontend.study_form import FormField, fingerprint
from studies.models import Network
from studies.networks.services import open_network

register = template.Library()
register.filter(in_form_words)
register.filter(fingerprint)
_ONE_NAME = re.compile(r"(bus|branch|gen)\.[^,;\t]*|", re.IGNORECASE)


@register.filter
def any_notable(fields: Iterable[FormField]) -> bool:
    return any(field.notable for field in fields)


@register.simple_tag
def meter_lines(network: Network, text: str) -> str:
    """One point a line. Under a table with ticks, a name that is added would count as not ticked."""
    if not all(map(_ONE_NAME.fullmatch, text.splitlines())):
        with suppress(InputError):  # It is shown as it is, to be mended.
            lines = io.StringIO()
            csv.writer(lines, lineterminator="\n").writerows(zip(metered_points(open_network(network), text)))
            return lines.getvalue()
    return text
