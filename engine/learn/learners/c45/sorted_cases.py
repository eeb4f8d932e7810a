"""A node's cases, sorted by every attribute. Its children inherit the order, so sorting happens once per tree."""

from typing import NamedTuple

import numpy as np

from engine.arrays import Floats, Ints
from engine.learn.learners.c45.kernels.orders import in_order, part_in_two
from engine.stop import StopFlag


class SortedCases(NamedTuple):
    order: Ints
    """By attribute, the cases from the least value to the greatest, and then those that lack it."""
    values: Floats
    """In that order. It has no rows in a very large node."""

    @classmethod
    def of(cls, columns: Floats, stop: StopFlag) -> "SortedCases":
        order = np.empty(columns.shape, np.uint32)
        for attribute, column in enumerate(columns):
            stop.check()
            order[attribute] = column.argsort()
        return cls(order, np.empty((0, len(columns.T))))

    def with_values(self, columns: Floats) -> "SortedCases":
        return SortedCases(self.order, in_order(columns, self.order))

    def shared_out(self, parts: list[Ints], marks: Ints) -> list["SortedCases"]:
        """For each of these sets of cases, of which the largest should be last. The node itself is used up.

        `marks` is working space, with a 0 for each case.
        """
        if len(parts) < 2:
            return [self._in_two(part[:0], part, marks, last=True)[1] for part in parts]
        early = [self._in_two(part, part[:0], marks, last=False)[0] for part in parts[:-2]]
        return [*early, *self._in_two(parts[-2], parts[-1], marks, last=True)]

    def _in_two(self, first: Ints, second: Ints, marks: Ints, *, last: bool) -> tuple["SortedCases", "SortedCases"]:
        """Fresh memory is slow to get, so the last part takes the node's. A very large node gives its memory back."""
        own = self.order.reshape(-1), self.values.reshape(-1)
        to_first = self._room_for(len(first))
        to_second = own if last and len(self.values) else self._room_for(len(second))
        marks[first] = 1
        marks[second] |= 2
        part_in_two(*own, marks, *to_first, *to_second)
        marks[first] = marks[second] = 0
        return self._held_in(*to_first, len(first)), self._held_in(*to_second, len(second))

    def _room_for(self, count: int) -> tuple[Ints, Floats]:
        return np.empty(len(self.order) * count + 1, np.uint32), np.empty(len(self.values) * count + 1)

    def _held_in(self, order: Ints, values: Floats, count: int) -> "SortedCases":
        attributes = len(self.order)
        held = len(self.values)
        return SortedCases(
            order[: attributes * count].reshape(attributes, count), values[: held * count].reshape(held, count)
        )
