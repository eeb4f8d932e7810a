"""The power-flow equations of one topology and load pattern, and their Jacobian.

A state is z = [angle 0, voltage 0, angle 1, voltage 1, ..., pick-up, k], in radians and per unit. k is the load as a
multiple of today's, and the pick-up is the generation that the fleet has added, where the slack does not balance alone.
Beside it, `limit` is +1 or -1 for a bus whose units are held at their upper or lower reactive limit, else 0.
The pattern never changes: a regulating bus swaps its Q row for V = setpoint, and an outage zeroes values.
"""

import math
from typing import NamedTuple

import numpy as np

from engine.arrays import Complexes, Floats, Ints
from engine.compiled import kernel, lean_kernel
from engine.grid.network import DEAD, SLACK
from engine.powerflow.blocks import block_of, load, store
from engine.powerflow.dispatch import Fleet, fill_shares
from engine.powerflow.ordering import Pattern
from engine.powerflow.plants import Plants, bound, bound_slope

ANGLES = slice(0, -2, 2)
VOLTS = slice(1, -2, 2)
PICK_UP = -2
K = -1
# Taylor's series, from the highest power down.
_COSINE = np.array([(-1) ** term / math.factorial(2 * term) for term in range(8, -1, -1)])
_SINE = np.array([(-1) ** term / math.factorial(2 * term + 1) for term in range(8, -1, -1)])


class Equations(NamedTuple):
    """In per unit, with buses in elimination order."""

    pattern: Pattern
    y_own: Complexes
    y_mutual: Complexes
    kind: Ints
    plants: Plants
    s_fixed: Complexes
    s_scaled: Complexes
    """The scheduled injection at constant power is s_fixed + k * s_scaled. Regulating units add their Q to that."""
    dependent_bus: Ints
    dependent_load: Complexes
    """For each of those buses, the fixed and scaled parts of its load that vary with V, then with V squared."""
    fleet: Fleet
    fleet_bus: Ints
    balanced: int
    """The slack whose P is scheduled too, with the fleet's pick-up as the unknown in its place; -1 if none."""


class Workspace(NamedTuple):
    voltage: Complexes
    power: Complexes
    """What each bus sends into the network."""
    mutual: Complexes
    """The part of that which comes from each off-diagonal entry of the admittance matrix."""
    output: Complexes
    """What each bus injects beyond its schedule: the Q of regulating units, a slack's P, and otherwise the error."""
    shares: Floats
    """See `share_out`."""
    by_k: Complexes
    by_volts: Complexes
    """How the scheduled injection changes with k, and with a relative change of the voltage."""
    weights: Floats
    """For each bus, what its rows of the Jacobian are multiplied by, entry by entry."""
    blocks: Floats
    columns: Floats
    """Two right-hand sides: the mismatch, and its derivative by k."""
    by_pick_up: Floats
    """A third, in the same layout."""
    per_pick_up: Floats
    """Its solution, which holds as long as the factors do."""


@kernel
def new_workspace(equations: Equations) -> Workspace:
    n = len(equations.kind)
    weights = np.empty((n, 4))
    for bus in range(n):
        has_p = 1.0 if equations.kind[bus] < SLACK else 0.0
        has_q = 1.0 if equations.kind[bus] < DEAD else 0.0
        store(weights, bus, block_of(has_p, has_q, has_p, has_q))
    return Workspace(
        voltage=np.empty(n, np.complex128),
        power=np.empty(n, np.complex128),
        mutual=np.empty_like(equations.y_mutual),
        output=np.empty(n, np.complex128),
        shares=np.empty((len(equations.fleet_bus), 2)),
        by_k=equations.s_scaled.copy(),
        by_volts=np.zeros(n, np.complex128),
        weights=weights,
        blocks=np.empty((n + 2 * len(equations.pattern.later), 4)),
        columns=np.empty((n, 4)),
        by_pick_up=np.zeros((n, 4)),
        per_pick_up=np.empty((n, 4)),
    )


@lean_kernel
def larger(a: float, b: float) -> float:
    """One instruction, where `max` takes several to treat NaN. A NaN in `b` is passed over."""
    return b if b > a else a


@lean_kernel
def _turn(angle: float) -> tuple[float, float]:
    """The cosine and sine, to 2e-15. Unlike the library's, this has no branch, so several buses go through it at once.

    Taylor's series is summed for a quarter of the angle, which is then doubled twice.
    """
    x = 0.25 * (angle - math.tau * np.rint(angle * (1 / math.tau)))
    cos = sin = 0.0
    for term in range(len(_COSINE)):
        cos = cos * (x * x) + _COSINE[term]
        sin = sin * (x * x) + _SINE[term]
    sin *= x
    cos, sin = 1 - 2 * sin * sin, 2 * sin * cos
    return 1 - 2 * sin * sin, 2 * sin * cos


@lean_kernel
def fill_voltages(z: Floats, voltage: Complexes) -> None:
    for bus in range(len(voltage)):
        cos, sin = _turn(z[np.uint64(2 * bus)])
        voltage[bus] = complex(z[np.uint64(2 * bus + 1)] * cos, z[np.uint64(2 * bus + 1)] * sin)


@lean_kernel
def evaluate(equations: Equations, work: Workspace, z: Floats) -> None:
    """Fill in the voltages, the powers and how the schedule changes."""
    row_start = equations.pattern.row_start
    column = equations.pattern.column
    y_mutual = equations.y_mutual
    voltage = work.voltage
    power = work.power
    mutual = work.mutual
    y_own = equations.y_own
    k = z[K]
    s_fixed = equations.s_fixed
    s_scaled = equations.s_scaled
    output = work.output
    fill_voltages(z, voltage)
    entry = np.uint64(0)
    for bus in range(len(voltage)):
        v = voltage[bus]
        square = v.real * v.real + v.imag * v.imag
        sent = complex(y_own[bus].real * square, -y_own[bus].imag * square)
        last = row_start[bus + 1]
        while entry < last:
            mutual[entry] = part = v * (y_mutual[entry] * voltage[column[entry]]).conjugate()
            sent += part
            entry += np.uint64(1)
        power[bus] = sent
        output[bus] = sent - s_fixed[bus] - complex(k * s_scaled[bus].real, k * s_scaled[bus].imag)
    for index in range(len(equations.dependent_bus)):
        bus = equations.dependent_bus[index]
        parts = equations.dependent_load
        vm = z[2 * bus + 1]
        linear = (parts[index, 0] + k * parts[index, 1]) * vm
        quadratic = (parts[index, 2] + k * parts[index, 3]) * vm * vm
        output[bus] += linear + quadratic
        work.by_k[bus] = s_scaled[bus] - (parts[index, 1] + parts[index, 3] * vm) * vm
        work.by_volts[bus] = -linear - 2 * quadratic
    if equations.balanced >= 0:
        shares = work.shares
        fill_shares(equations.fleet, z[PICK_UP], shares)
        for bus in equations.fleet_bus:
            work.by_pick_up[bus, 0] = 0.0
        for unit in range(len(shares)):
            output[equations.fleet_bus[unit]] -= shares[unit, 0]
            work.by_pick_up[equations.fleet_bus[unit], 0] += shares[unit, 1]


@lean_kernel
def _weigh_plants(plants: Plants, weights: Floats, limit: Ints) -> None:
    for plant in range(len(plants.bus)):
        bus = np.uint64(plants.bus[plant])
        has_p = weights[bus, 0]
        q = 1.0 if limit[bus] != 0 else plants.droop[plant]
        store(weights, bus, block_of(has_p, q, has_p, q))


@lean_kernel
def fill_mismatch(equations: Equations, work: Workspace, z: Floats, limit: Ints) -> float:
    """Fill both right-hand sides. Returns the largest mismatch beyond rounding error."""
    output = work.output
    columns = work.columns
    weights = work.weights
    by_k = work.by_k
    y_own = equations.y_own
    plants = equations.plants
    _weigh_plants(plants, weights, limit)
    for bus in range(len(output)):
        sides = block_of(-output[bus].real, -output[bus].imag, by_k[bus].real, by_k[bus].imag)
        store(columns, bus, sides * load(weights, bus))
    for plant in range(len(plants.bus)):
        bus = plants.bus[plant]
        if limit[bus] != 0:
            columns[bus, 1] += bound(plants.limits, plant, limit[bus], z[2 * bus + 1])
        else:
            columns[bus, 1] += plants.vm_set[plant] - z[2 * plants.watched[plant] + 1]
    worst = 0.0
    total = 0.0
    for bus in range(len(output)):
        p = output[bus].real if bus == equations.balanced else columns[bus, 0]
        error = abs(p) + abs(columns[bus, 1]) - 2e-14 * (abs(y_own[bus].real) + abs(y_own[bus].imag))
        worst = larger(worst, error)
        total += error
    return worst if total < np.inf else np.inf


@lean_kernel
def fill_jacobian(equations: Equations, work: Workspace, z: Floats, limit: Ints) -> None:
    """The derivatives of P and Q by angle and by relative voltage change, at the last `evaluate`."""
    row = equations.pattern.row
    block = equations.pattern.block
    power = work.power
    mutual = work.mutual
    blocks = work.blocks
    weights = work.weights
    by_volts = work.by_volts
    kind = equations.kind
    y_own = equations.y_own
    plants = equations.plants
    _weigh_plants(plants, weights, limit)
    for index in range(len(kind), len(blocks)):
        store(blocks, index, block_of(0.0, 0.0, 0.0, 0.0))
    for entry in range(len(mutual)):
        s = mutual[entry]
        store(blocks, block[entry], block_of(s.imag, -s.real, s.real, s.imag) * load(weights, row[entry]))
    for bus in range(len(kind)):
        square = z[np.uint64(2 * bus + 1)] ** 2
        own = complex(y_own[bus].real * square, -y_own[bus].imag * square)
        by_angle = own - power[bus]
        by_own_volts = own + power[bus] - by_volts[bus]
        diagonal = block_of(by_angle.imag, -by_angle.real, by_own_volts.real, by_own_volts.imag) * load(weights, bus)
        if kind[bus] >= SLACK:
            diagonal = diagonal + block_of(1.0, 0.0, 0.0, 1.0 if kind[bus] == DEAD else 0.0)
        store(blocks, bus, diagonal)
    for plant in range(len(plants.bus)):
        bus = plants.bus[plant]
        if limit[bus] != 0:
            blocks[bus, 3] -= z[2 * bus + 1] * bound_slope(plants.limits, plant, limit[bus], z[2 * bus + 1])
        else:
            blocks[plants.block[plant], 3] += z[2 * plants.watched[plant] + 1]


@lean_kernel
def slack_response(equations: Equations, work: Workspace, z: Floats, columns: Floats, first: int) -> float:
    """The change in the balanced slack's P, for the changes of angle and relative voltage in a pair of columns."""
    pattern = equations.pattern
    bus = equations.balanced
    own = equations.y_own[bus].real * z[2 * bus + 1] ** 2 + (work.power[bus] - work.by_volts[bus]).real
    total = own * columns[bus, first + 1]
    for entry in range(pattern.row_start[bus], pattern.row_start[bus + 1]):
        other = pattern.column[entry]
        total += work.mutual[entry].imag * columns[other, first] + work.mutual[entry].real * columns[other, first + 1]
    return total


@lean_kernel
def reactive_change(equations: Equations, z: Floats, bus: int, change: Floats) -> float:
    """How much more Q a bus's units give when the state moves by `change`: to first order, at constant-power load."""
    pattern = equations.pattern
    total = 0.0
    v = z[2 * bus + 1]
    relative = change[2 * bus + 1] / v
    for entry in range(pattern.row_start[bus], pattern.row_start[bus + 1]):
        other = np.int64(pattern.column[entry])
        angle = z[2 * bus] - z[2 * other]
        v_other = z[2 * other + 1]
        cos, sin = _turn(angle)
        s = v * v_other * equations.y_mutual[entry].conjugate() * complex(cos, sin)
        total += s.real * (change[2 * bus] - change[2 * other]) + s.imag * (relative + change[2 * other + 1] / v_other)
    own = -2 * equations.y_own[bus].imag * v * v * relative
    return total + own - change[K] * equations.s_scaled[bus].imag
