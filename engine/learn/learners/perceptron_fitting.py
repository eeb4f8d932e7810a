"""Fits a perceptron of rectified units by Adam, in single precision, which is far finer than any meter."""

from collections.abc import Sequence
from itertools import pairwise
from math import inf

import numpy as np

from engine.arrays import Array, Floats
from engine.learn.learners.kernels.adam import descend
from engine.learn.learners.kernels.linear import standardised
from engine.learn.learners.perceptron import Perceptron
from engine.stop import StopFlag

# Only directions with more than about this variance are shrunk, so that noise is not blown up.
_COMMON_VARIANCE = 3.0

Rates = Sequence[tuple[float, int]]
"""Successive learning rates, each with its number of passes over the samples."""


class Layers:
    """All the weights and biases are views of one array, and so are their gradients."""

    def __init__(self, sizes: Sequence[int], rng: np.random.Generator) -> None:
        self._shapes = [(inputs + 1, units) for inputs, units in pairwise(sizes)]
        drawn = [rng.uniform(-1, 1, rows * units) * np.sqrt(6 / (rows + units)) for rows, units in self._shapes]
        self.parameters = np.concatenate(drawn, dtype=np.float32)
        self.gradient = np.zeros_like(self.parameters)
        self.weights, self.biases = self.parts_of(self.parameters)
        self._by_weights, self._by_biases = self.parts_of(self.gradient)

    def parts_of(self, flat: Array) -> tuple[list[Array], list[Array]]:
        """By layer, the entries for the weights; and those for the biases."""
        ends = np.cumsum([rows * units for rows, units in self._shapes])
        layers = [part.reshape(shape) for part, shape in zip(np.split(flat, ends[:-1]), self._shapes, strict=True)]
        return [layer[:-1] for layer in layers], [layer[-1] for layer in layers]

    def find_gradient(self, inputs: Array, targets: Array, outlier: float = inf) -> None:
        """Of half the mean squared error. An error beyond `outlier` counts in proportion instead, as Huber's does."""
        outputs = [inputs]
        for weights, biases in zip(self.weights[:-1], self.biases[:-1], strict=True):
            sums = outputs[-1] @ weights
            sums += biases
            outputs.append(np.maximum(sums, 0, out=sums))
        errors = outputs[-1] @ self.weights[-1] + self.biases[-1] - targets[:, None]
        errors = errors.clip(-outlier, outlier) / len(targets)
        ones = np.ones(len(targets), np.float32)
        for layer in reversed(range(len(outputs))):
            np.dot(outputs[layer].T, errors, out=self._by_weights[layer])
            np.dot(ones, errors, out=self._by_biases[layer])
            if layer:
                errors = np.dot(errors, self.weights[layer].T)
                errors *= outputs[layer] > 0


def fit_perceptron(
    values: Floats,
    targets: Floats,
    *,
    hidden: tuple[int, ...],
    rates: Rates,
    batch_size: int,
    alpha: float,
    outlier: float = inf,
    decorrelate: bool = False,
    seed: int = 0,
    stop: StopFlag | None = None,
) -> Perceptron:
    """Values must be finite. `alpha` weighs the squared weights against a batch's squared errors.

    An error of more than `outlier` standard deviations of the targets pulls no harder than one of that size.
    It is slow to learn small differences between inputs that move together, unless it may `decorrelate` them.
    """
    centre = values.mean(axis=0, dtype=float)
    spread = np.array([column.std() for column in values.T], float)
    # A constant input gets no weight, rather than the one that it began with.
    spread[spread <= 1e-9] = np.inf
    middle = targets.mean()
    size = targets.std() or 1.0
    inputs = standardised(np.ascontiguousarray(values.T, float), centre, spread)
    mixing = _decorrelating(inputs) if decorrelate else np.eye(len(centre))
    if decorrelate:
        inputs = inputs @ mixing.astype(np.float32)
    wanted = ((targets - middle) / size).astype(np.float32)

    rng = np.random.default_rng(seed)
    layers = Layers([len(centre), *hidden, 1], rng)
    decay, means, squares = np.zeros((3, len(layers.parameters)), np.float32)
    batch_size = min(batch_size, len(inputs))
    for part in layers.parts_of(decay)[0]:
        part[:] = alpha / batch_size
    step = 0
    for rate in (rate for rate, passes in rates for _ in range(passes)):
        if stop:
            stop.check()
        for batch in np.array_split(rng.permutation(len(inputs)), round(len(inputs) / batch_size)):
            layers.find_gradient(inputs.take(batch, axis=0), wanted.take(batch), outlier)
            step += 1
            descend(layers.parameters, layers.gradient, decay, means, squares, rate, step)

    weights, biases = ([layer.astype(float) for layer in part] for part in (layers.weights, layers.biases))
    weights[-1], biases[-1] = weights[-1] * size, biases[-1] * size + middle
    return Perceptron(tuple(weights), tuple(biases), "relu").after(centre, mixing / spread[:, None])


def _decorrelating(standard: Floats) -> Floats:
    variances, axes = np.linalg.eigh((standard.T @ standard).astype(float) / len(standard))
    return (axes / np.sqrt(variances.clip(min=0) + _COMMON_VARIANCE)) @ axes.T
