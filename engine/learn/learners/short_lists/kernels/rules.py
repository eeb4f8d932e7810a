"""Drafts one rule, and improves one, for a given place in the list."""

from typing import NamedTuple

import numpy as np

from engine.arrays import Array, Ints
from engine.compiled import kernel
from engine.learn.learners.short_lists.kernels.cover import Aim, Cover, gather
from engine.learn.learners.short_lists.kernels.terms import best_attribute, best_cut, passing, promising_term


class Bins(NamedTuple):
    columns: Array
    """By attribute and row. The rows are filled up to whole words."""
    blocks: Array
    """The same by block, row and lane. The lanes are filled up with repeats."""


@kernel
def _total(gains: Array) -> float:
    total = 0.0
    for gain in gains:
        total += gain
    return total


@kernel
def grow(bins: Bins, cover: Cover, aim: Aim, seed: int, chosen: Ints, most: int) -> tuple[Ints, float]:
    """A rule that fits the seed row, with a term from each row of `chosen` blocks; and the cost that it saves."""
    terms = np.empty((len(chosen), 3), np.int64)
    among = aim.rows
    for position in range(len(terms)):
        rows, gains = gather(cover, aim, among, most)
        attribute, cut, side = promising_term(bins.blocks, chosen[position], rows, gains, seed)
        terms[position, 0], terms[position, 1], terms[position, 2] = attribute % len(bins.columns), cut, side
        among = passing(bins.columns, terms[position : position + 1], len(terms), among)
    return terms, _total(gather(cover, aim, among, len(cover.paid) + 1)[1])


@kernel
def polish(
    bins: Bins, cover: Cover, aim: Aim, given: Ints, chosen: Ints, most: int, price: float
) -> tuple[Ints, float]:
    """Each term in turn is replaced by the best given the others, or dropped. Gives the terms, and what they save
    beyond their price.

    There is a turn for each row of `chosen` blocks. With one more of them than terms, a term may be added.
    """
    terms = np.empty((len(chosen), 3), np.int64)
    count = len(given)
    for position in range(count):
        for part in range(3):
            terms[position, part] = given[position, part]
    worth = 0.0
    position = 0
    for turn in range(len(chosen)):
        among = passing(bins.columns, terms[:count], position, aim.rows)
        rows, gains = gather(cover, aim, among, most)
        attribute, side = best_attribute(bins.blocks, chosen[turn], rows, gains)
        attribute %= len(bins.columns)
        rows, gains = gather(cover, aim, among, len(cover.paid) + 1)
        cut, gain = best_cut(bins.columns[attribute], rows, gains, side)
        others = count - (position < count)
        if position < count:
            own_cut, own_gain = best_cut(bins.columns[terms[position, 0]], rows, gains, terms[position, 2])
            if own_gain > gain + 1e-3:
                attribute, cut, side, gain = terms[position, 0], own_cut, terms[position, 2], own_gain
        without = _total(gains)
        if others and without >= gain - price:
            count = others
            worth = without - price * count
            for later in range(position, count):
                for part in range(3):
                    terms[later, part] = terms[later + 1, part]
        else:
            count = others + 1
            worth = gain - price * count
            terms[position, 0], terms[position, 1], terms[position, 2] = attribute, cut, side
            position += 1
    return terms[:count], worth
