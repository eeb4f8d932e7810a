"""A parameter that holds any of a few choices."""

from collections.abc import Mapping
from typing import Any

from studies.kinds.base import BASIC
from studies.kinds.parameters.stress import NamesField


class TicksField(NamesField):
    """The form draws it as a box to tick for each choice."""

    def __init__(self, choices: Mapping[Any, str], **options: Any) -> None:
        super().__init__(style=BASIC | {"template": "parts/ticks_field.html"}, **options)
        self.choices = choices
