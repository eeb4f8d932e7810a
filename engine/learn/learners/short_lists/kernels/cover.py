"""Which rule of a list decides each row, and what a change of the list would gain there.

A rule keeps its slot while others come and go. `order` lists the slots from the top, and the last rule fits all rows.
"""

from typing import NamedTuple

import numpy as np

from engine.arrays import Array, Floats, Ints
from engine.compiled import kernel
from engine.learn.learners.short_lists.kernels.bits import WORD, count_of, lowest_of

_ONE = np.uint64(1)


class Cover(NamedTuple):
    costs: Array
    """By row and class given."""
    cheapest: Array
    """By class, the set of rows that it suits best."""
    fits: Array
    """By slot, the set of rows that the rule fits."""
    labels: Ints
    useful: Floats
    """By slot, the cost that dropping the rule would add."""
    first: Array
    second: Array
    """By row, the slots of the first two rules that fit it."""
    paid: Array
    """By row, its present cost."""


class Aim(NamedTuple):
    """A rule at one place in the list."""

    label: int
    slot: int
    """Of the rule that it replaces, or -1."""
    rows: Array
    """The set of those that get so far, and that would otherwise be given another class."""


@kernel
def reassign(cover: Cover, order: Ints, changed: Array) -> None:
    """Brings a set of rows up to date."""
    costs, _, fits, labels, useful, first, second, paid = cover
    last = len(order) - 1
    fitting = np.empty(len(order), np.uint64)
    slots = np.empty(len(order), np.int64)
    for word in range(len(changed)):
        rows = changed[word]
        if not rows:
            continue
        # Only the rules that are first or second for one of these rows matter.
        count = 0
        once = twice = np.uint64(0)
        for place in range(last):
            fit = fits[order[place], word] & rows & ~twice
            twice |= once & fit
            once |= fit
            fitting[count] = fit
            slots[count] = order[place]
            count += fit != 0
        while rows:
            bit = lowest_of(rows)
            rows &= rows - _ONE
            row = word * WORD + bit
            useful[first[row]] -= costs[row, labels[second[row]]] - paid[row]
            top = following = order[last]
            for position in range(count - 1, -1, -1):
                fits_here = (fitting[position] >> np.uint64(bit)) & _ONE
                following = top if fits_here else following
                top = slots[position] if fits_here else top
            first[row] = top
            second[row] = following
            paid[row] = costs[row, labels[top]]
            useful[top] += costs[row, labels[following]] - paid[row]


@kernel
def at_stake(cover: Cover, order: Ints, place: int, replacing: bool, label: int) -> Array:
    """The rows of an `Aim`."""
    rows = np.zeros(cover.fits.shape[1], np.uint64)
    for position in range(len(order) - 1, -1, -1):
        fit = cover.fits[order[position]]
        if position < place or cover.labels[order[position]] == label:
            if position != place or not replacing:
                for word in range(len(rows)):
                    rows[word] &= ~fit[word]
        else:
            for word in range(len(rows)):
                rows[word] |= fit[word]
    return rows


@kernel
def gather(cover: Cover, aim: Aim, among: Array, most: int) -> tuple[Ints, Array]:
    """Lists a set of rows, with the cost that the rule would save on each.

    Where its class suits more than `most` of them, or does not suit so many, an even part of those stands for all.
    """
    costs, cheapest, _, labels, _, first, second, _ = cover
    suited = cheapest[aim.label]
    total = helped = 0
    for word in range(len(among)):
        total += count_of(among[word])
        helped += count_of(among[word] & suited[word])
    rows = np.empty(min(total, 2 * most), np.int64)
    gains = np.empty(len(rows), np.float32)
    size = 0
    for side in range(2):
        step = 1 + (helped if side else total - helped) // most
        start = size
        wait = step
        for word in range(len(among)):
            bits = among[word] & (suited[word] if side else ~suited[word])
            left = count_of(bits)
            while left >= wait:
                for _ in range(wait - 1):
                    bits &= bits - _ONE
                rows[size] = word * WORD + lowest_of(bits)
                size += 1
                bits &= bits - _ONE
                left -= wait
                wait = step
            wait -= left
        for position in range(np.uint64(start), np.uint64(size)):
            row = np.uint64(rows[position])
            otherwise = second[row] if first[row] == aim.slot else first[row]
            saved = costs[row, np.uint64(labels[np.uint64(otherwise)])] - costs[row, np.uint64(aim.label)]
            gains[position] = saved * np.float32(step)
    return rows[:size], gains[:size]
