"""One step of Adam, a gradient descent that scales each parameter's step by the usual size of its gradient."""

import numpy as np

from engine.arrays import Array
from engine.compiled import kernel

_MEMORY = 0.9
_SQUARE_MEMORY = 0.999
_EPSILON = 1e-8
# Arithmetic on numbers too near zero for single precision is very slow, and those of an unused unit decay to that.
_NEGLIGIBLE = 1e-15


@kernel
def _flushed(value: float) -> float:
    return value if abs(value) > np.float32(_NEGLIGIBLE) else np.float32(0)  # type: ignore[return-value]


@kernel
def descend(
    parameters: Array, gradient: Array, decay: Array, means: Array, squares: Array, rate: float, step: int
) -> None:
    """`decay` times a parameter is added to its gradient. `means` and `squares` start at 0, and `step` at 1."""
    size = np.float32(rate * np.sqrt(1 - _SQUARE_MEMORY**step) / (1 - _MEMORY**step))
    for at in range(len(parameters)):
        slope = _flushed(gradient[at] + decay[at] * parameters[at])
        means[at] = _flushed(means[at] + np.float32(1 - _MEMORY) * (slope - means[at]))
        squares[at] += np.float32(1 - _SQUARE_MEMORY) * (slope * slope + np.float32(_NEGLIGIBLE**2) - squares[at])
        parameters[at] = _flushed(parameters[at] - size * means[at] / (np.sqrt(squares[at]) + np.float32(_EPSILON)))
