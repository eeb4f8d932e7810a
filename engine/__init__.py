"""Gridlore's numerical library. It needs no server: see docs/guides/use-python.md.

Its names are imported when they are first used, so that a process loads only what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from engine.errors import InputError
    from engine.notebook.methods import (
        Result,
        actions,
        fault_locator,
        pv_margins,
        severity,
        simulation,
        train,
        transfer_limits,
        transient_rules,
        voltage_rules,
    )
    from engine.notebook.model import Model, load_model
    from engine.notebook.reading import read_case, read_contingencies, read_feeder, read_samples, read_series, variant

__all__ = [
    "InputError",
    "Model",
    "Result",
    "actions",
    "fault_locator",
    "load_model",
    "pv_margins",
    "read_case",
    "read_contingencies",
    "read_feeder",
    "read_samples",
    "read_series",
    "severity",
    "simulation",
    "train",
    "transfer_limits",
    "transient_rules",
    "variant",
    "voltage_rules",
]
_HOMES = ("errors", "notebook.model", "notebook.reading", "notebook.methods")


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'engine' has no attribute '{name}'")
    modules = (import_module(f"engine.{home}") for home in _HOMES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))


def __dir__() -> list[str]:
    return __all__
