"""The attributes that voltage rules may test, chosen by participation in the collapse modes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import Array, Bools, Floats, Ints
from engine.grid.describing import bus_title
from engine.grid.measurements import in_words, measured, split
from engine.grid.network import DEAD, PQ, Network
from engine.learn.attributes import Attribute
from engine.powerflow.solver import Curve
from engine.powerflow.system import System
from engine.voltage.modes import critical_mode

_MOST_PACKED = 2000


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
            rows = rows if name == "cut_off" else rows[np.argsort(-values[rows], kind="stable")[:_MOST_PACKED]]
            packed |= {f"{name}_rows": rows.astype(np.int32), name: values[rows]}
        return packed

    def merge(self, packed: Mapping[str, Array]) -> None:
        for name, values in vars(self).items():
            values[packed[f"{name}_rows"]] += packed[name]

    def add(self, system: System, curve: Curve) -> None:
        self.curves += 1
        self.cut_off += curve.scenario.kind == DEAD
        if mode := critical_mode(system, curve):
            # Each nose counts alike, whether its mode lies in one bus or is spread over hundreds.
            self.buses += np.nan_to_num(abs(mode.buses) / abs(mode.buses).max())
            self.branches += np.nan_to_num(abs(mode.branches))
            self.generators += np.nan_to_num(abs(mode.generators))


def candidates(
    system: System, buses: Ints, branches: Ints, generators: Ints, *, always_live: Bools, derived: bool
) -> list[Attribute]:
    """The key buses' voltages and angles, and the key branches' and units' reactive power; each list weakest first."""
    network, names = system.network, system.network.bus_names
    units = network.generators
    buses = buses[~network.star_buses[buses]]  # No meter can read a transformer's star point.
    branches = branches[~network.star_buses[network.branches.from_bus[branches]]]
    # A unit at its limit takes no part in the mode, yet its output shows how near the limit it was.
    generators = np.union1d(generators, np.flatnonzero(np.isin(units.bus, buses)))
    generators = generators[units.in_service[generators] & (network.buses.kind[units.bus[generators]] != PQ)]
    found = [_titled(network, measured(names[bus], "vm_pu"), bus) for bus in buses]
    angles = [
        (bus, reference)
        for bus in buses
        if always_live[bus] and bus != (reference := _reference(system, bus, always_live))
    ]
    found += [_titled(network, _angle_difference(names[bus], names[reference]), bus) for bus, reference in angles]
    ends = np.column_stack([network.branches.from_bus, network.branches.to_bus])
    found += [_titled(network, measured(network.branch_names[row], "q_mvar"), *ends[row]) for row in branches]
    outputs = [
        _titled(network, measured(network.generator_names[unit], "q_mvar"), units.bus[unit]) for unit in generators
    ]
    if not derived:
        return found + outputs

    def joint(name: str, label: str, unit: str, inputs: list[str], operation: str) -> list[Attribute]:
        return [Attribute(name, label, unit, tuple(inputs), operation)] if len(inputs) > 1 else []

    voltages = [f"{names[bus]}.vm_pu" for bus in buses]
    for count in sorted({min(count, len(buses)) for count in (5, 20, len(buses))}):
        label = f"Lowest voltage of the {count} weakest buses"
        found += joint(f"weakest.{count}.lowest_vm_pu", label, "pu", voltages[:count], "lowest_live")
    spread = [f"{names[bus]}.va_deg" for bus, reference in angles if reference == angles[0][1]]
    found += joint("weakest.angle_spread_deg", f"Angle spread of {len(spread)} weak buses", "°", spread, "angle_spread")
    label = f"Total reactive power of {len(outputs)} key generators"
    return found + outputs + joint("key_generators.q_mvar", label, "Mvar", [unit.name for unit in outputs], "sum")


def _titled(network: Network, attribute: Attribute, *buses: int) -> Attribute:
    """With the buses' names, where the case has them: "Bus 613 (GLEN) voltage"."""
    title, element = (
        " – ".join(filter(None, (bus_title(network, bus) for bus in buses))),
        in_words(split(attribute.inputs[0])[0]),
    )
    return replace(attribute, label=attribute.label.replace(element, f"{element} ({title})", 1)) if title else attribute


def _reference(system: System, bus: int, always_live: Bools) -> int:
    """Angles mean something only as differences. These are taken to the best-connected bus of the same island."""
    neighbours = np.diff(system.pattern.row_start)[system.place]
    return int(
        np.where(
            always_live & ~system.network.star_buses & (system.island == system.island[bus]), neighbours + 1, 0
        ).argmax()
    )


def _angle_difference(bus: str, reference: str) -> Attribute:
    label = f"{in_words(bus)} angle relative to {in_words(reference).lower()}"
    return Attribute(
        f"{bus}.va_deg-{reference}.va_deg", label, "°", (f"{bus}.va_deg", f"{reference}.va_deg"), "angle_difference"
    )
