"""Finds the outage that binds in a state without tracing them all.

A pilot of states tries every outage. In any other state, two kinds are tried: those that came near binding in the
pilot, and those whose sensitivity here is beyond nearly all that they showed there. To try one is to solve a power flow
at the least limit so far, and only one that fails it is traced.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import inf

import numpy as np
import scipy.sparse as sp

from engine.arrays import Floats
from engine.grid.contingencies import Contingency
from engine.grid.network import Network
from engine.powerflow.newton import Point
from engine.powerflow.regulation import State
from engine.powerflow.solver import Solver
from engine.voltage.modes import weakness
from engine.voltage.screen import MIN_PILOT, likeliest_first
from engine.voltage.transfer.bounds import COLLAPSE, Bound
from engine.voltage.transfer.exact import Transfer
from engine.voltage.worst_outage import NEAR

# The quantile of an outage's sensitivities in the pilot, beyond which it is tried.
_USUAL = 0.98
_ROUNDING = 1e-6


class Search:
    """The least bound among the outages that have been tried in one state."""

    def __init__(self, transfer: Transfer, *, near: bool) -> None:
        """With `near`, the outages that take nearly as much of the margin as the worst are traced too."""
        self.transfer = transfer
        self.worst = transfer.intact
        self.traced = [transfer.intact]
        self._near = NEAR if near else 1
        # No power flow starts well from a nose.
        self._bar: Point | None = None if self.worst.cause == COLLAPSE else transfer.bar_at(self._cleared)

    @property
    def _cleared(self) -> float:
        """The growth that an outage must survive, or be traced."""
        own = self.transfer.intact.growth
        return -inf if self.worst.growth == -inf else own - self._near * (own - self.worst.growth)

    @property
    def near(self) -> list[Bound]:
        """The worst first."""
        found = (bound for bound in self.traced if bound is not self.worst and bound.growth < self._cleared)
        return [self.worst, *sorted(found)]

    def try_all(self, outages: Iterable[Contingency]) -> "Search":
        """It is quickest with the likeliest first."""
        for outage in self.transfer.possible(outages):
            if self.worst.growth == -inf:
                break
            if bound := self.bound_if_near(outage):
                self.add(bound)
        return self

    def bound_if_near(self, outage: Contingency) -> Bound | None:
        """None if a power flow shows that it is not, and so do its faults where they count."""
        cleared = self._bar is not None and self.transfer.survives(outage, self._bar)
        bound = None if cleared else self.transfer.trace(outage)
        return self.transfer.swing(outage, min(self._cleared, bound.growth if bound else inf)) or bound

    def add(self, bound: Bound) -> None:
        self.traced.append(bound)
        if bound.growth < self.worst.growth:
            self.worst = bound
            self._bar = self.transfer.bar_at(self._cleared)


class Sensitivities:
    """For each outage: the MVA that it interrupts, and that times how far a Mvar moves the voltage at its ends."""

    def __init__(self, network: Network, outages: Sequence[Contingency]) -> None:
        branches = len(network.branch_names)
        units = len(network.generator_names)
        pairs = [
            (position, first + row)
            for position, outage in enumerate(outages)
            for first, rows in ((0, outage.branches), (branches, outage.generators), (branches + units, outage.loads))
            for row in rows
        ]
        shape = len(outages), branches + units + network.bus_count
        self._removes = sp.csr_array((np.ones(len(pairs)), tuple(np.array(pairs, int).reshape(-1, 2).T)), shape)
        self._branches = np.unique([row for outage in outages for row in outage.branches]).astype(np.int64)
        others = np.r_[network.generators.bus, np.arange(network.bus_count)]
        self._ends = np.array([np.r_[network.branches.from_bus, others], np.r_[network.branches.to_bus, others]])

    def at(self, solver: Solver, state: State) -> Floats:
        solved = solver.quantities([state])
        carried = np.zeros(len(solver.network.branch_names))
        carried[self._branches] = abs(solved.branch_mva(self._branches)[0])
        carried = np.r_[carried, abs(solved.generator_mva[0]), abs(solved.nominal_load_mva[0])]
        weak = abs(weakness(solver.system, *state))[self._ends].max(axis=0)
        return self._removes @ np.column_stack([carried, carried * weak])


@dataclass(frozen=True)
class PilotState:
    near: list[str]
    """The outages near binding, the worst first."""
    sensitivities: Floats | None
    """At its limit. None if it has none, or has a prior outage, whose neighbours should stand out against the pilot."""
    weakest_bus: str = ""
    """At its own nose."""


@dataclass(frozen=True)
class Screen:
    shortlist: list[int]
    """The outages that every state tries, by position, the likeliest to bind first."""
    usual: Floats
    """The sensitivities of each outage, beyond which it is tried too."""

    @classmethod
    def of_all(cls, ranked: list[int]) -> "Screen":
        return cls(ranked, np.full((len(ranked), 2), inf))

    @classmethod
    def from_pilot(cls, outages: Sequence[Contingency], pilot: Sequence[PilotState]) -> "Screen":
        ranked = likeliest_first(outages, [state.near for state in pilot])
        near = {name for state in pilot for name in state.near}
        seen = [state.sensitivities for state in pilot if state.sensitivities is not None]
        if len(seen) < MIN_PILOT:
            return cls.of_all(ranked)
        # The sensitivities say nothing of what an outage changes beside its removals.
        shortlist = [at for at in ranked if outages[at].name in near or outages[at].actions]
        return cls(shortlist, np.quantile(seen, _USUAL, axis=0, method="higher") * (1 + _ROUNDING))

    def suspects(self, sensitivities: Floats) -> list[int]:
        """Apart from the shortlist."""
        unusual = np.any(sensitivities > self.usual, axis=1)
        unusual[self.shortlist] = False
        return np.flatnonzero(unusual).tolist()
