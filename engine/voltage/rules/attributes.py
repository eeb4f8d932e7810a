"""The attributes that voltage rules may test: readings of the key elements, and what an operator derives from them."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from engine.arrays import Bools, Ints
from engine.grid.describing import bus_title
from engine.grid.network import PQ, Network
from engine.grid.selection import Interface, between
from engine.measurements.attributes import Attribute
from engine.measurements.quantities import in_words, measured, split
from engine.powerflow.system import System
from engine.voltage.sums import interface_flow, reactive_capability, reactive_reserve

_MAX_FLOWS = 30
_LARGEST_UNITS = 5
_MAX_UNITS = 20
_MAX_SUMMED = 60
_MAX_PLANTS = 10
_MAX_AREAS = 4
_NO_LIMIT_MVAR = 1e4


@dataclass(frozen=True)
class Keys:
    """The key elements, each list weakest first, and the measurements that there are."""

    buses: Ints
    branches: Ints
    generators: Ints
    always_live: Bools
    is_metered: Callable[[str], bool] = lambda measurement: True


def published_attributes(system: System, keys: Keys) -> list[Attribute]:
    """The key buses' voltages and angles, and the key branches' and units' reactive power."""
    network = system.network
    found = [_reading(network, "bus", bus, "vm_pu") for bus in _buses(network, keys)]
    found += [
        _titled(network, _angle_difference(network.bus_names[bus], network.bus_names[reference]), bus)
        for bus, reference in _angles(system, keys)
    ]
    found += [_reading(network, "branch", row, "q_mvar") for row in _branches(network, keys)]
    found += [_reading(network, "gen", unit, "q_mvar") for unit in _units(network, keys)]
    return _metered(found, keys)


def operating_attributes(system: System, keys: Keys, interfaces: Sequence[Interface] = ()) -> list[Attribute]:
    """Those, with active power, the weak buses' voltages together, reactive reserves and interface flows."""
    network = system.network
    found = [_reading(network, "branch", row, "p_mw") for row in _branches(network, keys)]
    found = _metered(found, keys)[:_MAX_FLOWS]
    found += [*_outputs(network, keys), *_weak_area(system, keys), *_reserves(network, keys)]
    found += [interface_flow(network, interface) for interface in interfaces]
    found += [_of_key_buses(interface_flow(network, ties)) for ties in _ties(network, keys)]
    return _each_once(published_attributes(system, keys) + _metered(found, keys))


def everyday_attributes(
    system: System, keys: Keys, interfaces: Sequence[Interface], sink: Sequence[int]
) -> list[Attribute]:
    """Those, with what shows which units run, and the flows into the sink."""
    network = system.network
    units = _units(network, keys)
    found = _largest_outputs(network, keys)[:_MAX_UNITS]
    found += [_reading(network, "gen", unit, "status") for unit in units]
    found += _of_units(network, "key_generators", "key units", units, keys)
    if len(sink):
        found += _of_sink(network, np.isin(np.arange(network.bus_count), sink), keys)
    return _each_once(operating_attributes(system, keys, interfaces) + _metered(found, keys))


def _each_once(attributes: Sequence[Attribute]) -> list[Attribute]:
    return list({each.name: each for each in attributes}.values())


def _metered(attributes: Sequence[Attribute], keys: Keys) -> list[Attribute]:
    return [attribute for attribute in attributes if all(map(keys.is_metered, attribute.inputs))]


def _buses(network: Network, keys: Keys) -> Ints:
    return keys.buses[~network.inner_buses[keys.buses]]


def _branches(network: Network, keys: Keys) -> Ints:
    return keys.branches[network.can_be_metered[keys.branches]]


def _units(network: Network, keys: Keys) -> Ints:
    """A unit at its limit takes no part in the mode, yet its output shows how near the limit it was."""
    units = network.generators
    rows = np.array(list(dict.fromkeys([*keys.generators, *np.flatnonzero(np.isin(units.bus, keys.buses))])), np.int64)
    return rows[units.in_service[rows] & (network.buses.kind[units.bus[rows]] != PQ)]


def _angles(system: System, keys: Keys) -> list[tuple[int, int]]:
    """Angles mean something only as differences. These are taken to the best-connected bus of the same island."""
    network = system.network
    usable = keys.always_live & ~network.inner_buses & [keys.is_metered(f"{bus}.va_deg") for bus in network.bus_names]
    links = np.where(usable, np.diff(system.pattern.row_start)[system.place] + 1, 0)
    pairs = [(bus, int((links * (system.island == system.island[bus])).argmax())) for bus in keys.buses if usable[bus]]
    return [(bus, reference) for bus, reference in pairs if bus != reference]


def _joint(name: str, label: str, unit: str, inputs: Sequence[str], operation: str) -> list[Attribute]:
    return [Attribute(name, label, unit, tuple(inputs), operation)] if len(inputs) > 1 else []


def _weak_area(system: System, keys: Keys) -> Iterator[Attribute]:
    names = system.network.bus_names
    voltages = list(filter(keys.is_metered, (f"{names[bus]}.vm_pu" for bus in _buses(system.network, keys))))
    for word, counts in (("lowest", (5, 20, len(voltages))), ("mean", (3, 5, 10, 20, len(voltages)))):
        for count in sorted({min(count, len(voltages)) for count in counts}):
            label = f"{word.capitalize()} voltage of the top {count} key buses"
            yield from _joint(f"weakest.{count}.{word}_vm_pu", label, "pu", voltages[:count], f"{word}_live")
    angles = _angles(system, keys)
    spread = [f"{names[bus]}.va_deg" for bus, reference in angles if reference == angles[0][1]]
    yield from _joint(
        "weakest.angle_spread_deg", f"Angle spread of {len(spread)} key buses", "°", spread, "angle_spread"
    )


def _largest_outputs(network: Network, keys: Keys) -> list[Attribute]:
    units = network.generators
    largest = np.argsort(-units.p_mw * units.in_service, kind="stable")[: (units.in_service & (units.p_mw > 0)).sum()]
    return _metered([_reading(network, "gen", unit, "p_mw") for unit in largest[: 4 * _MAX_SUMMED]], keys)


def _outputs(network: Network, keys: Keys) -> Iterator[Attribute]:
    outputs = _largest_outputs(network, keys)
    yield from outputs[:_LARGEST_UNITS]
    names = [output.name for output in outputs[:_MAX_SUMMED]]
    yield from _joint("largest_generators.p_mw", f"Total output of the {len(names)} largest units", "MW", names, "sum")
    names = [
        each.name for each in _metered([_reading(network, "gen", u, "q_mvar") for u in _units(network, keys)], keys)
    ]
    label = f"Total reactive power of {len(names)} key generators"
    yield from _joint("key_generators.q_mvar", label, "Mvar", names, "sum")


def _reserves(network: Network, keys: Keys) -> Iterator[Attribute]:
    """Of the key plants, and of the key units in each area. A unit with no limit has no reserve to speak of."""
    units = network.generators
    names = network.generator_names
    rows = [
        row
        for row in _units(network, keys)
        if units.q_max_mvar[row] < _NO_LIMIT_MVAR and keys.is_metered(f"{names[row]}.q_mvar")
    ]
    plants = units.bus[rows]
    areas = network.buses.area[units.bus[rows]]

    for bus in list(dict.fromkeys(plants.tolist()))[:_MAX_PLANTS]:
        name = network.bus_names[bus]
        label = f"Reactive reserve of the plant at {in_words(network.bus_names[network.outer_bus[bus]]).lower()}"
        yield reactive_reserve(network, name, label, np.compress(plants == bus, rows))
    for area in list(dict.fromkeys(areas.tolist()))[:_MAX_AREAS]:
        if len(chosen := np.compress(areas == area, rows)) > 1:
            label = f"Reactive reserve of {len(chosen)} key units in area {area}"
            yield reactive_reserve(network, f"area.{area}", label, chosen)


def _of_units(network: Network, name: str, title: str, rows: Ints, keys: Keys) -> Iterator[Attribute]:
    """What a group of units could give of reactive power as it runs, and what of that is left."""
    units = network.generators
    names = network.generator_names
    limited = rows[(units.q_max_mvar[rows] < _NO_LIMIT_MVAR) & (units.q_max_mvar[rows] > units.q_min_mvar[rows])]
    largest = limited[np.argsort(-units.q_max_mvar[limited], kind="stable")[:_MAX_SUMMED]]
    known = [row for row in largest if keys.is_metered(f"{names[row]}.status")]
    if len(known) > 1:
        yield reactive_capability(network, name, f"Running reactive capability of {len(known)} {title}", known)
        yield reactive_reserve(network, name, f"Reactive reserve of {len(known)} {title}", known)


def _of_sink(network: Network, inside: Bools, keys: Keys) -> Iterator[Attribute]:
    """The flows into it, and what its units give and could give."""
    ties = between(network, "into the sink", ~inside, inside)
    if len(ties.branches):
        yield interface_flow(network, ties)
        yield interface_flow(network, ties, "q_mvar")
    for row in ties.branches[:_MAX_FLOWS]:
        yield from (_reading(network, "branch", row, quantity) for quantity in ("p_mw", "q_mvar"))
    units = network.generators
    rows = np.flatnonzero(inside[units.bus])
    rows = rows[np.argsort(-units.p_max_mw[rows], kind="stable")[:_MAX_SUMMED]]
    outputs = [f"{network.generator_names[row]}.p_mw" for row in rows if units.p_max_mw[row] > 0]
    yield from _joint("sink.p_mw", f"Total output of {len(outputs)} units in the sink", "MW", outputs, "sum")
    yield from _of_units(network, "sink", "units in the sink", rows, keys)
    for row in rows[:_MAX_UNITS]:
        yield from (_reading(network, "gen", row, quantity) for quantity in ("p_mw", "q_mvar", "status"))


def _of_key_buses(flow: Attribute) -> Attribute:
    """A page's "weakest bus" is that of one curve. The flow's name stays, since it heads a column of the samples."""
    return replace(flow, label=re.sub(r"(\d+) weakest buses", r"top \1 key buses", flow.label))


def _ties(network: Network, keys: Keys) -> Iterator[Interface]:
    """Between the areas that hold key buses, and into the weakest buses."""
    area = network.buses.area
    for first, second in combinations(list(dict.fromkeys(area[keys.buses].tolist()))[:_MAX_AREAS], 2):
        ties = between(network, f"from area {first} to area {second}", area == first, area == second)
        yield from [ties] if 1 < len(ties.branches) <= 12 else []
    for count in sorted({min(count, len(keys.buses)) for count in (3, 10)}):
        weak = np.isin(np.arange(network.bus_count), keys.buses[:count])
        ties = between(network, f"into the {count} weakest buses", ~weak, weak)
        yield from [ties] if 1 < len(ties.branches) <= 12 else []


def _reading(network: Network, kind: str, row: int, quantity: str) -> Attribute:
    if kind == "bus":
        return _titled(network, measured(network.bus_names[row], quantity), row)
    if kind == "gen":
        return _titled(network, measured(network.generator_names[row], quantity), network.generators.bus[row])
    ends = network.branches.from_bus[row], network.branches.to_bus[row]
    return _titled(network, measured(network.branch_names[row], quantity), *ends)


def _titled(network: Network, attribute: Attribute, *buses: int) -> Attribute:
    """With the buses' names, where the case has them: "Bus 613 (GLEN) voltage"."""
    title = " – ".join(filter(None, (bus_title(network, bus) for bus in buses)))
    element = in_words(split(attribute.inputs[0])[0])
    return replace(attribute, label=attribute.label.replace(element, f"{element} ({title})", 1)) if title else attribute


def _angle_difference(bus: str, reference: str) -> Attribute:
    label = f"{in_words(bus)} angle relative to {in_words(reference).lower()}"
    return Attribute(
        f"{bus}.va_deg-{reference}.va_deg", label, "°", (f"{bus}.va_deg", f"{reference}.va_deg"), "angle_difference"
    )
