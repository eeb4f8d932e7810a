"""How much each bus, branch and generator takes part in the collapse modes."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from engine.arrays import Array, Floats
from engine.grid.network import DEAD, Network
from engine.powerflow.solver import Curve
from engine.powerflow.system import System
from engine.voltage.modes import critical_mode

_MAX_PACKED = 2000


@dataclass
class Participation:
    """Summed over the noses of many curves, since outages have different weak areas."""

    buses: Floats
    branches: Floats
    generators: Floats
    cut_off: Floats
    """On how many of the curves each bus is dead."""
    curves: Floats

    @classmethod
    def none(cls, network: Network) -> "Participation":
        sizes = network.bus_count, len(network.branch_names), len(network.generator_names), network.bus_count, 1
        return cls(*map(np.zeros, sizes))

    def pack(self) -> dict[str, Array]:
        """Without the many elements that take next to no part, which would outweigh everything else that is stored."""
        packed: dict[str, Array] = {}
        for name, values in vars(self).items():
            rows = np.flatnonzero(values)
            rows = rows if name == "cut_off" else rows[np.argsort(-values[rows], kind="stable")[:_MAX_PACKED]]
            packed |= {f"{name}_rows": rows.astype(np.int32), name: values[rows]}
        return packed

    def merge(self, packed: Mapping[str, Array]) -> None:
        for name, values in vars(self).items():
            values[packed[f"{name}_rows"]] += packed[name]

    def add_cut_off(self, curve: Curve) -> None:
        self.cut_off += curve.scenario.kind == DEAD

    def add(self, system: System, curve: Curve, *, by_share: bool = False) -> None:
        """A nose's weakest bus counts 1. `by_share`, all its buses together do, so a wide mode hides no narrow one."""
        self.curves += 1
        self.add_cut_off(curve)
        if mode := critical_mode(system, curve):
            buses = abs(mode.buses)
            self.buses += np.nan_to_num(buses / (buses.sum() if by_share else buses.max()))
            self.branches += np.nan_to_num(abs(mode.branches))
            self.generators += np.nan_to_num(abs(mode.generators))
