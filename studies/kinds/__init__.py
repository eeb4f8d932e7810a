"""The study kinds. Each is a module here that defines `KIND`, with a result page in `frontend/results`."""

from importlib import import_module
from pkgutil import iter_modules

from studies.jobs.pipeline import PIPELINES
from studies.kinds.base import Kind

_MODULES = [import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)]
_FOUND = sorted((module.KIND for module in _MODULES if hasattr(module, "KIND")), key=lambda kind: kind.order)
KINDS: dict[str, Kind] = {kind.name: kind for kind in _FOUND}
PIPELINES.update({kind.name: kind.stages for kind in KINDS.values()})
