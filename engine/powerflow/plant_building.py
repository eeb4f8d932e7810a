"""Gathers the running units into plants, and decides which voltage each holds."""

from typing import NamedTuple

import numpy as np

from engine.arrays import Bools, Floats, Ints
from engine.compiled import kernel
from engine.grid.network import DEAD, MACHINE, PQ, SLACK, Generators
from engine.grid.voltage_control import SAME_SETPOINT_PU
from engine.powerflow.ordering import Pattern
from engine.powerflow.plants import Plants

# A plant that watches another bus, or shares one, holds V + droop * Q at the setpoint. That keeps its pivot
# nonzero and divides Q by the plants' shares, at a cost of less than a millionth of a per unit in the voltage.
_DROOP = 1e-7
_NO_RIVALS = np.empty((0, 2), np.int64)


class Units(NamedTuple):
    """What no scenario changes, in per unit and with buses in the equations' order."""

    bus: Ints
    kind: Ints
    q_min: Floats
    q_max: Floats
    q: Floats
    q_share: Floats

    @classmethod
    def of(cls, units: Generators, base_mva: float, place: Ints) -> "Units":
        q_pu = (mvar / base_mva for mvar in (units.q_min_mvar, units.q_max_mvar, units.q_mvar))
        return cls(place[units.bus], units.kind.astype(np.int64), *q_pu, units.q_share.astype(float))  # type: ignore[call-arg]


def build_plants(
    units: Units, running: Bools, target: Ints, vm_set_pu: Floats, pattern: Pattern, kind: Ints, unlimited: Bools
) -> tuple[Plants, Floats]:
    """The plants, and each bus's fixed Q. In `kind`, buses that regulate nothing become PQ."""
    rows = running.nonzero()[0]
    bus, limits, q_fixed = _ranges(units, rows, kind, unlimited)
    watched, vm_set, share, independent = _duties(units, rows, target[rows], vm_set_pu[rows], kind, bus, limits)
    block, droop = _links(pattern, bus, watched, share)
    rivals = _NO_RIVALS
    if len(compensators := (independent & (droop > 0)).nonzero()[0]):
        row, rival = np.nonzero((watched[compensators, None] == watched) & (vm_set[compensators, None] != vm_set))
        rivals = np.stack([compensators[row], rival], axis=1)
    return Plants(bus, watched, block, vm_set, droop, limits[bus], rivals), q_fixed


@kernel
def _ranges(units: Units, rows: Ints, kind: Ints, unlimited: Bools) -> tuple[Ints, Floats, Floats]:
    """The buses that regulate; and every bus's reactive limits and fixed Q."""
    n = len(kind)
    limits = np.zeros((n, 2, 3))
    q_fixed = np.zeros(n)
    has_unit = np.zeros(n, np.bool_)
    for row in rows:
        bus = units.bus[row]
        limits[bus, 0, units.kind[row]] += units.q_min[row]
        limits[bus, 1, units.kind[row]] += units.q_max[row]
        q_fixed[bus] += units.q[row] if kind[bus] == PQ else 0.0
        has_unit[bus] = True
    regulating = np.empty(n, np.int64)
    count = 0
    for bus in range(n):
        if not has_unit[bus] or kind[bus] == PQ:
            kind[bus] = DEAD if kind[bus] == DEAD else PQ
            continue
        high = limits[bus, 1, 0] + limits[bus, 1, 1] + limits[bus, 1, 2]
        rigid = high < limits[bus, 0, 0] + limits[bus, 0, 1] + limits[bus, 0, 2] + 1e-6
        # A slack with no range at all stands for a source whose limits were not given.
        if unlimited[bus] or (rigid and kind[bus] == SLACK):
            limits[bus].fill(0.0)
            limits[bus, 0, 0], limits[bus, 1, 0] = -np.inf, np.inf
        elif rigid:
            q_fixed[bus] = high
            kind[bus] = PQ
            continue
        regulating[count] = bus
        count += 1
    return regulating[:count].copy(), limits, q_fixed


@kernel
def _duties(
    units: Units, rows: Ints, target: Ints, wanted: Floats, kind: Ints, plants: Ints, limits: Floats
) -> tuple[Ints, Floats, Floats, Bools]:
    """Each plant's watched bus, setpoint and share, and whether it is a compensator with a setpoint of its own.

    Where units disagree, the last one decides what their plant watches and the setpoint there. A bus with a machine
    goes before one without.
    """
    plant_at = np.zeros(len(kind), np.int64)
    for plant, bus in enumerate(plants):
        plant_at[bus] = plant
    regulating = [index for index, row in enumerate(rows) if kind[units.bus[row]] != PQ]
    watched = np.empty(len(plants), np.int64)
    share = np.empty(len(plants))
    has_machine = np.zeros(len(plants), np.bool_)
    for index in regulating:
        bus = units.bus[rows[index]]
        watched[plant_at[bus]] = bus if kind[target[index]] == DEAD else target[index]
        share[plant_at[bus]] = max(units.q_share[rows[index]], 1e-9)
        has_machine[plant_at[bus]] |= units.kind[rows[index]] == MACHINE
    held_at = np.empty(len(kind))
    for deciding in (False, True):
        for index in regulating:
            plant = plant_at[units.bus[rows[index]]]
            if has_machine[plant] == deciding:
                held_at[watched[plant]] = wanted[index]
    vm_set = np.empty(len(plants))
    for plant in range(len(plants)):
        vm_set[plant] = held_at[watched[plant]]
    independent = np.zeros(len(plants), np.bool_)
    for index in regulating:
        bus = units.bus[rows[index]]
        plant = plant_at[bus]
        differs = abs(wanted[index] - held_at[watched[plant]]) > SAME_SETPOINT_PU
        if differs and not has_machine[plant] and abs(limits[bus].sum()) < np.inf:
            independent[plant] = True
            vm_set[plant] = wanted[index]
    return watched, vm_set, share, independent


@kernel
def _links(pattern: Pattern, plants: Ints, watched: Ints, share: Floats) -> tuple[Ints, Floats]:
    """Each plant's block in the Jacobian, and its droop."""
    watchers = np.zeros(len(pattern.row_start), np.int64)
    largest = np.zeros(len(watchers))
    for plant, bus in enumerate(watched):
        watchers[bus] += 1
        largest[bus] = max(largest[bus], share[plant])
    block = plants.copy()
    droop = np.zeros(len(plants))
    for plant, bus in enumerate(plants):
        for entry in range(pattern.row_start[bus], pattern.row_start[bus + 1]):
            if pattern.column[entry] == watched[plant]:
                block[plant] = pattern.block[entry]
        if watched[plant] != bus or watchers[bus] > 1:
            droop[plant] = _DROOP * min(largest[watched[plant]] / share[plant], 1e3)
    return block, droop
