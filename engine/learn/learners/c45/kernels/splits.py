"""C4.5's search for the best test at one node.

A node keeps its cases sorted by every attribute, with missing values (NaN) last:
`order` holds the cases, and `column` their values in that order. A very large node keeps only `order`, and its
`sorted_columns` has no rows. Entropies are in bits, times the weight of cases.
"""

import math
from typing import NamedTuple

import numpy as np

from engine.arrays import Bools, Floats, Ints
from engine.compiled import kernel
from engine.learn.learners.c45.kernels.orders import in_order

# Differences below this do not count, as in Release 8.
SMALL = 1e-6
_BLOCK = 16
_BITS = 5


class Cases(NamedTuple):
    labels: Ints
    weights: Floats
    """Of the node being split; entries of other cases are stale."""
    packed: bool
    """Whether every case is whole and the classes are few. Each class then has some bits of one count."""
    shifts: Ints
    """By case, where its class's bits start."""
    xlogx: Floats
    """x log2 x of each whole number."""
    edges: Floats
    sides: Floats
    """Working space, a row for each block: class weights to its left, and the entropy on either side."""
    terms: Floats
    """Working space: by class, its part in the entropy of a cut."""


def new_cases(columns: Floats, labels: Ints, classes: int) -> Cases:
    n = len(labels)
    numbers = np.arange(len(labels) + 2.0)
    blocks = n // _BLOCK + 3
    xlogx = numbers * np.log2(numbers.clip(min=1))
    packed = bool(classes * _BITS < 64 and not np.isnan(columns.sum()))
    shifts = (_BITS * packed * labels).astype(np.uint8)
    space = np.empty((blocks, classes)), np.empty((blocks, 2)), np.empty(classes)
    return Cases(labels, np.ones(n), packed, shifts, xlogx, *space)


@kernel
def _xlogx(x: float, table: Floats) -> float:
    whole = np.uint32(x + 0.5)
    if whole == x:
        return float(table[whole])
    return x * math.log2(x) if x > SMALL else 0.0


@kernel
def _entropy(counts: Floats, table: Floats) -> float:
    total = 0.0
    terms = 0.0
    for count in counts:
        total += count
        terms += _xlogx(count, table)
    return _xlogx(total, table) - terms


@kernel
def _known(cases: Cases, column: Floats, order: Ints, counts: Floats) -> tuple[int, Floats]:
    """How many of the sorted cases have a value, and their weight by class."""
    known = len(order)
    known_counts = counts.copy()
    while known > 0 and math.isnan(column[known - 1]):
        known -= 1
        known_counts[cases.labels[order[known]]] -= cases.weights[order[known]]
    return known, known_counts


@kernel
def _tally(cases: Cases, column: Floats, order: Ints, first: int, last: int, resolution: float, edges: Floats) -> int:
    """Fill `edges` with the class weights to the left of each block of cuts. Returns how many cuts are possible."""
    labels = cases.labels
    weights = cases.weights
    classes = edges.shape[1]
    for c in range(classes):
        edges[0, c] = 0.0
    for i in range(first):
        edges[0, labels[order[i]]] += weights[order[i]]
    possible = 0
    value = column[first - 1]
    shifts = cases.shifts
    one = int(cases.packed)
    for block in range((last - first) // _BLOCK + 1):
        start = np.uint32(first + block * _BLOCK)
        packed = 0
        end = np.uint32(min(first + (block + 1) * _BLOCK, last + 1))
        for i in range(start, end):
            following = column[i]
            possible += value + resolution < following
            packed += one << shifts[order[i]]
            value = following
        for c in range(classes):
            edges[block + 1, c] = edges[block, c] + (packed & (2**_BITS - 1))
            packed >>= _BITS
        for i in range(start, start if cases.packed else end):
            edges[block + 1, labels[order[i]]] += weights[order[i]]
    return possible


@kernel
def _best_cut(
    cases: Cases, column: Floats, order: Ints, counts: Floats, least: float, resolution: float, margin: float
) -> tuple[int, float, float, int]:
    """The best cut of sorted cases: how many go left, the entropy after it, the weight left, and the cuts possible."""
    labels = cases.labels
    weights = cases.weights
    table = cases.xlogx
    edges = cases.edges
    sides = cases.sides
    terms = cases.terms
    first = 0
    last = len(order)
    head = 0.0
    tail = 0.0
    while first < last and head < least - SMALL:
        head = head + weights[order[first]]
        first = first + 1
    while last >= first and last > 0 and tail < least - SMALL:
        tail = tail + weights[order[last - 1]]
        last = last - 1
    best = -1
    lowest = _entropy(counts, table)
    best_weight = 0.0
    total = counts.sum()
    if first > last:
        return best, lowest, best_weight, 0
    possible = _tally(cases, column, order, first, last, resolution, edges)

    blocks = (last - first) // _BLOCK + 1
    reached = lowest
    for block in range(blocks + 1):
        weight = 0.0
        left = 0.0
        right = 0.0
        for c in range(len(counts)):
            weight += edges[block, c]
            left -= _xlogx(edges[block, c], table)
            right -= _xlogx(counts[c] - edges[block, c], table)
        sides[block, 0], sides[block, 1] = left + _xlogx(weight, table), right + _xlogx(total - weight, table)
        i = first + block * _BLOCK
        if sides[block, 0] + sides[block, 1] < reached and i <= last and column[i - 1] + resolution < column[i]:
            reached = sides[block, 0] + sides[block, 1]

    # A side's entropy never falls as it gains cases, which bounds every cut in a block. Most blocks cannot win,
    # either against a cut already seen or against the charge for choosing a threshold.
    reached = min(reached, lowest - math.log2(max(possible, 1))) + 10 * margin
    for block in range(blocks):
        if sides[block, 0] + sides[block + 1, 1] > min(reached, lowest):
            continue
        weight = 0.0
        by_classes = 0.0
        for c in range(len(counts)):
            weight += edges[block, c]
            terms[c] = _xlogx(edges[block, c], table) + _xlogx(counts[c] - edges[block, c], table)
            by_classes += terms[c]
        for i in range(first + block * _BLOCK, min(first + (block + 1) * _BLOCK, last + 1)):
            entropy = _xlogx(weight, table) + _xlogx(total - weight, table) - by_classes
            if entropy < lowest - margin and column[i - 1] + resolution < column[i]:
                best = i
                lowest = entropy
                best_weight = weight
            # A case that crosses the cut changes only its own class's term.
            label = labels[order[i]]
            moved = 1.0 if cases.packed else weights[order[i]]
            weight += moved
            edges[block, label] += moved
            term = _xlogx(edges[block, label], table) + _xlogx(counts[label] - edges[block, label], table)
            by_classes += term - terms[label]
            terms[label] = term
    return best, lowest, best_weight, possible


@kernel
def _numeric_test(
    cases: Cases, column: Floats, order: Ints, counts: Floats, min_cases: int, resolution: float
) -> tuple[float, float, float]:
    """The gain, split information and midpoint of an attribute's best cut. The gain is NaN if it has none."""
    known, known_counts = _known(cases, column, order, counts)
    total = counts.sum()
    known_total = known_counts.sum()
    table = cases.xlogx
    least = max(float(min_cases), min(0.1 * known_total / len(counts), 25.0))
    if known < 2 * least - SMALL:
        return np.nan, 0.0, 0.0
    cut, entropy, left, possible = _best_cut(
        cases, column, order[:known], known_counts, least, resolution, SMALL * total
    )
    # Release 8 charges for the choice of threshold (minimum description length).
    gain = (_entropy(known_counts, table) - entropy - math.log2(max(possible, 1))) / total
    if cut < 0 or gain < SMALL:
        return np.nan, 0.0, 0.0
    parts = _xlogx(left, table) + _xlogx(known_total - left, table) + _xlogx(total - known_total, table)
    low = column[cut - 1]
    high = column[cut]
    middle = low + (high - low) * (0.5 + 1e-9)  # Rounding must not put it below a value that lies just halfway.
    return gain, (_xlogx(total, table) - parts) / total, middle if middle < high else low


@kernel
def _nominal_test(
    cases: Cases, column: Floats, order: Ints, counts: Floats, values: int, min_cases: int
) -> tuple[float, float]:
    known, known_counts = _known(cases, column, order, counts)
    bags = np.zeros((values, len(counts)))
    table = cases.xlogx
    for i in range(known):
        bags[int(column[i]), cases.labels[order[i]]] += cases.weights[order[i]]
    total = counts.sum()
    large = 0
    gain = _entropy(known_counts, table)
    information = _xlogx(total, table) - _xlogx(total - known_counts.sum(), table)
    for value in range(values):
        gain -= _entropy(bags[value], table)
        information -= _xlogx(bags[value].sum(), table)
        large += bags[value].sum() > min_cases - SMALL
    return gain / total if large >= 2 else np.nan, information / total


@kernel
def best_test(
    cases: Cases,
    columns: Floats,
    order: Ints,
    sorted_columns: Floats,
    counts: Floats,
    values: Ints,
    averaged: Bools,
    min_cases: int,
    resolution: float,
) -> tuple[int, float]:
    """The attribute with the best gain ratio among those of at least average gain (-1 if none), and its midpoint."""
    tests = np.full((len(order), 3), np.nan)
    total_gain = 0.0
    valid = 0
    for a in range(len(order)):
        column = sorted_columns[a] if len(sorted_columns) else in_order(columns[a : a + 1], order[a : a + 1])[0]
        if values[a]:
            tests[a, 0], tests[a, 1] = _nominal_test(cases, column, order[a], counts, values[a], min_cases)
        else:
            test = _numeric_test(cases, column, order[a], counts, min_cases, resolution)
            tests[a, 0], tests[a, 1], tests[a, 2] = test
        if averaged[a] and not math.isnan(tests[a, 0]):
            total_gain += tests[a, 0]
            valid += 1
    best = -1
    best_ratio = 0.0
    for a in range(len(order) if valid else 0):
        gain = tests[a, 0]
        information = tests[a, 1]
        if gain >= total_gain / valid - 1e-3 and information > 0 and gain / information > best_ratio + SMALL:
            best = a
            best_ratio = gain / information
    return best, tests[best, 2]
