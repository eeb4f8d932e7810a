"""The inner loops of the search. Values are bin numbers, and a term is (attribute, cut, side).

Side 0 holds for bins up to the cut, and side 1 for those above it. The last bin means missing, and fails every term.
"""

import numpy as np

from engine.arrays import Array, Floats, Ints
from engine.compiled import kernel

BINS = 256
MISSING = BINS - 1


@kernel
def failures(columns: Array, terms: Ints, failed: Array) -> None:
    """For each row, a bit for each of the terms that it fails."""
    failed[:] = 0
    for position in range(len(terms)):
        column, cut, bit = columns[terms[position, 0]], np.uint8(terms[position, 1]), np.uint8(1 << position)
        if terms[position, 2]:
            for row in range(len(failed)):
                failed[row] |= bit * np.uint8((column[row] <= cut) | (column[row] == MISSING))
        else:
            for row in range(len(failed)):
                failed[row] |= bit * np.uint8(column[row] > cut)


@kernel
def gather(failed: Array, ignored: int, gain: Array, most: int, rows: Ints, gains: Array) -> int:
    """Lists the rows that pass all terms but the ignored ones, and that a rule would help or harm.

    Where more than `most` would be helped, or harmed, an even part of them stands for all. Returns how many.
    """
    count, helped, kept = 0, 0, np.uint8(~ignored & 255)
    for row in range(len(failed)):
        rows[count] = row
        count += ((failed[row] & kept) == 0) & (gain[row] != 0)
    for position in range(count):
        helped += gain[rows[position]] > 0
    steps, waits, size = (1 + (count - helped) // most, 1 + helped // most), np.zeros(2, np.int64), 0
    for position in range(count):
        row = rows[position]
        side = int(gain[row] > 0)
        waits[side] += 1
        if waits[side] == steps[side]:
            waits[side] = 0
            rows[size], gains[size] = row, gain[row] * steps[side]
            size += 1
    return size


@kernel
def _histograms(codes: Array, rows: Ints, gains: Array, first: int, sums: Array) -> None:
    """By attribute from `first` on and by bin: the harm, then the help."""
    sums[:] = 0
    width = min(sums.shape[1], codes.shape[1] - first)
    for position in range(len(rows)):
        row, size, side = codes[rows[position], first:], abs(gains[position]), sums[int(gains[position] > 0)]
        for attribute in range(width):
            side[attribute, row[attribute]] += size


@kernel
def _worth(helped: float, harmed: float, promising: bool) -> float:
    # The difference of roots (as in Cohen and Singer's SLIPPER) favours a term that more terms can make pure.
    return np.sqrt(max(helped, 0.0)) - np.sqrt(max(harmed, 0.0)) if promising else helped - harmed


@kernel
def best_term(codes: Array, rows: Ints, gains: Array, seed: int, term: Ints) -> float:
    """Writes the term that is worth most on these rows, and returns its worth.

    With a seed row (not -1), the term must hold for it, and is judged by its promise rather than by its gain.
    """
    sums, best, promising = np.empty((2, 16, BINS), np.float32), -np.inf, seed >= 0
    for first in range(0, codes.shape[1], 16):  # So few histograms stay in the fastest cache.
        _histograms(codes, rows, gains, first, sums)
        for attribute in range(first, min(first + 16, codes.shape[1])):
            harm, help_ = sums[0, attribute - first], sums[1, attribute - first]
            pivot = int(codes[seed, attribute]) if promising else -1
            for side in range(2 * (pivot != MISSING)):
                helped, harmed, rising = 0.0, 0.0, False
                for step in range(MISSING):
                    at = MISSING - 1 - step if side else step
                    # A best cut lies after a bin that helps, and before one that harms.
                    if rising and harm[at] > 0 and (not promising or (at < pivot if side else at > pivot)):
                        worth, rising = _worth(helped, harmed, promising), False
                        if worth > best:
                            best, term[0], term[1], term[2] = worth, attribute, at - 1 + side, side
                    helped, harmed, rising = helped + help_[at], harmed + harm[at], rising | (help_[at] > 0)
    return best


@kernel
def best_cut(column: Array, failed: Array, bit: int, gain: Array, side: int) -> tuple[int, float]:
    """The best cut for a term on all the rows that pass the others (of equals, the middle), and the gain."""
    sums, others = np.zeros(BINS), np.uint8(~bit & 255)
    for row in range(len(failed)):
        if (failed[row] & others) == 0:
            sums[column[row]] += gain[row]
    total, best, first, last = 0.0, -np.inf, 0, 0
    for step in range(MISSING - 1):
        total += sums[MISSING - 1 - step if side else step]
        if total > best + 1e-6:
            best, first, last = total, step, step
        elif total > best - 1e-6 and last == step - 1:
            last = step
    middle = (first + last) // 2
    return (MISSING - 2 - middle if side else middle), best


@kernel
def first_two(fits: Array, order: Ints, first: Array, second: Array) -> None:
    """For each row, the places in the list of the first and the second rule that fit it. The last rule fits all."""
    first[:] = len(order) - 1
    second[:] = len(order) - 1
    for place in range(len(order) - 2, -1, -1):
        fit, here = fits[order[place]], np.int16(place)
        for row in range(len(first)):
            was = first[row]
            second[row] = was if fit[row] else second[row]
            first[row] = here if fit[row] else was


@kernel
def gains_at(
    place: int, replacing: bool, label: int, labels: Ints, first: Array, second: Array, costs: Array, gain: Array
) -> None:
    """For each row, the cost saved if a rule with this label at this place fits it."""
    for row in range(len(gain)):
        otherwise = second[row] if replacing and first[row] == place else first[row]
        gain[row] = (costs[row, labels[otherwise]] - costs[row, label]) * (first[row] >= place)


@kernel
def usefulness(labels: Ints, first: Array, second: Array, costs: Array, paid: Array) -> Floats:
    """By rule, the cost that dropping it would add. Also writes each row's present cost."""
    added = np.zeros(len(labels))
    for row in range(len(first)):
        paid[row] = costs[row, labels[first[row]]]
        added[first[row]] += costs[row, labels[second[row]]] - paid[row]
    return added
