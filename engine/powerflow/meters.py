"""Reads named measurements off solved points."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from engine.arrays import Array, Floats, Ints
from engine.grid.network import Network
from engine.measurements.quantities import QUANTITIES, split
from engine.powerflow.quantities import Quantities

# Meter errors suit a transmission grid. Below this much load, those of power shrink with the grid.
_FULL_SIZE_MW = 1000.0
_POWER = "power"
_POWERS = "p_mw", "q_mvar", "load_mw", "load_mvar"


class Meters:
    def __init__(self, network: Network, measurements: Sequence[str]) -> None:
        self.measurements = list(measurements)
        tables = network.bus_names, network.branch_names, network.generator_names
        row = {name: position for names in tables for position, name in enumerate(names)}
        grouped = defaultdict(list)
        for column, (element, quantity) in enumerate(map(split, measurements)):
            # An element's MW and Mvar come from one calculation.
            read_as = _POWER if quantity in _POWERS else quantity
            grouped[element.partition(".")[0], read_as].append((column, row[element], quantity.endswith("_mvar")))
        self._groups = {key: np.array(entries).T.copy() for key, entries in grouped.items()}
        size = min(float(abs(network.buses.load_mva.real).sum()) / _FULL_SIZE_MW, 1.0)
        kinds = [QUANTITIES[split(name)[1]] for name in measurements]
        self.error_sd = np.array([error * (size if unit in ("MW", "Mvar") else 1) for _, unit, error in kinds])

    @classmethod
    def of_known(cls, network: Network, measurements: Sequence[str]) -> "Meters":
        """Leaving out those whose elements the network lacks."""
        elements = {*network.bus_names, *network.branch_names, *network.generator_names}
        return cls(network, [name for name in measurements if split(name)[0] in elements])

    def read(self, solved: Quantities) -> Floats:
        """One row per point, one column per measurement."""
        readings = np.empty((len(solved.k), len(self.error_sd)))
        for (kind, quantity), (columns, rows, is_reactive) in self._groups.items():
            values = _read(solved, kind, quantity, rows)
            readings[:, columns] = np.where(is_reactive, values.imag, values.real) if quantity == _POWER else values
        return readings


def _read(solved: Quantities, kind: str, quantity: str, rows: Ints) -> Array:
    if quantity == "status":
        return (solved.scenario.closed if kind == "branch" else solved.scenario.running)[rows]
    if quantity == "vm_set_pu":
        return solved.scenario.schedule.vm_set_pu[rows]
    if quantity == "shunt_mvar":
        return solved.shunt_mvar[:, rows]
    if quantity in ("vm_pu", "va_deg"):
        return (solved.vm_pu if quantity == "vm_pu" else solved.va_deg).take(rows, axis=1)
    if kind == "branch":
        return solved.branch_mva(rows)
    return (solved.load_mva if kind == "bus" else solved.generator_mva).take(rows, axis=1)
