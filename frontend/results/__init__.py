"""A module for each study kind's result page, whose template is `results/<kind>.html`.

It holds `FIGURES`, and may hold `context(study)`, which gives further values for the template.
`LONG_FIGURES` names those that solve the network or draw all of it. For a large one, a worker makes them, once.
`FIRST_FIGURES` gives those of them that the page opens with, and the query that its controls then send.
"""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType

from django.http import QueryDict

from frontend.figures.theme import Figure
from studies.models import Study

Figures = dict[str, Callable[[Study, QueryDict], Figure]]


def results_of(study: Study) -> ModuleType:
    return import_module(f"{__name__}.{study.kind}")
