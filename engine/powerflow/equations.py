"""The power-flow equations of one topology and load pattern, and their Jacobian.

A state is z = [angle 0, voltage 0, angle 1, voltage 1, ..., k], in radians and per unit, where k is the loading.
Beside it, `limit` is +1 or -1 for a bus whose units are held at their upper or lower reactive limit, else 0.
The pattern never changes: a regulating bus swaps its Q row for V = setpoint, and an outage zeroes values.
"""

import math
from typing import NamedTuple

import numpy as np

from engine.arrays import Complexes, Floats, Ints
from engine.compiled import kernel
from engine.grid.network import PQ, PV, SLACK
from engine.powerflow.lu import Pattern

# How far past a limit a unit may be before it switches, in per unit.
LIMIT_TOLERANCE = 1e-7


class Equations(NamedTuple):
    """In per unit, with buses in elimination order."""

    pattern: Pattern
    y_own: Complexes
    y_mutual: Complexes
    kind: Ints
    vm_set: Floats
    q_min: Floats
    q_max: Floats
    s_fixed: Complexes
    s_scaled: Complexes
    """The scheduled injection is s_fixed + k * s_scaled. Regulating units add their Q to that."""


class Workspace(NamedTuple):
    voltage: Complexes
    power: Complexes
    """What each bus sends into the network."""
    blocks: Floats
    columns: Floats
    """The two right-hand sides: the mismatch, and its derivative by k."""


@kernel
def new_workspace(equations: Equations) -> Workspace:
    n, blocks = len(equations.kind), len(equations.kind) + 2 * len(equations.pattern.later)
    return Workspace(np.empty(n, np.complex128), np.empty(n, np.complex128), np.empty((blocks, 4)), np.empty((n, 4)))


@kernel
def compute_power(equations: Equations, work: Workspace, z: Floats) -> None:
    row_start, column, y_mutual = equations.pattern.row_start, equations.pattern.column, equations.y_mutual
    voltage, power, y_own = work.voltage, work.power, equations.y_own
    for bus in range(len(voltage)):
        voltage[bus] = complex(z[2 * bus + 1] * math.cos(z[2 * bus]), z[2 * bus + 1] * math.sin(z[2 * bus]))
    for bus in range(len(voltage)):
        current = y_own[bus] * voltage[bus]
        for entry in range(row_start[bus], row_start[bus + 1]):
            current += y_mutual[entry] * voltage[column[entry]]
        power[bus] = voltage[bus] * current.conjugate()


@kernel
def unit_output(equations: Equations, work: Workspace, k: float) -> Complexes:
    """What each bus injects beyond its schedule: the Q of regulating units, and the slack's P."""
    power, s_fixed, s_scaled = work.power, equations.s_fixed, equations.s_scaled
    output = np.empty_like(power)
    for bus in range(len(power)):
        output[bus] = power[bus] - s_fixed[bus] - k * s_scaled[bus]
    return output


@kernel
def switch_limits(equations: Equations, z: Floats, output: Complexes, limit: Ints) -> int:
    """Hold units that are past a limit; release those whose voltage has crossed the setpoint. Counts the changes."""
    kind, q_min, q_max, vm_set = equations.kind, equations.q_min, equations.q_max, equations.vm_set
    changes = 0
    for bus in range(len(kind)):
        if kind[bus] != PV:
            continue
        before = limit[bus]
        if before != 0:
            if before * (z[2 * bus + 1] - vm_set[bus]) > LIMIT_TOLERANCE:
                limit[bus] = 0
        elif output[bus].imag > q_max[bus] + LIMIT_TOLERANCE:
            limit[bus] = 1
        elif output[bus].imag < q_min[bus] - LIMIT_TOLERANCE:
            limit[bus] = -1
        changes += limit[bus] != before
    return changes


@kernel
def fill_mismatch(equations: Equations, work: Workspace, z: Floats, output: Complexes, limit: Ints) -> float:
    """Fill both right-hand sides. Returns the largest mismatch beyond rounding error."""
    kind, columns, s_scaled, y_own = equations.kind, work.columns, equations.s_scaled, equations.y_own
    q_min, q_max, vm_set = equations.q_min, equations.q_max, equations.vm_set
    worst = 0.0
    for bus in range(len(kind)):
        p, q, dp, dq = -output[bus].real, -output[bus].imag, s_scaled[bus].real, s_scaled[bus].imag
        if kind[bus] >= SLACK:
            p, dp = 0.0, 0.0
        if limit[bus] != 0:
            q += q_max[bus] if limit[bus] > 0 else q_min[bus]
        elif kind[bus] != PQ:
            q, dq = vm_set[bus] / z[2 * bus + 1] - 1, 0.0
        columns[bus, 0], columns[bus, 1], columns[bus, 2], columns[bus, 3] = p, q, dp, dq
        error = abs(p) + abs(q) - 2e-14 * (abs(y_own[bus].real) + abs(y_own[bus].imag))
        if not error <= worst:
            worst = error if error < np.inf else np.inf
    return worst


@kernel
def fill_jacobian(equations: Equations, work: Workspace, limit: Ints) -> None:
    """The derivatives of P and Q by angle and by relative voltage change, at the last `compute_power`."""
    row_start, column, block = equations.pattern.row_start, equations.pattern.column, equations.pattern.block
    voltage, power, blocks = work.voltage, work.power, work.blocks
    kind, y_own, y_mutual = equations.kind, equations.y_own, equations.y_mutual
    blocks.fill(0.0)
    for bus in range(len(kind)):
        if kind[bus] >= SLACK:
            blocks[bus, 0], blocks[bus, 3] = 1.0, 1.0
            continue
        has_q_row = 1.0 if kind[bus] == PQ or limit[bus] != 0 else 0.0
        v = voltage[bus]
        for entry in range(row_start[bus], row_start[bus + 1]):
            s, b = v * (y_mutual[entry] * voltage[column[entry]]).conjugate(), block[entry]
            blocks[b, 0], blocks[b, 1], blocks[b, 2], blocks[b, 3] = (
                s.imag,
                s.real,
                -s.real * has_q_row,
                s.imag * has_q_row,
            )
        own = y_own[bus].conjugate() * (v.real * v.real + v.imag * v.imag)
        blocks[bus, 0], blocks[bus, 1] = own.imag - power[bus].imag, own.real + power[bus].real
        blocks[bus, 2] = (power[bus].real - own.real) * has_q_row
        blocks[bus, 3] = own.imag + power[bus].imag if has_q_row else 1.0


@kernel
def reactive_change(equations: Equations, z: Floats, bus: int, change: Floats) -> float:
    """To first order, how much more Q the units of a regulating bus give when the state moves by `change`."""
    pattern, total = equations.pattern, 0.0
    relative = change[2 * bus + 1] / z[2 * bus + 1]
    for entry in range(pattern.row_start[bus], pattern.row_start[bus + 1]):
        other = np.int64(pattern.column[entry])
        angle = z[2 * bus] - z[2 * other]
        s = equations.y_mutual[entry].conjugate() * complex(math.cos(angle), math.sin(angle))
        total += (z[2 * bus + 1] * z[2 * other + 1]) * (
            s.real * (change[2 * bus] - change[2 * other])
            + s.imag * (relative + change[2 * other + 1] / z[2 * other + 1])
        )
    own = -2 * equations.y_own[bus].imag * z[2 * bus + 1] ** 2 * relative
    return float(total + own - change[-1] * equations.s_scaled[bus].imag)
