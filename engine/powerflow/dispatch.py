"""Shares a change in generation among units that have MW ratings."""

from typing import NamedTuple

import numpy as np

from engine.arrays import Floats, Ints
from engine.compiled import kernel, lean_kernel

# An idle unit has this little weight, so it starts only when the running ones are full.
_IDLE = 1e-9
_LARGEST_RESERVE = 1e7


class Fleet(NamedTuple):
    """The units that take part, in the order in which they reach their ratings."""

    unit: Ints
    reserve: Floats
    weight: Floats
    later_weight: Floats
    """The weight of this unit and of all after it."""
    falling: Floats
    beyond: Floats
    """Shares of a reduction, and of whatever exceeds the whole reserve."""


def fleet_of(units: Ints, output: Floats, rating: Floats, *, by_reserve: bool = False) -> Fleet:
    """`output` and `rating` are those of the given units."""
    reserve = np.minimum(np.maximum(rating - output, 0), _LARGEST_RESERVE)
    running = np.maximum(output, 0)
    weight = (reserve if by_reserve else running) + _IDLE * reserve + 1e-30
    order = (reserve / weight).argsort(kind="stable")
    reserve = reserve[order]
    weight = weight[order]
    falling = running[order] + 1e-30
    beyond = falling + reserve
    later_weight = weight[::-1].cumsum()[::-1].copy()
    return Fleet(units[order], reserve, weight, later_weight, falling / falling.sum(), beyond / beyond.sum())


@kernel
def share_out(fleet: Fleet, total: float) -> Floats:
    """For each unit, its part of the total and its part of the next MW."""
    parts = np.empty((len(fleet.unit), 2))
    fill_shares(fleet, total, parts)
    return parts


@lean_kernel
def fill_shares(fleet: Fleet, total: float, parts: Floats) -> None:
    """Units rise until their ratings, and those with reserve take the rest. Past that, all rise with their ratings."""
    parts.fill(0.0)
    left = total
    full = 0
    while (
        total > 0 and full < len(parts) and fleet.reserve[full] * fleet.later_weight[full] <= left * fleet.weight[full]
    ):
        parts[full, 0] = fleet.reserve[full]
        left -= fleet.reserve[full]
        full += 1
    for unit in range(0 if full == len(parts) else full, len(parts)):
        if total <= 0:
            parts[unit, 1] = fleet.falling[unit]
        else:
            parts[unit, 1] = fleet.beyond[unit] if full == len(parts) else fleet.weight[unit] / fleet.later_weight[full]
        parts[unit, 0] += left * parts[unit, 1]


@kernel
def bend(fleet: Fleet, start: float, end: float) -> float:
    """How far any unit's output strays from a straight line, halfway between two totals."""
    first = share_out(fleet, start)
    middle = share_out(fleet, (start + end) / 2)
    last = share_out(fleet, end)
    worst = 0.0
    for unit in range(len(middle)):
        worst = max(worst, abs(middle[unit, 0] - (first[unit, 0] + last[unit, 0]) / 2))
    return worst
