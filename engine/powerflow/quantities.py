"""Engineering quantities of solved points, in the network's order and in MW, Mvar, per unit and degrees."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from engine.arrays import Complexes, Floats, Ints
from engine.grid.network import DEAD, PQ, SLACK
from engine.powerflow.newton import Point
from engine.powerflow.system import Scenario, System


class Quantities:
    """Every array has one row per point. A bus that is cut off reads 0 pu, as its meter would."""

    def __init__(self, system: System, scenario: Scenario, points: Sequence[Point]) -> None:
        self.system, self.scenario, self.points = system, scenario, points
        self.network = system.network
        states, self.live = np.array([point.z for point in points]), scenario.kind != DEAD
        self.k: Floats = states[:, -1]
        self.vm_pu: Floats = states[:, 2 * system.place + 1] * self.live
        self._radians = states[:, 2 * system.place] * self.live

    @property
    def va_deg(self) -> Floats:
        """Between -180 and 180."""
        degrees: Floats = (np.degrees(self._radians) + 180) % 360 - 180
        return degrees

    @property
    def load_mva(self) -> Complexes:
        return np.outer(self.k, self.scenario.schedule.load_mva)

    def voltage(self, buses: Ints) -> Complexes:
        phasors: Complexes = self.vm_pu[:, buses] * np.exp(1j * self._radians[:, buses])
        return phasors

    def branch_mva(self, rows: Ints, *, end: int = 0) -> Complexes:
        """The power into the given branches at their from (0) or to (1) end."""
        branches, y = self.network.branches, self.network.admittances_pu[rows, end]
        ends = self.voltage(branches.from_bus[rows]), self.voltage(branches.to_bus[rows])
        current = y[:, 0] * ends[0] + y[:, 1] * ends[1]
        power: Complexes = ends[end] * current.conj() * (self.scenario.closed[rows] * self.network.base_mva)
        return power

    @cached_property
    def generator_mva(self) -> Complexes:
        units, scenario = self.network.generators, self.scenario
        running = scenario.running
        extra = (
            np.array([point.output for point in self.points])[:, self.system.place[units.bus]] * self.network.base_mva
        )
        unit_count = np.bincount(units.bus, running)[units.bus].clip(min=1)
        p = np.outer(self.k, scenario.schedule.p_mw) + extra.real * (scenario.kind[units.bus] == SLACK) / unit_count
        floor, share = reactive_sharing(self.system, scenario)
        scheduled = np.where(self.network.buses.kind[units.bus] == PQ, units.q_mvar, units.q_max_mvar)
        q = np.where(scenario.kind[units.bus] == PQ, scheduled, floor + share * extra.imag)
        power: Complexes = (p + 1j * q) * running
        return power


def reactive_sharing(system: System, scenario: Scenario) -> tuple[Floats, Floats]:
    """A unit gives floor + share * its bus's Q, so that units on one bus reach their limits together."""
    units, running = system.network.generators, scenario.running
    # An unlimited unit counts as one with a very wide range.
    low, high = (np.where(running, limit, 0).clip(-1e6, 1e6) for limit in (units.q_min_mvar, units.q_max_mvar))
    span = (high - low).clip(min=1e-9) * running
    share = span / np.bincount(units.bus, span)[units.bus].clip(min=1e-12)
    return low - share * np.bincount(units.bus, low)[units.bus], share
