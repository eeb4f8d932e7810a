"""Most outages change a curve little. With the intact grid's as a guide, each step first tries to repeat its step."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from engine.arrays import Floats, Ints
from engine.compiled import kernel
from engine.powerflow.dispatch import bend
from engine.powerflow.equations import PICK_UP, Equations, K, Workspace, new_workspace
from engine.powerflow.newton import Point, axis, combine, correct
from engine.powerflow.plants import take_up
from engine.powerflow.steps import (
    BEFORE,
    BEYOND,
    FIRST_STEP,
    SWITCHING,
    allowed_bend,
    length_of,
    place_of,
    progress_normal,
)

# A guide is followed while the curve is at most this much steeper, and its dispatch this much more bent.
_STEEPER = 2.5
_MORE_BENT = 1.25
# The many short steps above this share of the nose's loading are peculiar to one curve. One point stands for them,
# which is so long a step from the nose.
_GUIDED_UP_TO = 0.997
_LAST_STEP = 0.01


class Guide(NamedTuple):
    """The points of a similar curve, by rows. The last is its nose."""

    z: Floats
    limit: Ints
    steepness: Floats
    """The length of the tangent."""
    bend: Floats
    """How far the dispatch may stray from a straight line in the step from each point."""


NO_GUIDE = Guide(np.empty((0, 0)), np.empty((0, 0), np.int8), np.empty(0), np.empty(0))


def guide_of(equations: Equations, points: list[Point], stops: Sequence[Point] = ()) -> Guide:
    """From a whole curve. `stops` are more of its points, near which the other curves are to have one too."""
    nose = points[-1]
    last = _before_nose(equations, points)
    wanted = [*(stop for stop in stops if points[0].z[K] < stop.z[K] < last.z[K]), last]
    optional = [point for point in points[1:] if point.z[K] < min(_GUIDED_UP_TO * nose.z[K], last.z[K])]
    ahead = sorted([*wanted, *optional], key=lambda point: point.z[K])
    kept = points[:1]
    for point, following in zip(ahead, [*ahead[1:], nose], strict=True):
        needed = any(point is each for each in wanted) or not _is_one_step(equations, kept[-1], following)
        if needed and point.z[K] > kept[-1].z[K]:
            kept.append(point)
    kept.append(nose)
    steepness = [length_of(point.z, point.tangent) for point in kept]
    bends = [
        max(allowed_bend(equations, low.z[K]), _MORE_BENT * bend(equations.fleet, low.z[PICK_UP], high.z[PICK_UP]))
        for low, high in pairwise(kept)
    ]
    z, limit, *_ = zip(*kept, strict=True)
    return Guide(*map(np.array, (z, limit, steepness, bends)))


def _before_nose(equations: Equations, points: list[Point]) -> Point:
    nose = points[-1]
    for low, high in zip(points[-2::-1], points[::-1], strict=False):
        far, near = (length_of(nose.z, nose.z - point.z) for point in (low, high))
        if far > _LAST_STEP:
            chord = high.z - low.z
            guess = low.z + chord * (far - _LAST_STEP) / (far - near)
            found = correct(equations, new_workspace(equations), guess, low.limit, progress_normal(chord), SWITCHING)
            return found if place_of(low, found, 2 * far) == BEFORE else low
    return points[0]


def _is_one_step(equations: Equations, here: Point, there: Point) -> bool:
    """Whether an unguided curve might take a step that long."""
    straight = bend(equations.fleet, here.z[PICK_UP], there.z[PICK_UP]) <= allowed_bend(equations, here.z[K])
    return straight and length_of(here.z, there.z - here.z) <= 1


@kernel
def follow(equations: Equations, work: Workspace, points: list[Point], guide: Guide) -> tuple[Point, float, bool]:
    """Add the points found by the guide's steps, each checked like any other.

    Returns a point round the nose, or else the last point; the next step's length; and whether to take it with care.
    """
    step = FIRST_STEP
    for row in range(1, len(guide.z)):
        here = points[-1]
        chord = combine(guide.z[row], -1.0, guide.z[row - 1])
        length = length_of(here.z, chord)
        if row == len(guide.z) - 1:
            return here, min(max(2 * length, _LAST_STEP), 1.0), True
        guess = combine(here.z, 1.0, chord)
        normal = progress_normal(chord)
        if row < len(guide.z) - 2 and abs(guess[PICK_UP] - guide.z[row, PICK_UP]) < chord[PICK_UP]:
            # At the same pick-up the same units are at their ratings, so the curve turns its corners with the guide.
            guess[PICK_UP] = guide.z[row, PICK_UP]
            normal = axis(guess, len(guess) + PICK_UP)
        steeper = length_of(here.z, here.tangent) > _STEEPER * guide.steepness[row - 1]
        if steeper or bend(equations.fleet, here.z[PICK_UP], guess[PICK_UP]) > guide.bend[row - 1]:
            return here, min(step, max(length, FIRST_STEP / 2)), False
        limit = here.limit.copy()
        for bus in range(len(limit)):
            if guide.limit[row, bus] != guide.limit[row - 1, bus]:
                limit[bus] = guide.limit[row, bus]
        held = take_up(equations.plants, guess, limit)
        there = correct(equations, work, guess, held, normal, SWITCHING)
        place = place_of(here, there, 2 * length)
        if place == BEYOND:
            return there, length_of(here.z, combine(there.z, -1.0, here.z)), False
        if place != BEFORE:
            return here, length / 2, True
        points.append(there)
        step = min(max(2 * length, FIRST_STEP), 1.0)
    return points[-1], step, False
