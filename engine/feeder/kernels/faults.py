"""Solves faults, one in each lane, as changes from the pre-fault state.

A fault is three currents drawn from the unchanged network, so it costs three solves and a 3 x 3 inverse. What the
loads draw beyond their admittance in the matrix is then found by fixed-point iteration.
"""

import math

import numpy as np

from engine.arrays import Bools, Complexes, Floats, Ints
from engine.compiled import kernel
from engine.feeder.kernels.lanes import LANES, Rows, add_products, add_scaled, clear, solve

_MOST_ITERATIONS, _UNDAMPED_ITERATIONS = 80, 12


@kernel
def _voltage_at(x: Floats, rows: Ints, along: float, phase: int, lane: int) -> complex:
    near, far = rows[0, phase], rows[1, phase]
    real = x[near, lane] + along * (x[far, lane] - x[near, lane])
    return complex(real, x[near, LANES + lane] + along * (x[far, LANES + lane] - x[near, LANES + lane]))


@kernel
def _gain(z_ohm: Complexes, fault_s: Floats, gain: Complexes) -> None:
    """gain = (1 + Y Z)⁻¹ Y, which turns the voltage that the fault finds into its current. Overwrites `z_ohm`."""
    for column in range(3):
        a, b, c = z_ohm[0, column], z_ohm[1, column], z_ohm[2, column]
        for row in range(3):
            z_ohm[row, column] = fault_s[row, 0] * a + fault_s[row, 1] * b + fault_s[row, 2] * c
            gain[row, column] = fault_s[row, column]
        z_ohm[column, column] += 1.0
    for pivot in range(3):
        value = z_ohm[pivot, pivot]
        inverse = value.conjugate() * (1.0 / (value.real**2 + value.imag**2))
        for column in range(3):
            z_ohm[pivot, column] *= inverse
            gain[pivot, column] *= inverse
        for row in range(3):
            factor = z_ohm[row, pivot] if row != pivot else 0j
            for column in range(3):
                z_ohm[row, column] -= factor * z_ohm[pivot, column]
                gain[row, column] -= factor * gain[pivot, column]


@kernel
def _load_currents(curves: Floats, change_pu: Floats, damping: float, extra: Floats) -> None:
    """Moves `extra` towards what each port draws beyond its admittance in the matrix, less what it drew before.

    A row of `curves` is the pre-fault voltage and current, the four limits, and z, i and p in each of five ranges.
    """
    terms = np.empty((6, LANES))
    size = np.empty(LANES)
    for port in range(len(curves)):
        curve, change, current = curves[port], change_pu[port], extra[port]
        pre_real, pre_imag, drawn_real, drawn_imag = curve[0], curve[1], curve[2], curve[3]
        for lane in range(LANES):
            size[lane] = math.sqrt((pre_real + change[lane]) ** 2 + (pre_imag + change[LANES + lane]) ** 2 + 1e-18)
        first, second, third, fourth = curve[4], curve[5], curve[6], curve[7]
        for term in range(6):
            a, b, c, d, e = curve[8 + term], curve[14 + term], curve[20 + term], curve[26 + term], curve[32 + term]
            for lane in range(LANES):
                v = size[lane]
                value = b if v > first else a
                value = c if v > second else value
                value = d if v > third else value
                terms[term, lane] = e if v > fourth else value
        for lane in range(LANES):
            inverse = 1.0 / size[lane]
            g = terms[0, lane] + (terms[2, lane] + terms[4, lane] * inverse) * inverse
            s = terms[1, lane] + (terms[3, lane] + terms[5, lane] * inverse) * inverse
            real, imag = pre_real + change[lane], pre_imag + change[LANES + lane]
            current[lane] += damping * (g * real - s * imag - drawn_real - current[lane])
            current[LANES + lane] += damping * (g * imag + s * real - drawn_imag - current[LANES + lane])


@kernel
def _read(rows: Rows, x: Floats, per_ampere: Floats, fault_a: Floats, out: Floats) -> None:
    clear(out)
    add_products(rows, x, out, False)
    for phase in range(3):
        add_scaled(per_ampere[phase], fault_a[phase], out)


@kernel
def _largest_moves(now: Floats, before: Floats, moves: Floats) -> None:
    for lane in range(2 * LANES):
        moves[lane] = 0.0
    for row in range(len(now)):
        new, old = now[row], before[row]
        for lane in range(2 * LANES):
            move = abs(new[lane] - old[lane])
            moves[lane] = moves[lane] if move < moves[lane] else move


@kernel
def solve_faults(
    factors: tuple[Rows, Complexes, Rows],
    loads: tuple[Rows, Rows, Floats],
    sensors: Rows,
    places: tuple[Ints, Ints, Floats, Complexes, Complexes],
    fault_s: Floats,
    tolerance_pu: float,
    results: tuple[Complexes, Complexes, Bools],
) -> None:
    """Fills `results`: the change in each sensor's reading, the currents into the fault, and whether they converged.

    `places` holds, for each fault, the rows that its current leaves and that its voltage is read from (by end and
    phase), how far it is from the first end, its pre-fault voltage, and the impedance within its own line.
    """
    lower, pivots, upper = factors
    read_ports, inject_ports, curves = loads
    drawn_at, read_at, along, pre_v, own_ohm = places
    changes, currents, converged = results
    count, ports, readings, width = len(along), len(curves), changes.shape[1], 2 * LANES
    x, fault_a, moves = np.empty((len(pivots), width)), np.empty((3, width)), np.empty(width)
    port_per_a, sensor_per_a = np.empty((3, ports, width)), np.empty((3, readings, width))
    port_pu, before, extra = np.empty((ports, width)), np.empty((ports, width)), np.empty((ports, width))
    sensed = np.empty((readings, width))
    z_ohm, gain = np.empty((LANES, 3, 3), np.complex128), np.empty((LANES, 3, 3), np.complex128)
    for first in range(0, count, LANES):
        used = min(LANES, count - first)
        for phase in range(3):
            clear(x)
            needed = False
            for lane in range(used):
                fault = first + lane
                if fault_s[fault, phase, phase] != 0:
                    needed = True
                    x[drawn_at[fault, 0, phase], lane] -= 1 - along[fault]
                    x[drawn_at[fault, 1, phase], lane] -= along[fault]
            clear(port_per_a[phase])
            clear(sensor_per_a[phase])
            if needed:
                solve(lower, pivots, upper, x)
                add_products(read_ports, x, port_per_a[phase], False)
                add_products(sensors, x, sensor_per_a[phase], False)
            for lane in range(used):
                fault = first + lane
                for row in range(3):
                    drop = _voltage_at(x, read_at[fault], along[fault], row, lane)
                    z_ohm[lane, row, phase] = own_ohm[fault, row, phase] - drop
        for lane in range(used):
            _gain(z_ohm[lane], fault_s[first + lane], gain[lane])

        clear(x)
        clear(extra)
        clear(before)
        clear(fault_a)
        for iteration in range(_MOST_ITERATIONS):
            if iteration:
                _load_currents(curves, before, 1.0 if iteration < _UNDAMPED_ITERATIONS else 0.5, extra)
                clear(x)
                add_products(inject_ports, extra, x, False)
                solve(lower, pivots, upper, x)
            for lane in range(used):
                fault = first + lane
                a = pre_v[fault, 0] + _voltage_at(x, read_at[fault], along[fault], 0, lane)
                b = pre_v[fault, 1] + _voltage_at(x, read_at[fault], along[fault], 1, lane)
                c = pre_v[fault, 2] + _voltage_at(x, read_at[fault], along[fault], 2, lane)
                for phase in range(3):
                    current = gain[lane, phase, 0] * a + gain[lane, phase, 1] * b + gain[lane, phase, 2] * c
                    currents[fault, phase] = current
                    fault_a[phase, lane], fault_a[phase, LANES + lane] = current.real, current.imag
            _read(read_ports, x, port_per_a, fault_a, port_pu)
            _largest_moves(port_pu, before, moves)
            port_pu, before = before, port_pu
            settled = 0
            for lane in range(used):
                converged[first + lane] = moves[lane] < tolerance_pu and moves[LANES + lane] < tolerance_pu
                settled += converged[first + lane]
            if settled == used:
                break
        _read(sensors, x, sensor_per_a, fault_a, sensed)
        for lane in range(used):
            for reading in range(readings):
                changes[first + lane, reading] = complex(sensed[reading, lane], sensed[reading, LANES + lane])
