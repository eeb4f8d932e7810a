"""Moves cases and their values about, keeping them sorted by every attribute."""

import numpy as np

from engine.arrays import Floats, Ints
from engine.compiled import kernel


@kernel
def in_order(columns: Floats, order: Ints) -> Floats:
    values = np.empty(order.shape)
    for a in range(order.shape[0]):
        for i in range(order.shape[1]):
            values[a, i] = columns[a, order[a, i]]
    return values


@kernel
def part_in_two(
    order: Ints, values: Floats, marks: Ints, first: Ints, first_values: Floats, second: Ints, second_values: Floats
) -> None:
    """Cases with bit 0 in their mark go to the first part, and those with bit 1 to the second.

    All the arrays are flat, and there may be no values. The second part may overwrite the whole. Any other array
    needs room for one more entry than it gets.
    """
    first_end = second_end = np.uint64(0)
    has_values = len(values) > 0
    for i in range(len(order)):
        row = order[i]
        first[first_end] = second[second_end] = row
        if has_values:
            first_values[first_end] = second_values[second_end] = values[i]
        mark = np.uint64(marks[row])
        first_end += mark & np.uint64(1)
        second_end += mark >> np.uint64(1)
