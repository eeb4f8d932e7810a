"""Voltage control: the units on one bus act as one plant, which holds a voltage until it meets a reactive limit."""

from typing import NamedTuple

import numpy as np

from engine.arrays import Complexes, Floats, Ints
from engine.compiled import kernel, lean_kernel

# How far past a limit a plant may be before it switches, in per unit.
_TOLERANCE = 1e-7


class Plants(NamedTuple):
    bus: Ints
    watched: Ints
    block: Ints
    """The Jacobian's block in the plant's row and the watched bus's column."""
    vm_set: Floats
    droop: Floats
    limits: Floats
    """[plant, lower or upper, power of the voltage]: a machine's limit is constant, a compensator's is not."""
    rivals: Ints
    """Rows of a compensator, and a plant that watches the same bus with another setpoint. Only one can hold it."""


@lean_kernel
def _yield_to_rivals(plants: Plants, limit: Ints) -> None:
    """While a rival holds the voltage, a compensator is at the limit that lies towards its own setpoint."""
    for pair in range(len(plants.rivals)):
        plant = plants.rivals[pair, 0]
        rival = plants.rivals[pair, 1]
        if limit[plants.bus[plant]] == 0 and limit[plants.bus[rival]] == 0:
            limit[plants.bus[plant]] = 1 if plants.vm_set[plant] > plants.vm_set[rival] else -1


@lean_kernel
def bound(limits: Floats, plant: int, side: int, v: float) -> float:
    upper = 1 if side > 0 else 0
    return limits[plant, upper, 0] + (limits[plant, upper, 1] + limits[plant, upper, 2] * v) * v


@lean_kernel
def bound_slope(limits: Floats, plant: int, side: int, v: float) -> float:
    upper = 1 if side > 0 else 0
    return limits[plant, upper, 1] + 2 * limits[plant, upper, 2] * v


@lean_kernel
def release_voltage(plants: Plants, plant: int, side: int, z: Floats) -> float:
    """The watched bus's voltage at which the plant is both regulating and at this limit."""
    return plants.vm_set[plant] - plants.droop[plant] * bound(plants.limits, plant, side, z[2 * plants.bus[plant] + 1])


@lean_kernel
def switch_limits(plants: Plants, z: Floats, output: Complexes, limit: Ints) -> int:
    """Hold plants that are past a limit; release those whose voltage has crossed the setpoint. Counts the changes."""
    buses = plants.bus
    limits = plants.limits
    changes = 0
    for plant in range(len(buses)):
        bus = buses[plant]
        before = limit[bus]
        v = z[2 * bus + 1]
        if before != 0:
            droop = plants.droop[plant]
            above = z[2 * plants.watched[plant] + 1] - plants.vm_set[plant] + droop * bound(limits, plant, before, v)
            if before * above > (1e-5 * droop if droop else _TOLERANCE):
                limit[bus] = 0
        elif output[bus].imag > bound(limits, plant, 1, v) + _TOLERANCE:
            limit[bus] = 1
        elif output[bus].imag < bound(limits, plant, -1, v) - _TOLERANCE:
            limit[bus] = -1
        changes += limit[bus] != before
    _yield_to_rivals(plants, limit)
    return changes


@kernel
def take_up(plants: Plants, z: Floats, limit: Ints) -> Ints:
    """Those of another scenario's limits that these plants can be at. The others' setpoints are written into `z`."""
    held = np.zeros_like(limit)
    for plant in range(len(plants.bus)):
        bus = plants.bus[plant]
        if limit[bus] != 0 and abs(bound(plants.limits, plant, limit[bus], 1.0)) < np.inf:
            held[bus] = limit[bus]
    _yield_to_rivals(plants, held)
    for plant in range(len(plants.bus)):
        bus = plants.bus[plant]
        if held[bus] == 0 and plants.watched[plant] == bus:
            z[2 * bus + 1] = plants.vm_set[plant]
    return held
