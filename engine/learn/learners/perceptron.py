"""A multilayer perceptron for regression, kept as plain numbers and evaluated with numpy."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from engine.arrays import Floats
from engine.learn.model_file import Number, Stored, numbers, parse, require

MAX_LAYERS = 6
MAX_UNITS = 2000
_ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {"tanh": np.tanh, "relu": lambda values: np.maximum(values, 0)}
# Far above any fitted weight, and small enough that no sum of products overflows.
_MAX_WEIGHT = 1e30

_Biases = Annotated[list[Number], Meta(min_length=1, max_length=MAX_UNITS)]


class _StoredPerceptron(Stored):
    weights: list[list[list[Number]]]
    biases: Annotated[list[_Biases], Meta(min_length=1, max_length=MAX_LAYERS)]
    activation: Literal["tanh", "relu"]

    def __post_init__(self) -> None:
        require(len(self.weights) == len(self.biases), "each layer must have weights and biases")
        require(len(self.biases[-1]) == 1, "the last layer must have one unit")


@dataclass(frozen=True)
class Perceptron:
    """The scaling of inputs and output is folded into the first and last layers, so both are in physical units."""

    weights: tuple[Floats, ...]
    biases: tuple[Floats, ...]
    activation: str = "tanh"

    def predict(self, values: Floats) -> Floats:
        """One number for each row; NaN for a row that has one."""
        for weights, biases in zip(self.weights[:-1], self.biases[:-1], strict=True):
            values = _ACTIVATIONS[self.activation](values @ weights + biases)
        return (values @ self.weights[-1] + self.biases[-1])[:, 0]

    def after(self, centre: Floats, mixing: Floats) -> "Perceptron":
        """The same on values from which its present inputs are `(values - centre) @ mixing`."""
        first = mixing @ self.weights[0]
        biases = self.biases[0] - centre @ first
        return Perceptron((first, *self.weights[1:]), (biases, *self.biases[1:]), self.activation)

    def to_json(self) -> dict[str, Any]:
        return {
            "weights": [layer.tolist() for layer in self.weights],
            "biases": [layer.tolist() for layer in self.biases],
            "activation": self.activation,
        }

    @classmethod
    def from_json(cls, data: Any, inputs: int) -> "Perceptron":
        """Raises InputError unless this is a perceptron with so many inputs and one output."""
        stored = parse(data, _StoredPerceptron, "perceptron")
        layers = zip(stored.weights, pairwise([inputs, *map(len, stored.biases)]), strict=True)
        return cls(
            tuple(numbers(layer, shape, "perceptron.weights", _MAX_WEIGHT) for layer, shape in layers),
            tuple(numbers(layer, (len(layer),), "perceptron.biases", _MAX_WEIGHT) for layer in stored.biases),
            stored.activation,
        )
