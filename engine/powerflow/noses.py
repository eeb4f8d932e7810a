"""Solves exactly for the two kinds of nose: a plant's switch at a reactive limit, and a fold between two switches."""

import numpy as np

from engine.arrays import Floats, Ints
from engine.compiled import kernel, lean_kernel
from engine.grid.network import DEAD
from engine.powerflow.equations import Equations, K, Workspace, larger, reactive_change
from engine.powerflow.newton import UNSOLVED, Effort, Point, axis, combine, correct, dot
from engine.powerflow.plants import bound, bound_slope, release_voltage, switch_limits
from engine.powerflow.steps import (
    BEFORE,
    LIMIT_INDUCED,
    NOWHERE,
    SADDLE_NODE,
    length_of,
    place_of,
    progress_normal,
    same_side,
)

_FROZEN = Effort(8, 0.0, 1)
# A bus takes part in a collapse if its voltage moves at this share of the fastest one's rate.
_IN_THE_SAG = 0.3
_SAME_POINT = 1e-4


@lean_kernel
def count_switches(here: Point, there: Point) -> int:
    count = 0
    for bus in range(len(here.limit)):
        count += here.limit[bus] != there.limit[bus]
    return count


@kernel
def switch_distances(equations: Equations, here: Point, heading: Floats) -> Floats:
    """For each plant, how many times the heading it takes to switch, and the state that it then switches to."""
    plants = equations.plants
    z = here.z
    switches = np.zeros((len(plants.bus), 2))
    for plant in range(len(plants.bus)):
        bus = plants.bus[plant]
        watched = 2 * plants.watched[plant] + 1
        side = int(here.limit[bus])
        if side != 0:
            rate = side * heading[watched]
            room = side * (release_voltage(plants, plant, side, z) - z[watched])
        else:
            change = reactive_change(equations, z, bus, heading)
            after = 1 if change > 0 else -1
            switches[plant, 1] = after
            rate = after * (change - bound_slope(plants.limits, plant, after, z[2 * bus + 1]) * heading[2 * bus + 1])
            room = after * (bound(plants.limits, plant, after, z[2 * bus + 1]) - here.output[bus].imag)
        switches[plant, 0] = max(room, 0.0) / rate if rate > 1e-14 else np.inf
    return switches


@kernel
def _within_limits(equations: Equations, point: Point) -> bool:
    return point.folds != UNSOLVED and switch_limits(equations.plants, point.z, point.output, point.limit.copy()) == 0


@kernel
def reach_switch(
    equations: Equations, work: Workspace, here: Point, guess: Floats, plant: int, state: int, reach: float
) -> tuple[Point, int]:
    """Solve for the point where one plant is both at its limit and at its setpoint, and look at both sides of it."""
    normal = progress_normal(here.tangent)
    held = here.limit.copy()
    free = here.limit.copy()
    bus = equations.plants.bus[plant]
    watched = 2 * equations.plants.watched[plant] + 1
    held[bus] = state + here.limit[bus]
    free[bus] = 0
    guess[watched] = release_voltage(equations.plants, plant, held[bus], guess)
    limited = correct(equations, work, guess, held, axis(guess, watched), _FROZEN)
    if not _within_limits(equations, limited) or dot(normal, combine(limited.z, -1.0, here.z)) < -1e-6:
        return here, NOWHERE
    regulating = correct(equations, work, limited.z, free, normal, _FROZEN)
    before, after = (regulating, limited) if state != 0 else (limited, regulating)
    place = place_of(here, before, reach)
    if place != BEFORE or after.folds == UNSOLVED:
        return before, place if after.folds != UNSOLVED else NOWHERE
    return (after, BEFORE) if same_side(before, after) else (after, LIMIT_INDUCED)


@kernel
def reach_fold(equations: Equations, work: Workspace, low: Point, high: Point) -> tuple[Point, int]:
    """Find where dk/ds vanishes between two points with the same limits, by false position (Illinois)."""
    normal = progress_normal(combine(high.z, -1.0, low.z))
    rise = 1 / dot(normal, low.tangent)
    fall = 1 / dot(normal, high.tangent)
    width = dot(normal, combine(high.z, -1.0, low.z))
    side = 0
    if not rise > 0 > fall:
        return low, NOWHERE
    for _ in range(30):
        guess = combine(low.z, rise / (rise - fall), combine(high.z, -1.0, low.z))
        point = correct(equations, work, guess, low.limit, normal, _FROZEN)
        if point.folds == UNSOLVED:
            break
        slope = 1 / dot(normal, point.tangent)
        # The load can rise by no more than the slope times the bracket, and the tangent stands almost upright.
        if abs(slope) * width < 1e-6 * point.z[K] and length_of(point.z, point.tangent) * point.z[K] > 1e4:
            return point, SADDLE_NODE if _within_limits(equations, point) else NOWHERE
        # Otherwise the curve turns at a corner, where a unit reaches its MW rating.
        if length_of(low.z, combine(high.z, -1.0, low.z)) < 1e-5:
            return point, LIMIT_INDUCED if _within_limits(equations, point) else NOWHERE
        if slope > 0:
            low = point
            rise = slope
            fall = fall / 2 if side > 0 else fall
            side = 1
        else:
            high = point
            fall = slope
            rise = rise / 2 if side < 0 else rise
            side = -1
        width = dot(normal, combine(high.z, -1.0, low.z))
    return low, NOWHERE


@kernel
def turns_at_switch(here: Point, there: Point) -> bool:
    """Whether two solutions that all but coincide lie on either side of a switch and of a nose.

    That finds a limit-induced nose which `reach_switch` cannot solve for.
    """
    if there.folds == UNSOLVED or length_of(here.z, combine(there.z, -1.0, here.z)) > _SAME_POINT:
        return False
    return count_switches(here, there) > 0 and (there.folds - here.folds) % 2 == 1


@kernel
def released_by_sag(equations: Equations, nose: Point) -> tuple[Ints, int]:
    """The limits without those of plants that absorb all they can where the voltage gives way; and how many those are.

    The sag brings such a plant back to its setpoint, and it may then hold the voltage for more load.
    """
    plants = equations.plants
    fastest = 0.0
    for bus in range(len(nose.limit)):
        fastest = larger(fastest, abs(nose.tangent[2 * bus + 1]))
    limit = nose.limit.copy()
    count = 0
    for plant, bus in enumerate(plants.bus):
        if limit[bus] < 0 and abs(nose.tangent[2 * plants.watched[plant] + 1]) > _IN_THE_SAG * fastest:
            limit[bus] = 0
            count += 1
    return limit, count


@lean_kernel
def weakest(place: Ints, tangent: Floats) -> int:
    """The bus whose voltage moves fastest, in the network's order. Of twins, the first, whatever the rounding."""
    fastest = -1.0
    found = 0
    for bus in range(len(place)):
        rate = abs(tangent[2 * place[bus] + 1]) + 1e-9 * abs(tangent[2 * place[bus]])
        if rate > (1 + 1e-9) * fastest:
            fastest, found = rate, bus
    return found


@lean_kernel
def lowest_voltage(kind: Ints, z: Floats) -> float:
    lowest = np.inf
    for bus in range(len(kind)):
        if kind[bus] != DEAD and z[2 * bus + 1] < lowest:
            lowest = z[2 * bus + 1]
    return lowest
