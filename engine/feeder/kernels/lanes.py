"""Sparse algebra on many vectors at once. An array is [row, lane], with imaginary parts in a second set of lanes."""

from engine.arrays import Complexes, Floats, Ints
from engine.compiled import kernel

LANES = 16
Rows = tuple[Ints, Ints, Complexes]
"""A CSR matrix: where each row starts, the columns, and the values."""


@kernel
def clear(x: Floats) -> None:
    for row in range(len(x)):
        for lane in range(2 * LANES):
            x[row, lane] = 0.0


@kernel
def add_products(matrix: Rows, x: Floats, out: Floats, backwards: bool) -> None:
    """out += matrix @ x, row by row. With `out` as `x`, this is substitution in a unit triangular system."""
    starts, columns, values = matrix
    count = len(starts) - 1
    for step in range(count):
        row = count - 1 - step if backwards else step
        target = out[row]
        for entry in range(starts[row], starts[row + 1]):
            given, real, imag = x[columns[entry]], values[entry].real, values[entry].imag
            for lane in range(LANES):
                a, b = given[lane], given[LANES + lane]
                target[lane] += real * a - imag * b
                target[LANES + lane] += real * b + imag * a


@kernel
def solve(lower: Rows, pivots: Complexes, upper: Rows, x: Floats) -> None:
    """In place. The triangles are negated and lack their unit diagonals; `pivots` are inverted. Ground is last."""
    add_products(lower, x, x, False)
    for row in range(len(x)):
        target, real, imag = x[row], pivots[row].real, pivots[row].imag
        for lane in range(LANES):
            a, b = target[lane], target[LANES + lane]
            target[lane] = real * a - imag * b
            target[LANES + lane] = real * b + imag * a
    add_products(upper, x, x, True)


@kernel
def add_scaled(x: Floats, factor: Floats, out: Floats) -> None:
    """out += x * factor, where each lane has its own factor."""
    for row in range(len(x)):
        given, target = x[row], out[row]
        for lane in range(LANES):
            a, b, real, imag = given[lane], given[LANES + lane], factor[lane], factor[LANES + lane]
            target[lane] += real * a - imag * b
            target[LANES + lane] += real * b + imag * a
