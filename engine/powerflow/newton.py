"""Newton's method, with reactive limits and with the loading as one more unknown."""

from typing import NamedTuple

import numpy as np

from engine.arrays import Complexes, Floats, Ints
from engine.compiled import kernel, lean_kernel
from engine.powerflow.blocks import block_of, entries, load, product, store
from engine.powerflow.equations import (
    PICK_UP,
    Equations,
    K,
    Workspace,
    evaluate,
    fill_jacobian,
    fill_mismatch,
    larger,
    new_workspace,
    slack_response,
)
from engine.powerflow.lu import factor, solve
from engine.powerflow.plants import switch_limits

TOLERANCE = 1e-8
UNSOLVED = -1
# The last step must be short too. A low-voltage feeder's loads are hardly larger than the tolerance,
# and the tangent and the folds come from the Jacobian before that step.
_SETTLED = 3e-4
# Factors are used again once the mismatch is this small, if the last step cut it to this share.
_NEARLY = 1e-5
_FAST = 0.1
# A rough search uses them again after a step of this size. It ends after a step of the next size, which is 0.00025 pu,
# if that was also `_FAST` times the one before and leaves every plant within its limits.
_SHORT = 0.2
_CLOSE = 1e-3
# The largest change in one iteration; a longer Newton step is shortened to fit.
_MAX_RADIANS = 1.5
_MAX_VOLTS = 0.25
_LOWEST_VOLTAGE = 0.02


class Point(NamedTuple):
    """A solution, or the place where the search for one ended."""

    z: Floats
    limit: Ints
    output: Complexes
    """As a workspace has it."""
    tangent: Floats
    """dz/dk."""
    folds: int
    """The Jacobian's negative eigenvalues: one more after either kind of nose. UNSOLVED where there is no solution.

    The upper branch has none, unless the network has series capacitors.
    """


# The fields of several points, by rows. Python takes these from a kernel far sooner than it takes a list of points.
Stacked = tuple[Floats, Ints, Complexes, Floats, Ints]


@kernel
def stack(points: list[Point]) -> Stacked:
    z = np.empty((len(points), len(points[0].z)))
    limit = np.empty((len(points), len(points[0].limit)), np.int8)
    output = np.empty(limit.shape, np.complex128)
    tangent = np.empty_like(z)
    folds = np.empty(len(points), np.int64)
    for row, point in enumerate(points):
        for i in range(z.shape[1]):
            z[row, i], tangent[row, i] = point.z[i], point.tangent[i]
        for bus in range(limit.shape[1]):
            limit[row, bus], output[row, bus] = point.limit[bus], point.output[bus]
        folds[row] = point.folds
    return z, limit, output, tangent, folds


@kernel
def point_of(stacked: Stacked, row: int) -> Point:
    z, limit, output, tangent, folds = stacked
    return Point(z[row], limit[row], output[row], tangent[row], folds[row])


def unstack(stacked: Stacked) -> list[Point]:
    return list(map(Point, *stacked[:-1], stacked[-1].tolist()))


def restack(points: list[Point]) -> Stacked:
    z, limit, output, tangent, folds = map(np.array, zip(*points, strict=True))
    return z, limit, output, tangent, folds


class Effort(NamedTuple):
    iterations: int
    switch_below: float
    """Limits are applied once the mismatch is below this. 0 leaves them as they are."""
    setbacks: int
    """How often the mismatch may grow before the search is given up."""
    rough: bool = False
    """Whether to stop once a solution is plainly close by, to learn only that there is one."""


@lean_kernel
def dot(a: Floats, b: Floats) -> float:
    """Of two states' worth of numbers. Two sums run side by side, since each addition waits for the last."""
    angles = volts = 0.0
    for bus in range(len(a) // 2):
        angles += a[np.uint64(2 * bus)] * b[np.uint64(2 * bus)]
        volts += a[np.uint64(2 * bus + 1)] * b[np.uint64(2 * bus + 1)]
    return angles + volts


@kernel
def combine(a: Floats, weight: float, b: Floats) -> Floats:
    """a + weight * b."""
    result = np.empty_like(a)
    for i in range(len(a)):
        result[i] = a[i] + weight * b[i]
    return result


@kernel
def scaled(weight: float, a: Floats) -> Floats:
    result = np.empty_like(a)
    for i in range(len(a)):
        result[i] = weight * a[i]
    return result


@kernel
def axis(z: Floats, index: int) -> Floats:
    """The normal of the plane on which one entry of the state stays as it is."""
    normal = np.zeros(len(z))
    normal[index] = 1.0
    return normal


@lean_kernel
def _fingerprint(buses: Ints, limit: Ints) -> int:
    total = 0
    for bus in buses:
        total += int(limit[bus]) * (bus + 1000) ** 3
    return total


@lean_kernel
def _solve_for_pick_up(equations: Equations, work: Workspace) -> None:
    work.per_pick_up.fill(0.0)
    for bus in equations.fleet_bus:
        work.per_pick_up[bus, 0] = work.by_pick_up[bus, 0] * work.weights[bus, 0]
    solve(equations.pattern, work.blocks, work.per_pick_up)


@lean_kernel
def _balance(equations: Equations, work: Workspace, z: Floats) -> tuple[float, float, bool]:
    """Eliminate the pick-up by the slack's P equation, and add its effect to both solved columns.

    Returns the pick-up's own entries in those columns, and whether more of it would now serve less load.
    """
    slack = equations.balanced
    columns = work.columns
    extra = work.per_pick_up
    delivered = work.by_pick_up[slack, 0] - slack_response(equations, work, z, extra, 0)
    step = (work.output[slack].real + slack_response(equations, work, z, columns, 0)) / delivered
    slope = (slack_response(equations, work, z, columns, 2) - work.by_k[slack].real) / delivered
    for bus in range(len(extra)):
        store(columns, bus, load(columns, bus) + product(load(extra, bus), block_of(step, 0.0, slope, 0.0)))
    return step, slope, delivered < 0


@lean_kernel
def _advance(z: Floats, columns: Floats, pick_up: float, normal: Floats, tangent: Floats) -> float:
    """Take the Newton step that keeps normal . z constant. Returns its size, or infinity if a voltage collapses."""
    along = block_of(normal[PICK_UP] * pick_up, 0.0, normal[PICK_UP] * tangent[PICK_UP], normal[K])
    for bus in range(len(columns)):
        angle, volts = np.uint64(2 * bus), np.uint64(2 * bus + 1)
        solved = load(columns, bus) * block_of(1.0, z[volts], 1.0, z[volts])
        store(columns, bus, solved)
        along = along + solved * block_of(normal[angle], normal[volts], normal[angle], normal[volts])
    parts = entries(along)
    dk = -(parts[0] + parts[1]) / (parts[2] + parts[3])
    radians = sag = 0.0
    for bus in range(len(columns)):
        turn, rise, turn_by_k, rise_by_k = entries(load(columns, bus))
        tangent[np.uint64(2 * bus)], tangent[np.uint64(2 * bus + 1)] = turn_by_k, rise_by_k
        radians = larger(radians, abs(turn + dk * turn_by_k))
        sag = larger(sag, abs(rise + dk * rise_by_k))
    size = max(radians / _MAX_RADIANS, sag / _MAX_VOLTS)
    share = 1 / max(size, 1.0)
    alive = True
    z[K] += share * dk
    z[PICK_UP] += share * (pick_up + dk * tangent[PICK_UP])
    for bus in range(len(columns)):
        turn, rise, _, _ = entries(product(load(columns, bus), block_of(share, share * dk, 0.0, 0.0)))
        z[np.uint64(2 * bus)] += turn
        z[np.uint64(2 * bus + 1)] += rise
        alive &= z[np.uint64(2 * bus + 1)] > _LOWEST_VOLTAGE
    return size if alive else np.inf


@lean_kernel
def _iterate(
    equations: Equations, work: Workspace, z: Floats, limit: Ints, tangent: Floats, normal: Floats, effort: Effort
) -> int:
    """Change the state, its limits and its tangent in place. Returns the folds."""
    negative = folds = 0
    setbacks = 0
    previous = np.inf
    moved = np.inf
    closing_in = switched = False
    patterns = _fingerprint(equations.plants.bus, limit), 1, 1, 1
    for iteration in range(effort.iterations + 1):
        evaluate(equations, work, z)
        worst = fill_mismatch(equations, work, z, limit)
        setbacks += worst > max(previous, TOLERANCE) and not switched
        may_switch = iteration > 0 and worst < effort.switch_below
        switched = may_switch and switch_limits(equations.plants, z, work.output, limit) > 0
        if switched:
            worst = fill_mismatch(equations, work, z, limit)
            # Units that return to an earlier pattern of limits are going round in circles.
            pattern = _fingerprint(equations.plants.bus, limit)
            setbacks += pattern in patterns
            patterns = pattern, patterns[0], patterns[1], patterns[2]
        elif (worst < TOLERANCE and moved < _SETTLED) or (closing_in and worst < effort.switch_below):
            return folds
        if iteration == effort.iterations or setbacks > effort.setbacks:
            break
        nearby = moved < _SHORT if effort.rough else moved < _SETTLED and worst < _NEARLY
        if switched or not (nearby and worst < _FAST * previous < np.inf):
            fill_jacobian(equations, work, z, limit)
            negative = factor(equations.pattern, work.blocks)
            if equations.balanced >= 0:
                _solve_for_pick_up(equations, work)
        previous = worst
        solve(equations.pattern, work.blocks, work.columns)
        folds = negative
        pick_up = 0.0
        tangent[PICK_UP] = 0.0
        if equations.balanced >= 0:
            pick_up, tangent[PICK_UP], reversed_ = _balance(equations, work, z)
            folds ^= reversed_
        last = moved
        moved = _advance(z, work.columns, pick_up, normal, tangent)
        if moved == np.inf:
            break
        closing_in = effort.rough and moved < _CLOSE and moved < _FAST * last < np.inf
    return UNSOLVED


@kernel
def correct(equations: Equations, work: Workspace, guess: Floats, held: Ints, normal: Floats, effort: Effort) -> Point:
    """Solve from a guess, on the plane through it with the given normal."""
    z = guess.copy()
    limit = held.copy()
    tangent = np.ones(len(guess))
    folds = _iterate(equations, work, z, limit, tangent, normal, effort)
    return Point(z, limit, work.output.copy(), tangent, folds)


@kernel
def correct_at(equations: Equations, guess: Floats, held: Ints, fixed: int, effort: Effort) -> Point:
    """Solve from a guess, with one entry of the state staying as it is."""
    return correct(equations, new_workspace(equations), guess, held, axis(guess, fixed), effort)
