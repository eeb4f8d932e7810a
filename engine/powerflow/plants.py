"""Voltage control: the units on one bus act as one plant, which holds a voltage until it meets a reactive limit."""

from typing import NamedTuple

import numpy as np

from engine.arrays import Bools, Complexes, Floats, Ints
from engine.compiled import kernel, lean_kernel
from engine.grid.network import DEAD, MACHINE, PQ, SLACK, Generators
from engine.grid.voltage_control import SAME_SETPOINT_PU
from engine.powerflow.ordering import Pattern

# How far past a limit a plant may be before it switches, in per unit.
_TOLERANCE = 1e-7
# A plant that watches another bus, or shares one, holds V + droop * Q at the setpoint. That keeps its pivot
# nonzero and divides Q by the plants' shares, at a cost of less than a millionth of a per unit in the voltage.
_DROOP = 1e-7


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


def build_plants(
    units: Generators, base_mva: float, place: Ints, pattern: Pattern, kind: Ints, unlimited: Bools
) -> tuple[Plants, Floats]:
    """The plants, and each bus's fixed Q. `kind` is in the equations' order; buses that regulate nothing become PQ."""
    n = len(kind)
    rows = np.flatnonzero(units.in_service)
    at = place[units.bus[rows]]
    target = place[units.regulated_bus[rows]]
    limits = np.zeros((n, 2, 3))
    np.add.at(limits[:, 0], (at, units.kind[rows]), units.q_min_mvar[rows] / base_mva)
    np.add.at(limits[:, 1], (at, units.kind[rows]), units.q_max_mvar[rows] / base_mva)
    low, high = limits.sum(axis=2).T
    q_fixed = np.bincount(at, units.q_mvar[rows] / base_mva, n) * (kind == PQ)

    has_unit = np.bincount(at, minlength=n) > 0
    rigid = has_unit & (kind != PQ) & ~unlimited & (high < low + 1e-6)
    # A slack with no range at all stands for a source whose limits were not given.
    limits[unlimited | (rigid & (kind == SLACK))] = [[-np.inf, 0, 0], [np.inf, 0, 0]]
    rigid &= kind != SLACK
    q_fixed[rigid] = high[rigid]
    kind[rigid | (~has_unit & (kind != DEAD))] = PQ

    # Where machines disagree, the last one decides what their plant watches and the setpoint there.
    regulating = kind[at] != PQ
    has_machine = np.bincount(at, units.kind[rows] == MACHINE, n) > 0
    independent = regulating & ~has_machine[at] & np.isfinite(limits[at]).all(axis=(1, 2))
    watches = np.arange(n)
    vm_set = np.ones(n)
    share = np.ones(n)
    watches[at], share[at] = np.where(kind[target] == DEAD, at, target), units.q_share[rows]
    for deciding in (regulating & ~has_machine[at], regulating & has_machine[at]):
        vm_set[watches[at[deciding]]] = units.vm_set_pu[rows[deciding]]
    vm_set = vm_set[watches]
    independent &= abs(units.vm_set_pu[rows] - vm_set[at]) > SAME_SETPOINT_PU
    vm_set[at[independent]] = units.vm_set_pu[rows[independent]]
    bus = np.flatnonzero(has_unit & (kind != PQ))
    watches = watches[bus]
    share = share[bus].clip(min=1e-9)
    block = bus.copy()
    largest = np.zeros(n)
    np.maximum.at(largest, watches, share)
    alone = (watches == bus) & (np.bincount(watches, minlength=n)[watches] == 1)
    for plant in np.flatnonzero(watches != bus):
        first, last = pattern.row_start[bus[plant] : bus[plant] + 2]
        block[plant] = pattern.block[first:last][pattern.column[first:last] == watches[plant]][0]
    droop = np.where(alone, 0, _DROOP * (largest[watches] / share).clip(max=1e3))
    rivals = _rivals(np.flatnonzero(np.isin(bus, at[independent]) & ~alone), watches, vm_set[bus])
    return Plants(bus, watches, block, vm_set[bus], droop, limits[bus], rivals), q_fixed


def _rivals(compensators: Ints, watched: Ints, vm_set: Floats) -> Ints:
    same_bus = watched[compensators, None] == watched
    row, rival = np.nonzero(same_bus & (vm_set[compensators, None] != vm_set))
    return np.stack([compensators[row], rival], axis=1)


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
