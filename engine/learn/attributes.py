"""Attributes: the quantities that rules test, each computed from named measurements."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from engine.arrays import Floats

DEAD_PU = 0.05
# Sums and differences are rounded to this many steps a unit, so that 1.1 + 2.2 passes the test "≤ 3.3".
STEPS = 1e9


def _rounded(values: Floats) -> Floats:
    return np.floor(values.clip(-1e290, 1e290) * STEPS + 0.5) / STEPS


def _wrapped(degrees: Floats) -> Floats:
    return (degrees + 180) % 360 - 180


def _lowest_live(inputs: Floats) -> Floats:
    live = np.where(abs(inputs) < DEAD_PU, np.inf, inputs).min(axis=0)
    return np.where(np.isinf(live), 0, live)


# Each takes one row per input. A missing input (NaN) makes the result missing.
_OPERATIONS: dict[str, Callable[[Floats], Floats]] = {
    "value": lambda inputs: inputs[0],
    "sum": lambda inputs: _rounded(inputs.sum(axis=0)),
    "angle_difference": lambda inputs: _rounded(_wrapped(inputs[0] - inputs[1])),
    "angle_spread": lambda inputs: _rounded(np.ptp(_wrapped(inputs - inputs[0]), axis=0)),
    "lowest_live": _lowest_live,
}
_INPUT_COUNTS = {"value": 1, "angle_difference": 2}


def takes(operation: str, inputs: int) -> bool:
    """Whether there is such an operation on so many inputs."""
    return operation in _OPERATIONS and _INPUT_COUNTS.get(operation, inputs) == inputs


@dataclass(frozen=True)
class Attribute:
    name: str
    label: str
    """The name in plain words, such as "Bus 613 voltage"."""
    unit: str
    inputs: tuple[str, ...]
    operation: str = "value"

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Attribute":
        return cls(data["name"], data["label"], data["unit"], tuple(data["inputs"]), data["operation"])


def measurements_of(attributes: Iterable[Attribute]) -> list[str]:
    return list(dict.fromkeys(name for attribute in attributes for name in attribute.inputs))


def compute(attributes: Sequence[Attribute], readings: Floats) -> Floats:
    """The attributes' values, from one row per state with the columns of `measurements_of(attributes)`."""
    column = {name: position for position, name in enumerate(measurements_of(attributes))}
    values = np.empty((len(attributes), len(readings)))
    for position, attribute in enumerate(attributes):
        values[position] = _OPERATIONS[attribute.operation](readings.T[[column[name] for name in attribute.inputs]])
    return values.T


def bounds(attributes: Sequence[Attribute], readings: Floats) -> tuple[Floats, Floats]:
    """The least and the most that each attribute can be, whatever the missing readings are."""
    values = compute(attributes, readings)
    low, high = np.where(np.isnan(values), -np.inf, values), np.where(np.isnan(values), np.inf, values)
    column = {name: position for position, name in enumerate(measurements_of(attributes))}
    for position, attribute in enumerate(attributes):
        if attribute.operation == "lowest_live":
            inputs = readings[:, [column[name] for name in attribute.inputs]]
            lowest_known = inputs.min(axis=1, where=abs(inputs) >= DEAD_PU, initial=np.inf)
            high[:, position] = np.minimum(high[:, position], lowest_known)
    return low, high
