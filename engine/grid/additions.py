"""New equipment, written as changes: bus.14.added_shunt_mvar, gen.14-SVC.q_max_mvar, branch.21-22-2.x_pu."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from engine.errors import InputError
from engine.grid.changes import MAX_POWER, RANGES
from engine.grid.elements import Elements
from engine.grid.formats.draft import Draft, table_from
from engine.grid.network import DEAD, LINE, PV, SVC, TRANSFORMER, Branches, Generators, Network, joined
from engine.grid.topology import islands
from engine.measurements.quantities import split

# A name with one of these quantities adds its element.
ADDING = {
    "bus": ("added_shunt_mvar",),
    "gen": ("q_max_mvar", "q_min_mvar"),
    "branch": ("x_pu", "r_pu", "b_pu", "rating_mva"),
}
_RANGES = RANGES | {"x_pu": (-100, 100), "r_pu": (-100, 100), "b_pu": (-100, 100), "rating_mva": (0, MAX_POWER)}
_NAMING = "A new circuit is named as branch.21-22-2, with an id of one or two letters or digits."


class Additions:
    """Takes those of the changes that add something. Raises InputError for one that makes no sense."""

    def __init__(self, network: Network, changes: Mapping[str, float]) -> None:
        self._network = network
        self._elements = Elements(network)
        self._island = islands(network, network.branches.in_service)
        self._new = Draft(network.base_mva)
        self._shunt_mvar = np.zeros(network.bus_count)
        self.values: dict[str, float] = {}
        """All that was added, defaults too, as the network spells it."""
        self.rest = dict(changes)
        """The other changes. They may name the new circuits."""
        taps = {split(name)[0].casefold() for name in changes if name.lower().endswith((".tap_pu", ".shift_deg"))}
        for element, given in self._take().items():
            kind = element.partition(".")[0].lower()
            if kind == "bus":
                self._add_shunt(element, given["added_shunt_mvar"])
            elif existing := self._elements.find(element):
                raise InputError(
                    f"The network has {existing} already, and its {next(iter(given))} cannot be changed. "
                    "To add another, give it an id that is free."
                )
            elif kind == "gen":
                self._add_svc(element, given)
            else:
                self._add_circuit(element, given, has_tap=element.casefold() in taps)

    def with_circuits(self, network: Network) -> Network:
        return replace(network, branches=joined(network.branches, table_from(Branches, self._new.branches)))

    def with_compensation(self, network: Network) -> Network:
        svcs = table_from(Generators, self._new.generators)
        kind = network.buses.kind.copy()
        kind[svcs.bus] = np.maximum(kind[svcs.bus], PV)
        buses = replace(network.buses, kind=kind, shunt_mva=network.buses.shunt_mva + 1j * self._shunt_mvar)
        return replace(network, buses=buses, generators=joined(network.generators, svcs))

    def _take(self) -> dict[str, dict[str, float]]:
        """By element, the quantities that describe it. A new SVC's setpoint is its own, so that is one of them."""
        taken = defaultdict[str, dict[str, float]](dict)
        spellings: dict[str, str] = {}
        for setpoints in (False, True):
            for name, value in list(self.rest.items()):
                element, quantity = split(name)
                element = spellings.setdefault(element.casefold(), element) if "svc" in element.lower() else element
                quantity = quantity.lower()
                kind = element.partition(".")[0].lower()
                is_setpoint = setpoints and kind == "gen" and quantity == "vm_set_pu" and element in taken
                if quantity in ADDING.get(kind, ()) or is_setpoint:
                    low, high = _RANGES.get(quantity, (-MAX_POWER, MAX_POWER))
                    if not low <= value <= high:
                        raise InputError(f"{name[:200]} is {value:g}. It must be from {low:g} to {high:g}.")
                    if quantity in taken[element]:
                        raise InputError(f"There are two values for {name[:200]}.")
                    taken[element][quantity] = self.rest.pop(name)
        return taken

    def _bus(self, bus_id: str) -> int:
        network = self._network
        if (bus := self._elements.bus(bus_id)) is None:
            nearest = ", ".join(name for name in self._elements.nearest(f"bus.{bus_id}") if name.startswith("bus."))
            raise InputError(f"The network has no “bus.{bus_id[:200]}”. Nearest: {nearest or 'none'}.")
        if network.buses.kind[bus] == DEAD or network.inner_buses[bus]:
            raise InputError(f"Nothing can be added at bus.{bus_id}: it is out of service, or inside a device.")
        return bus

    def _note(self, element: str, values: Mapping[str, float]) -> None:
        if f"{element}.{next(iter(values))}" in self.values:
            raise InputError(f"{element} is added twice.")
        self.values |= {f"{element}.{quantity}": value for quantity, value in values.items()}

    def _add_shunt(self, element: str, mvar: float) -> None:
        bus = self._bus(element.partition(".")[2])
        self._note(self._network.bus_names[bus], {"added_shunt_mvar": mvar})
        self._shunt_mvar[bus] = mvar

    def _add_svc(self, element: str, given: Mapping[str, float]) -> None:
        bus_id, _, unit = element.partition(".")[2].rpartition("-")
        if not re.fullmatch(r"SVC\d?", unit := unit.upper()):
            raise InputError(f"The network has no “{element[:200]}”. A new SVC is named as gen.14-SVC or gen.14-SVC2.")
        bus = self._bus(bus_id)
        values = {"q_max_mvar": 0.0, "q_min_mvar": 0.0, "vm_set_pu": 1.0} | dict(given)
        if values["q_min_mvar"] >= values["q_max_mvar"]:
            raise InputError(
                f"{element} needs its most Mvar above its least, which is 0 if not given (`q_max_mvar`, `q_min_mvar`)."
            )
        self._note(f"gen.{self._network.buses.id[bus]}-{unit}", values)
        self._new.add_generator(bus, kind=SVC, unit=unit, **values)

    def _add_circuit(self, element: str, given: Mapping[str, float], *, has_tap: bool) -> None:
        network = self._network
        ends, _, circuit = element.partition(".")[2].rpartition("-")
        if "-" not in ends or not re.fullmatch("[A-Za-z0-9]{1,2}", circuit):
            raise InputError(f"The network has no “{element[:200]}”. {_NAMING}")
        start, end = map(self._bus, self._two_ids(ends[:200]))
        if start == end or self._island[start] != self._island[end]:
            raise InputError(f"{element} must join two buses of one island.")
        values = {"x_pu": 0.0, "r_pu": 0.0, "b_pu": 0.0, "rating_mva": 0.0} | dict(given)
        if not values["x_pu"]:
            raise InputError(f"{element} is a new circuit, so it needs a reactance that is not 0 (`{element}.x_pu`).")
        ids = network.buses.id
        if f"branch.{ids[end]}-{ids[start]}-{circuit}.x_pu" in self.values:
            raise InputError(f"{element} is added twice.")
        self._note(f"branch.{ids[start]}-{ids[end]}-{circuit}", values)
        self._new.add_branch(
            start,
            end,
            circuit=circuit,
            impedance_pu=complex(values["r_pu"], values["x_pu"]),
            inner_pu=(0.5j * values["b_pu"],) * 2,
            rating_mva=values["rating_mva"],
            kind=TRANSFORMER if has_tap or network.buses.base_kv[start] != network.buses.base_kv[end] else LINE,
        )

    def _two_ids(self, ends: str) -> tuple[str, str]:
        """A bus's id may hold a hyphen itself."""
        ways = [(ends[:at], ends[at + 1 :]) for at, sign in enumerate(ends) if sign == "-"] or [(ends, "")]
        return next((way for way in ways if None not in map(self._elements.bus, way)), ways[0])
