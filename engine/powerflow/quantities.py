"""Engineering quantities of solved points, in the network's order and in MW, Mvar, per unit and degrees."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from engine.arrays import Complexes, Floats, Ints
from engine.grid.network import DEAD, MACHINE, PQ, SLACK
from engine.powerflow.dispatch import share_out
from engine.powerflow.equations import PICK_UP, K
from engine.powerflow.newton import Point
from engine.powerflow.scenario import Scenario
from engine.powerflow.system import System

# An unlimited unit counts as one with a very wide range.
_NO_LIMIT_MVAR = 1e6


class Quantities:
    """Every array has one row per point. A bus that is cut off reads 0 pu, as its meter would."""

    def __init__(
        self, system: System, scenario: Scenario, points: Sequence[Point], settings: Sequence[Floats] = ()
    ) -> None:
        """`settings` are the regulators' at each point, if they are not the scenario's throughout."""
        self.system = system
        self.scenario = scenario
        self.points = points
        self.network = system.network
        self._settings = settings or [scenario.settings]
        states = np.array([point.z for point in points])
        self.live = scenario.kind != DEAD
        self.k: Floats = states[:, K]
        by_bus = states[:, : 2 * len(self.live)].reshape(len(points), -1, 2).take(system.place, axis=1)
        self.vm_pu: Floats = by_bus[..., 1] * self.live
        self._radians = by_bus[..., 0] * self.live

    @property
    def va_deg(self) -> Floats:
        """Between -180 and 180."""
        return (np.degrees(self._radians) + 180) % 360 - 180

    @property
    def nominal_load_mva(self) -> Complexes:
        """What the loads would draw at 1 pu."""
        return self.scenario.schedule.load_mva + np.outer(self.k - 1, self.scenario.load_growth_mva)

    @property
    def load_mva(self) -> Complexes:
        """What the loads draw at their voltages."""
        equations = self.scenario.equations
        load = self.nominal_load_mva
        buses = self.system.order[equations.dependent_bus]
        parts = equations.dependent_load * self.network.base_mva
        k = self.k[:, None]
        vm = self.vm_pu[:, buses]
        load[:, buses] += (parts[:, 0] + k * parts[:, 1]) * (vm - 1) + (parts[:, 2] + k * parts[:, 3]) * (vm**2 - 1)
        return load * self.live

    @property
    def shunt_mvar(self) -> Floats:
        """What each bus's shunts would supply at 1 pu."""
        schedule = self.scenario.schedule
        return np.array(
            [replace(schedule, settings=settings).shunt_mva(self.network).imag for settings in self._settings]
        )

    def voltage(self, buses: Ints) -> Complexes:
        return self.vm_pu.take(buses, axis=1) * np.exp(1j * self._radians.take(buses, axis=1))

    def branch_mva(self, rows: Ints, *, end: int = 0) -> Complexes:
        """The power into the given branches at their from (0) or to (1) end."""
        branches = self.network.branches
        taps = self.scenario.schedule.taps
        locked = all(settings is self._settings[0] for settings in self._settings)
        distinct = self._settings[:1] if locked else self._settings
        y = np.array([self.system.branch_admittances(settings, taps)[rows, end] for settings in distinct])
        ends = self.voltage(branches.from_bus[rows]), self.voltage(branches.to_bus[rows])
        current = y[..., 0] * ends[0] + y[..., 1] * ends[1]
        return ends[end] * current.conj() * (self.scenario.closed[rows] * self.network.base_mva)

    @cached_property
    def generator_mva(self) -> Complexes:
        units = self.network.generators
        scenario = self.scenario
        base = self.network.base_mva
        places = self.system.place[units.bus]
        extra = np.array([point.output[places] for point in self.points]) * base
        kind = scenario.kind[units.bus]
        at_slack = scenario.running & (kind == SLACK) & (units.kind == MACHINE)
        p = scenario.schedule.p_mw + (self.k[:, None] - 1) * scenario.p_growth_mw
        p += extra.real * (at_slack / np.maximum(np.bincount(units.bus, at_slack)[units.bus], 1))
        if len((fleet := scenario.equations.fleet).unit):
            p[:, fleet.unit] += np.array([share_out(fleet, point.z[PICK_UP]) for point in self.points])[..., 0] * base
        floor, share = reactive_sharing(self.system, scenario)
        scheduled = np.where(self.network.buses.kind[units.bus] == PQ, units.q_mvar, units.q_max_mvar)
        q = np.where(kind == PQ, scheduled, floor + share * extra.imag)
        return p * scenario.running + 1j * np.where(scenario.running, q, 0)


def reactive_sharing(system: System, scenario: Scenario) -> tuple[Floats, Floats]:
    """A unit gives floor + share * its bus's Q, so that units on one bus reach their limits together."""
    units = system.network.generators
    running = scenario.running
    low = np.maximum(units.q_min_mvar, -_NO_LIMIT_MVAR) * running
    high = np.minimum(units.q_max_mvar, _NO_LIMIT_MVAR) * running
    span = np.maximum(high - low, 1e-9) * running
    share = span / np.maximum(np.bincount(units.bus, span)[units.bus], 1e-12)
    return low - share * np.bincount(units.bus, low)[units.bus], share
