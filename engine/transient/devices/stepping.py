"""The time loop. A step predicts the machines, solves the network, and then advances the controllers implicitly."""

from importlib import import_module
from pkgutil import iter_modules
from typing import NamedTuple

import numpy as np

from engine.arrays import Array, Bools, Floats, Ints
from engine.compiled import kernel
from engine.transient import devices as package
from engine.transient.devices import machines, recording, terminals
from engine.transient.devices.blocks import retime
from engine.transient.devices.declaration import TERMINAL_ROLES, Family, families_of
from engine.transient.devices.dispatch import in_turn
from engine.transient.devices.grid import Grid, solve_dense, solve_other_buses, solve_sparse
from engine.transient.devices.recording import ANGLE, FURTHEST, WIDEST, WIDEST_AT_S, WIDEST_BY, Notes

# How a stretch of time ends.
REACHED, OUT_OF_STEP, INACCURATE, UNSOLVED, STOPPED = range(5)

# Sources that depend on the voltage are iterated to this, in per unit.
_TOLERANCE = 3e-5
_MAX_ITERATIONS = 2000
# After so many iterations the currents move only part of the way, and ever less. So they settle where slightly lagged
# ones would, however weak the grid, and never on a solution that could not last.
_DAMPED_AFTER = 20
# The estimated error, in per unit of field flux or radians, beyond which the step is too long.
_MAX_DOUBT = 0.03

# Any file of this package may list `MODELS`, and `LOAD_FAMILIES`, which no record names. All else follows from those.
_FILES = [import_module(file.name) for file in iter_modules(package.__path__, f"{package.__name__}.")]
_DECLARED = [model for file in _FILES for model in getattr(file, "MODELS", ())]
MODELS = {model.name: model for model in _DECLARED}
_ON_TERMINALS = {model.family for model in _DECLARED if model.role in TERMINAL_ROLES}
MACHINE_FAMILIES = tuple(family for family in families_of(_DECLARED) if family not in _ON_TERMINALS)
UNIT_FAMILIES = tuple(family for family in families_of(_DECLARED) if family in _ON_TERMINALS)
TERMINAL_FAMILIES = (*UNIT_FAMILIES, *(family for file in _FILES for family in getattr(file, "LOAD_FAMILIES", ())))
FAMILIES = MACHINE_FAMILIES + TERMINAL_FAMILIES
_advance_controllers = in_turn([family.advance for family in MACHINE_FAMILIES[1:]])
_predict_injectors = in_turn([family.predict for family in TERMINAL_FAMILIES])
_respond_injectors = in_turn([family.respond for family in TERMINAL_FAMILIES])
_advance_injectors = in_turn([family.advance for family in TERMINAL_FAMILIES])


class Devices(NamedTuple):
    """A table for each of `FAMILIES`, and the terminals.

    All are views of `memory`, in which `blocks` finds every first-order block.
    """

    memory: Floats
    blocks: Ints
    machines: Array
    controllers: tuple[Array, ...]
    injectors: tuple[Array, ...]
    terminals: Array

    @property
    def tables(self) -> tuple[Array, ...]:
        return (self.machines, *self.controllers, *self.injectors)

    def table(self, family: Family) -> Array:
        return self.tables[FAMILIES.index(family)]


class Plan(NamedTuple):
    """The steps between two switchings. The first has no length: it takes up the jump in the voltages."""

    first: int
    end: int
    """Their rows in the run's timeline."""
    needed: int
    """The row to reach even if the machines have already fallen out of step."""
    limit: float
    """The spread of angles, in radians, at which they have."""
    groups: int
    """How many groups of machines there are."""


@kernel
def _share(iteration: int) -> float:
    return 1.0 if iteration < _DAMPED_AFTER else min(0.4, _DAMPED_AFTER / iteration)


@kernel
def march(
    devices: Devices, grid: Grid, plan: Plan, radians_per_s: float, notes: Notes, watched: Array, stop: Bools
) -> tuple[int, int]:
    """Returns how it ended, and the last row that it reached."""
    units = devices.machines
    controllers = devices.controllers
    injectors = devices.injectors
    feeds = devices.terminals
    currents = grid.currents
    voltages = grid.voltages
    impedances = grid.impedances
    last_s = earlier_s = -1.0
    steps_s, time_s, rows, records, tape, inertia, tally = notes
    has_tape = len(tape.rows) > 0
    has_feeds = len(feeds) > 0
    widest = tally[WIDEST]
    before = records[0, ANGLE]
    group = 1
    for row in range(plan.first, plan.end):
        step_s = steps_s[row]
        if step_s != last_s:
            retime(devices.memory, devices.blocks, step_s)
        machines.predict(units, step_s, radians_per_s)
        if has_feeds:
            terminals.predict(feeds, step_s, last_s, earlier_s, _TOLERANCE)
            _predict_injectors(injectors, feeds, voltages, step_s)
        for iteration in range(_MAX_ITERATIONS + 1):
            if iteration == _MAX_ITERATIONS:
                return UNSOLVED, row - 1
            for port in range(len(currents)):
                currents[port] = 0
            machines.inject(units, currents)
            if has_feeds:
                terminals.inject(feeds, currents)
            if len(impedances):
                solve_dense(impedances, currents, voltages)
            else:
                solve_sparse(grid)
            gap = machines.revise(units, voltages)
            if has_feeds:
                _respond_injectors(injectors, feeds, voltages, step_s)
                gap = max(gap, terminals.revise(feeds, voltages, _share(iteration)))
            if gap < _TOLERANCE**2:
                break
        machines.measure(units, 1 / step_s if step_s else 0.0)
        _advance_controllers(controllers, units, voltages, step_s)
        doubt = machines.correct(units, step_s, last_s, radians_per_s)
        if has_feeds:
            doubt = max(doubt, terminals.measure(feeds))
            _advance_injectors(injectors, feeds, voltages, step_s)
        # Once the machines are out of step the verdict stands, and only a breakdown matters.
        if doubt > _MAX_DOUBT and (widest <= plan.limit or doubt == np.inf):
            return INACCURATE, row - 1
        earlier_s, last_s = last_s, step_s

        if rows[row] >= 0:
            recording.record(units, records[rows[row]])
        is_taped = has_tape and tape.rows[row] >= 0
        if len(watched) or (is_taped and len(tape.places)):
            solve_other_buses(grid)
        if is_taped:
            recording.copy_to(tape, tape.rows[row], devices.memory, grid.work)
        if len(watched):
            recording.watch(watched, grid.work, step_s, time_s[row])

        spread, group = recording.widest_group(units, plan.groups)
        if spread > widest:
            if widest <= plan.limit:
                tally[WIDEST_AT_S] = time_s[row]
                tally[WIDEST_BY] = recording.furthest(units, group, before, inertia)
            tally[WIDEST] = widest = spread
        if widest > plan.limit:
            tally[FURTHEST] = recording.furthest(units, group, before, inertia)
            if row >= plan.needed:
                return OUT_OF_STEP, row
        if stop[0]:
            return STOPPED, row
    tally[FURTHEST] = recording.furthest(units, group, before, inertia)
    return REACHED, plan.end - 1
