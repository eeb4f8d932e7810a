"""A step along a P-V curve: how long it is, how long it may be, and where it has landed."""

import numpy as np

from engine.arrays import Floats
from engine.compiled import kernel, lean_kernel
from engine.powerflow.dispatch import bend
from engine.powerflow.equations import PICK_UP, Equations, K, larger
from engine.powerflow.newton import UNSOLVED, Effort, Point, combine, dot

# How a curve ends.
SADDLE_NODE = 0
LIMIT_INDUCED = 1
STALLED = 2
UNBOUNDED = 3
# Where else a trial point may lie.
BEFORE = 4
BEYOND = 5
NOWHERE = 6

SWITCHING = Effort(9, 1e3, 0)
# A step of length 1 changes no voltage, angle or relative loading by more than this.
_VOLTS = 0.1
_RADIANS = 1.0
_LOADING = 1.0
FIRST_STEP = 0.5
SHORT_STEP = 1e-3
# How far a unit's output may stray from a straight line within a step: as a share of the load, and at most in per unit.
_BEND = 0.002
_MAX_BEND = 0.3


@lean_kernel
def length_of(z: Floats, change: Floats) -> float:
    radians = volts = 0.0
    for bus in range(len(z) // 2 - 1):
        radians = larger(radians, abs(change[np.uint64(2 * bus)]))
        volts = larger(volts, abs(change[np.uint64(2 * bus + 1)]))
    return float(max(abs(change[K]) / (_LOADING * z[K]), radians / _RADIANS, volts / _VOLTS))


@kernel
def progress_normal(heading: Floats) -> Floats:
    """Progress is measured in voltage, which keeps falling through a nose. Angles count where no voltage moves."""
    normal = heading.copy()
    for i in range(0, len(normal), 2):
        normal[i] *= 1e-5
    normal[PICK_UP], normal[K] = 0.0, 1e-5 * heading[K]
    return normal


@kernel
def same_side(here: Point, there: Point) -> bool:
    """Whether no nose lies between two solutions.

    The determinant's sign alone would miss a long step that lands two folds further on. Over a short step the sign
    decides, since the pivots' count can drift by two without any fold.
    """
    if there.folds == UNSOLVED or (there.folds - here.folds) % 2:
        return False
    return there.folds == here.folds or length_of(here.z, combine(there.z, -1.0, here.z)) < 10 * SHORT_STEP


@kernel
def place_of(here: Point, there: Point, reach: float) -> int:
    """Whether a trial point is further up the same branch of the curve, or round its nose."""
    chord = combine(there.z, -1.0, here.z)
    length = length_of(here.z, chord)
    if there.folds == UNSOLVED or length > reach:
        return NOWHERE
    falling = length > 1e-5 and dot(progress_normal(chord), there.tangent) < 0
    # Identical feeders fold together, so the count may rise by more than one.
    if falling and there.folds != here.folds:
        return BEYOND
    return BEFORE if same_side(here, there) and there.z[K] > here.z[K] - 1e-7 else NOWHERE


@lean_kernel
def allowed_bend(equations: Equations, k: float) -> float:
    load = 0.0
    for bus in range(len(equations.kind)):
        load += larger(0.0, -equations.s_fixed[bus].real - k * equations.s_scaled[bus].real)
    return min(_BEND * load + 1e-6, _MAX_BEND)


@kernel
def straight_step(equations: Equations, here: Point, step: float) -> float:
    """The step, shortened until the dispatch is nearly linear along it.

    As units reach their ratings the stress turns, and may leave the solvable region and enter it again. A long step
    would pass over that collapse.
    """
    if equations.balanced < 0:
        return step
    rate = here.tangent[PICK_UP] / length_of(here.z, here.tangent)
    start = here.z[PICK_UP]
    allowed = allowed_bend(equations, here.z[K])
    while step > SHORT_STEP and bend(equations.fleet, start, start + step * rate) > allowed:
        step *= 0.7
    return step
