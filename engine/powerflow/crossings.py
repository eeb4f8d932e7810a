"""Where a P-V curve first crosses an operating limit, and where its units run out of reserve."""

import math
from typing import NamedTuple

import numpy as np

from engine.arrays import Complexes, Floats, Ints
from engine.compiled import kernel, lean_kernel
from engine.powerflow.equations import PICK_UP, Equations, K, fill_voltages, larger, new_workspace
from engine.powerflow.newton import UNSOLVED, Point, Stacked, axis, combine, correct, dot, point_of, scaled
from engine.powerflow.noses import count_switches
from engine.powerflow.steps import SWITCHING, progress_normal

# A point this near the limit is close enough to interpolate from: in pu of voltage, or in tenths of a rating;
# and as a share of the loading. The second is for a stretch on which no plant switches.
_NEAR = 2e-4
_NEAR_IF_SMOOTH = 5e-4
_NUDGE = 1e-6
_TOLERANCE = 1e-7


class Limits(NamedTuple):
    """Lowest voltages, then branch ratings; either may be empty. Buses are in the equations' order."""

    bus: Ints
    vm_min: Floats
    ends: Ints
    admittances: Complexes
    rating: Floats
    """0 for a branch that is open or has none."""


@lean_kernel
def _fill_excess(limits: Limits, z: Floats, voltage: Complexes, past: Floats) -> None:
    ends = limits.ends
    y = limits.admittances
    for row in range(len(limits.bus)):
        past[row] = limits.vm_min[row] - z[np.uint64(2 * limits.bus[row] + 1)]
    fill_voltages(z, voltage)
    for row in range(len(limits.rating)):
        start = voltage[np.uint64(ends[row, 0])]
        end = voltage[np.uint64(ends[row, 1])]
        sent = start * (y[row, 0, 0] * start + y[row, 0, 1] * end).conjugate()
        received = end * (y[row, 1, 0] * start + y[row, 1, 1] * end).conjugate()
        flow = math.sqrt(larger(sent.real**2 + sent.imag**2, received.real**2 + received.imag**2))
        past[len(limits.bus) + row] = 0.1 * (flow / limits.rating[row] - 1) if limits.rating[row] > 0 else -1.0


@kernel
def _excess(limits: Limits, z: Floats) -> Floats:
    """How far each element is past its limit."""
    past = np.empty(len(limits.bus) + len(limits.rating))
    _fill_excess(limits, z, np.empty(len(z) // 2 - 1 if len(limits.rating) else 0, np.complex128), past)
    return past


@lean_kernel
def _worst(past: Floats) -> tuple[float, int]:
    """Of elements that tie, the first."""
    worst = -np.inf
    which = 0
    for element in range(len(past)):
        if past[element] > worst + 1e-12:
            worst, which = past[element], element
    return worst, which


@lean_kernel
def _cubic(share: float, start: float, rise: float, first_slope: float, last_slope: float) -> float:
    """Hermite's, from 0 to 1."""
    return start + share * (rise + (1 - share) * ((1 - share) * (first_slope - rise) + share * (rise - last_slope)))


@kernel
def _heading(point: Point, chord: Floats, normal: Floats) -> Floats:
    """The tangent that makes as much progress as the chord; or the chord, where the curve turns too sharply."""
    heading = scaled(dot(normal, chord) / dot(normal, point.tangent), point.tangent)
    return heading if dot(heading, heading) < 9 * dot(chord, chord) else chord


@lean_kernel
def _first_share(before: Floats, after: Floats, leaving: Floats, arriving: Floats) -> tuple[float, int]:
    """How far between two points a limit is first crossed, and whose. From the excess at each, and a nudge further."""
    least = 2.0
    first = 0
    for element in range(len(before)):
        if not after[element] > 0:
            continue
        start = before[element]
        shape = (
            start,
            after[element] - start,
            (leaving[element] - start) / _NUDGE,
            (arriving[element] - after[element]) / _NUDGE,
        )
        if least < 1 and _cubic(least, *shape) < 0:
            continue
        share = 0.0
        width = min(least, 1.0)
        for _ in range(26):
            width /= 2
            share += width * (_cubic(share + width, *shape) < 0)
        if share < least - 1e-7:
            least, first = share, element
    return least, first


@kernel
def first_crossing(equations: Equations, limits: Limits, points: Stacked) -> tuple[float, int]:
    """The loading at which, and the element whose, limit is first crossed along the points. NaN and -1 if none is.

    Where the first point is past a limit already, they are its loading and its worst element.
    """
    z = points[0]
    row = 0
    before = after = _excess(limits, z[0])
    while _worst(after)[0] <= _TOLERANCE:
        row += 1
        if row == len(z):
            return np.nan, -1
        before, after = after, _excess(limits, z[row])
    if row == 0:
        return z[0, K], _worst(after)[1]
    low, high = point_of(points, row - 1), point_of(points, row)
    work = new_workspace(equations)
    guess = np.empty_like(low.z)
    reach = 1.0
    for _ in range(40):
        chord = combine(high.z, -1.0, low.z)
        normal = progress_normal(chord)
        leaving = _heading(low, chord, normal)
        arriving = _heading(high, chord, normal)
        nudged = _excess(limits, combine(low.z, _NUDGE, leaving)), _excess(limits, combine(high.z, _NUDGE, arriving))
        share, first = _first_share(before, after, *nudged)
        k = min(max(_cubic(share, low.z[K], chord[K], leaving[K], arriving[K]), low.z[K]), high.z[K])
        nearer = low if share < 0.5 else high
        gap = max(-before[first] if share < 0.5 else after[first], abs(k / nearer.z[K] - 1))
        if gap < (_NEAR if count_switches(low, high) else _NEAR_IF_SMOOTH):
            break
        for i in range(len(guess)):
            guess[i] = _cubic(reach * share, low.z[i], chord[i], leaving[i], arriving[i])
        point = correct(equations, work, guess, nearer.limit if reach == 1 else low.limit, normal, SWITCHING)
        reach = reach / 2 if point.folds == UNSOLVED else 1.0
        if point.folds == UNSOLVED:  # Too many units switch on the way, so it is approached from nearer.
            continue
        now = _excess(limits, point.z)
        if _worst(now)[0] > 0:
            high, after = point, now
        else:
            low, before = point, now
    return k, first


@kernel
def loading_at_pick_up(equations: Equations, pick_up: float, points: Stacked) -> float:
    """Where the fleet has added so much. NaN if it has not by the last point."""
    z = points[0]
    if z[-1, PICK_UP] <= pick_up:
        return np.nan
    passed = 0
    while z[passed, PICK_UP] <= pick_up:
        passed += 1
    low = point_of(points, max(passed - 1, 0))
    heading = combine(z[passed], -1.0, low.z) if passed else low.tangent
    guess = combine(low.z, (pick_up - low.z[PICK_UP]) / heading[PICK_UP], heading)
    normal = axis(guess, len(guess) + PICK_UP)
    point = correct(equations, new_workspace(equations), guess, low.limit, normal, SWITCHING)
    return float(guess[K] if point.folds == UNSOLVED else point.z[K])
