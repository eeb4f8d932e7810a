"""The search for one term. Values are bin numbers, and a term is (attribute, cut, side).

Side 0 holds for bins up to the cut, and side 1 for those above it. The last bin means missing, and fails every term.
"""

import numpy as np

from engine.arrays import Array, Floats, Ints
from engine.compiled import kernel
from engine.learn.learners.short_lists.kernels.bits import WORD, between, prefetch

BINS = 256
MISSING = BINS - 1
# Attributes are searched so many at a time, side by side in vector lanes. Their histograms stay in the fastest cache.
LANES = 16
# Rows are fetched so far ahead of their use.
_AHEAD = 12
_CELLS = 4096
# A new rule is drafted on bins that are so many times as wide. The last of them holds only the missing values.
_COARSE = 4
_COARSE_BINS = BINS // _COARSE + 1


@kernel
def _cell(value: float, low: float, scale: float) -> int:
    place = (value - low) * scale
    return np.uint32(min(place, _CELLS) if place > 0 else 0.0)  # type: ignore[return-value]


@kernel
def put_in_bins(column: Floats, cuts: Floats, codes: Array) -> None:
    """Each value's first cut that it does not exceed. The last cut is infinite."""
    # Even cells give the cut to start from, which is at most a step or two short.
    low = cuts[0] if len(cuts) > 1 else 0.0
    scale = _CELLS / max(cuts[max(len(cuts) - 2, 0)] - low, 1e-300)
    starts = np.zeros(_CELLS + 2, np.uint8)
    for position in range(len(cuts) - 1):
        starts[_cell(cuts[position], low, scale) + 1] += 1
    for cell in range(1, len(starts)):
        starts[cell] += starts[cell - 1]
    for row in range(len(column)):
        value = column[row]
        code = np.uint64(starts[_cell(value, low, scale)])
        code += np.uint64(cuts[code] < value)
        while cuts[code] < value:
            code += np.uint64(1)
        codes[row] = MISSING if np.isnan(value) else code


@kernel
def passing(columns: Array, terms: Ints, ignored: int, among: Array) -> Array:
    """Those of a set of rows that pass all the terms, but for the one at the position `ignored`."""
    rows = among.copy()
    for position in range(len(terms)):
        if position != ignored:
            column = columns[terms[position, 0]]
            cut = terms[position, 1]
            low, high = (cut + 1, MISSING - 1) if terms[position, 2] else (0, cut)
            for word in range(len(rows)):
                rows[word] &= between(column, word * WORD, low, high)
    return rows


@kernel
def _cumulative(block: Array, rows: Ints, amounts: Array, coarse: bool, sums: Array) -> None:
    """By bin and lane, the sum of the amounts up to that bin."""
    for cell in range(len(sums)):
        sums[cell] = 0
    for position in range(len(rows)):
        prefetch(block, rows[min(position + _AHEAD, len(rows) - 1)] * LANES)
        row = np.uint64(rows[position])
        amount = amounts[position]
        for lane in range(LANES):
            code = np.uint64(block[row, lane])
            code = (code + np.uint64(1)) // np.uint64(_COARSE) if coarse else code
            sums[code * np.uint64(LANES) + np.uint64(lane)] += amount
    for cell in range(LANES, len(sums)):
        sums[cell] += sums[cell - LANES]


@kernel
def best_attribute(blocks: Array, chosen: Ints, rows: Ints, gains: Array) -> tuple[int, int]:
    """The attribute and the side of the term that gains most on these rows, among the chosen blocks."""
    cells = (MISSING - 1) * LANES
    sums = np.empty(BINS * LANES, np.float32)
    most = np.empty(cells, np.float32)
    least = np.empty(cells, np.float32)
    best = np.float32(-np.inf)
    attribute = side = 0
    for block in chosen:
        _cumulative(blocks[block], rows, gains, False, sums)
        for lane in range(LANES):
            most[lane] = least[lane] = sums[lane]
        for cell in range(LANES, cells):
            most[cell] = max(most[cell - LANES], sums[cell])
            least[cell] = min(least[cell - LANES], sums[cell])
        for lane in range(LANES):
            below = most[cells - LANES + lane]
            above = sums[cells + lane] - least[cells - LANES + lane]
            if max(below, above) > best:
                best = max(below, above)
                attribute = block * LANES + lane
                side = int(above > below)
    return attribute, side


@kernel
def _on_the_side_of(codes: Array, sums: Array) -> None:
    """Where a row with these bins lies above a coarse cut, the sum up to the cut gives way to the sum above it."""
    for lane in range(LANES):
        total = sums[(_COARSE_BINS - 2) * LANES + lane]
        for cut in range(min((codes[lane] + 1) // _COARSE, _COARSE_BINS - 2)):
            cell = np.uint64(cut * LANES + lane)
            sums[cell] = total - sums[cell]


@kernel
def promising_term(blocks: Array, chosen: Ints, rows: Ints, gains: Array, seed: int) -> tuple[int, int, int]:
    """The term that holds for the seed row and promises most on these rows, among the chosen blocks.

    The difference of roots (as in Cohen and Singer's SLIPPER) favours a term that more terms can make pure.
    """
    parted = np.empty((2, len(rows)), np.int64)
    amounts = np.empty((2, len(rows)), np.float32)
    sizes = np.zeros(2, np.int64)
    for position in range(len(rows)):
        helped = int(gains[position] > 0)
        parted[helped, sizes[helped]] = rows[position]
        amounts[helped, sizes[helped]] = abs(gains[position])
        sizes[helped] += 1
    sums = np.empty((2, _COARSE_BINS * LANES), np.float32)
    promise = np.empty((_COARSE_BINS - 2) * LANES, np.float32)
    best = np.float32(-np.inf)
    attribute = cut = 0
    for block in chosen:
        for part in range(2):
            _cumulative(blocks[block], parted[part, : sizes[part]], amounts[part, : sizes[part]], True, sums[part])
            _on_the_side_of(blocks[block, seed], sums[part])
        better = 0
        for cell in range(len(promise)):
            promise[cell] = np.sqrt(abs(sums[1, cell])) - np.sqrt(abs(sums[0, cell]))
            better += promise[cell] > best
        for cell in range(len(promise) if better else 0):
            if promise[cell] > best:
                best = promise[cell]
                attribute = block * LANES + cell % LANES
                cut = (cell // LANES + 1) * _COARSE - 2
    return attribute, cut, int(blocks[attribute // LANES, seed, attribute % LANES] > cut)


@kernel
def best_cut(column: Array, rows: Ints, gains: Array, side: int) -> tuple[int, float]:
    """The best cut for a term on these rows (of equals, the middle), and the gain."""
    sums = np.zeros(BINS)
    for position in range(len(rows)):
        sums[column[np.uint64(rows[position])]] += gains[position]
    total = 0.0
    best = -np.inf
    first = 0
    last = 0
    for step in range(MISSING - 1):
        total += sums[MISSING - 1 - step if side else step]
        if total > best + 1e-6:
            best = total
            first = step
            last = step
        elif total > best - 1e-6 and last == step - 1:
            last = step
    middle = (first + last) // 2
    return (MISSING - 2 - middle if side else middle), best


@kernel
def put_sum_in_bins(values: Floats, attributes: Ints, factors: Floats, start: float, codes: Array) -> None:
    """Bins of width 1, of which the first ends at `start`. `values` has a row for each attribute."""
    totals = np.empty(1024)
    for first in range(0, values.shape[1], len(totals)):
        size = min(len(totals), values.shape[1] - first)
        for row in range(size):
            totals[row] = -start
        for term in range(len(attributes)):
            column = values[attributes[term], first:]
            factor = factors[term]
            for row in range(size):
                totals[row] += factor * column[row]
        part = codes[first:]
        for row in range(size):
            part[row] = np.int32(min(max(np.ceil(totals[row]), 0.0), MISSING - 1.0))
