"""C4.5's search for the best test at one node, and the division of the node's cases by that test.

`columns` has one row per attribute, with NaN for a missing value. A node keeps its cases sorted by every attribute
(missing last) in `order`, so sorting happens once per tree. Entropies are in bits, times the weight of cases.
"""

import math
from typing import NamedTuple

import numpy as np

from engine.arrays import Bools, Floats, Ints
from engine.compiled import kernel

# Differences below this do not count, as in Release 8.
SMALL = 1e-6


class Cases(NamedTuple):
    columns: Floats
    labels: Ints
    weights: Floats
    """Of the node being split; entries of other cases are stale."""
    xlogx: Floats
    """x log2 x of each whole number, used while no case has been divided."""


@kernel
def _xlogx(x: float) -> float:
    return x * math.log2(x) if x > SMALL else 0.0


@kernel
def _entropy(counts: Floats) -> float:
    total, terms = 0.0, 0.0
    for count in counts:
        total += count
        terms += _xlogx(count)
    return _xlogx(total) - terms


@kernel
def _known(cases: Cases, column: Floats, order: Ints, counts: Floats) -> tuple[int, Floats]:
    """How many of the sorted cases have a value, and their weight by class."""
    known, known_counts = len(order), counts.copy()
    while known > 0 and math.isnan(column[order[known - 1]]):
        known -= 1
        known_counts[cases.labels[order[known]]] -= cases.weights[order[known]]
    return known, known_counts


@kernel
def _scan_whole(
    cases: Cases, column: Floats, order: Ints, counts: Floats, least: float, resolution: float, margin: float
) -> tuple[int, float, float, int]:
    """`_scan` for cases that all weigh 1: counts are integers, and logarithms come from the table."""
    labels, table, n = cases.labels, cases.xlogx, len(order)
    left, total = np.zeros(len(counts), np.uint32), np.empty(len(counts), np.uint32)
    for label in range(len(counts)):
        total[label] = round(counts[label])
    first = math.ceil(least - SMALL)
    for i in range(first - 1):
        left[labels[order[i]]] += 1
    best, lowest, candidates = -1, _entropy(counts), 0
    value, label = column[order[first - 1]], labels[order[first - 1]]
    run, pure, last = label, False, n - first
    for i in range(first, last + 1):
        left[label] += 1
        row = order[np.uint32(i)]
        following, next_label = column[row], labels[row]
        pure &= label == run
        if value + resolution < following:
            candidates += 1
            # Entropy is concave along a run of one class, so a cut with that class alone on both sides cannot win.
            inside = pure and next_label == label and i < last
            if not (inside and following + resolution < column[order[np.uint32(i + 1)]]):
                entropy = table[np.uint32(i)] + table[np.uint32(n - i)]
                for c in range(len(left)):
                    entropy -= table[left[c]] + table[np.uint32(total[c] - left[c])]
                if entropy < lowest - margin:
                    best, lowest = i, entropy
            run, pure = next_label, True
        value, label = following, next_label
    return best, lowest, float(best), candidates


@kernel
def _scan(
    cases: Cases, column: Floats, order: Ints, counts: Floats, least: float, resolution: float, margin: float
) -> tuple[int, float, float, int]:
    """The best cut of sorted cases: how many go left, the entropy after it, the weight left, and the cuts tried."""
    left, total, weight = np.zeros(len(counts)), counts.sum(), 0.0
    best, lowest, best_weight, candidates = -1, _entropy(counts), 0.0, 0
    for i in range(1, len(order)):
        left[cases.labels[order[i - 1]]] += cases.weights[order[i - 1]]
        weight += cases.weights[order[i - 1]]
        if column[order[i - 1]] + resolution < column[order[i]] and min(weight, total - weight) > least - SMALL:
            candidates += 1
            entropy = _xlogx(weight) + _xlogx(total - weight)
            for c in range(len(left)):
                entropy -= _xlogx(left[c]) + _xlogx(counts[c] - left[c])
            if entropy < lowest - margin:
                best, lowest, best_weight = i, entropy, weight
    return best, lowest, best_weight, candidates


@kernel
def _numeric_test(
    cases: Cases, column: Floats, order: Ints, counts: Floats, whole: bool, min_cases: int, resolution: float
) -> tuple[float, float, float]:
    """The gain, split information and midpoint of an attribute's best cut. The gain is NaN if it has none."""
    known, known_counts = _known(cases, column, order, counts)
    total, known_total = counts.sum(), known_counts.sum()
    least = max(float(min_cases), min(0.1 * known_total / len(counts), 25.0))
    if known < 2 * least - SMALL or (whole and known < 2 * math.ceil(least - SMALL)):
        return np.nan, 0.0, 0.0
    if whole:
        cut, entropy, left, tried = _scan_whole(
            cases, column, order[:known], known_counts, least, resolution, SMALL * total
        )
    else:
        cut, entropy, left, tried = _scan(cases, column, order[:known], known_counts, least, resolution, SMALL * total)
    # Release 8 charges for the choice of threshold (minimum description length).
    gain = (_entropy(known_counts) - entropy - math.log2(max(tried, 1))) / total
    if cut < 0 or gain < SMALL:
        return np.nan, 0.0, 0.0
    information = _xlogx(total) - _xlogx(left) - _xlogx(known_total - left) - _xlogx(total - known_total)
    low, high = column[order[cut - 1]], column[order[cut]]
    middle = low / 2 + high / 2
    return gain, information / total, middle if middle < high else low


@kernel
def _nominal_test(
    cases: Cases, column: Floats, order: Ints, counts: Floats, values: int, min_cases: int
) -> tuple[float, float]:
    known, known_counts = _known(cases, column, order, counts)
    bags = np.zeros((values, len(counts)))
    for row in order[:known]:
        bags[int(column[row]), cases.labels[row]] += cases.weights[row]
    total, large = counts.sum(), 0
    gain, information = _entropy(known_counts), _xlogx(total) - _xlogx(total - known_counts.sum())
    for value in range(values):
        gain -= _entropy(bags[value])
        information -= _xlogx(bags[value].sum())
        large += bags[value].sum() > min_cases - SMALL
    return gain / total if large >= 2 else np.nan, information / total


@kernel
def best_test(
    cases: Cases,
    order: Ints,
    counts: Floats,
    whole: bool,
    values: Ints,
    averaged: Bools,
    min_cases: int,
    resolution: float,
) -> tuple[int, float]:
    """The attribute with the best gain ratio among those of at least average gain (-1 if none), and its midpoint."""
    tests = np.full((len(order), 3), np.nan)
    total_gain, valid = 0.0, 0
    for a in range(len(order)):
        if values[a]:
            tests[a, 0], tests[a, 1] = _nominal_test(cases, cases.columns[a], order[a], counts, values[a], min_cases)
        else:
            test = _numeric_test(cases, cases.columns[a], order[a], counts, whole, min_cases, resolution)
            tests[a, 0], tests[a, 1], tests[a, 2] = test
        if averaged[a] and not math.isnan(tests[a, 0]):
            total_gain += tests[a, 0]
            valid += 1
    best, best_ratio = -1, 0.0
    for a in range(len(order) if valid else 0):
        gain, information = tests[a, 0], tests[a, 1]
        if gain >= total_gain / valid - 1e-3 and information > 0 and gain / information > best_ratio + SMALL:
            best, best_ratio = a, gain / information
    return best, tests[best, 2]


@kernel
def select(order: Ints, chosen: Bools, count: int) -> Ints:
    """The chosen cases of a node, still sorted by every attribute."""
    flat = np.empty(len(order) * count + 1, order.dtype)
    end = np.uint64(0)
    for row in order.ravel():
        flat[end] = row
        end += np.uint64(chosen[row])
    return flat[:-1].reshape(len(order), count)
