"""A module for each type of model, whose part of a page is `models/<type>.html`.

It holds `FIGURES`, and may hold `context(model)`, which gives further values for the template.
"""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType

from django.http import QueryDict

from frontend.figures.theme import Figure
from studies.models import TrainedModel

Figures = dict[str, Callable[[TrainedModel, QueryDict], Figure]]


def page_of(model: TrainedModel) -> ModuleType:
    return import_module(f"{__name__}.{model.type}")
