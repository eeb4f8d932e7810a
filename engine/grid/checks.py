"""What every network must satisfy before it is solved, whichever format it came from."""

from dataclasses import replace

import numpy as np

from engine.arrays import Bools
from engine.errors import InputError
from engine.grid.network import DEAD, SLACK, Network, name_some
from engine.grid.topology import islands

MAX_BUSES = 200_000


def check_network(network: Network) -> tuple[Network, list[str]]:
    """Refuse what cannot be solved, switch off what no slack feeds, and say what was assumed."""
    if network.bus_count > MAX_BUSES:
        raise InputError(f"The case has {network.bus_count:,} buses. The limit is {MAX_BUSES:,}.")
    network = _switch_off(network, network.buses.kind == DEAD)
    _refuse_bad_values(network)
    unfed = _unfed_buses(network)
    warnings = []
    if unfed.any():
        warnings.append(
            f"No slack bus feeds {_names(network.bus_names, unfed)}. They are left out, "
            f"with {network.buses.load_mva.real[unfed].sum():,.1f} MW of load."
        )
        network = _switch_off(network, unfed)
    if (ends := network.buses.fixed_mva != 0).any():
        warnings.append(f"DC lines are held at the power given in the file, at {_names(network.bus_names, ends)}.")
    units = network.generators
    last_setpoint = np.zeros(network.bus_count)
    last_setpoint[units.bus[units.in_service]] = units.vm_set_pu[units.in_service]
    if (overruled := units.in_service & (abs(units.vm_set_pu - last_setpoint[units.bus]) > 1e-6)).any():
        warnings.append(
            "Units on one bus have different voltage setpoints. The last one's is used, "
            f"in place of that of {_names(network.generator_names, overruled)}."
        )
    return network, warnings


def _names(names: list[str], chosen: Bools) -> str:
    return name_some(names[index] for index in np.flatnonzero(chosen))


def _switch_off(network: Network, dead: Bools) -> Network:
    branches, units = network.branches, network.generators
    return replace(
        network,
        buses=replace(network.buses, kind=np.where(dead, DEAD, network.buses.kind).astype(np.int8)),
        branches=replace(branches, in_service=branches.in_service & ~dead[branches.from_bus] & ~dead[branches.to_bus]),
        generators=replace(units, in_service=units.in_service & ~dead[units.bus]),
    )


def _refuse_bad_values(network: Network) -> None:
    branches, units = network.branches, network.generators
    for bad, problem in (
        (abs(branches.impedance_pu) < 1e-12, "Zero impedance"),
        (branches.from_bus == branches.to_bus, "Both ends on one bus"),
        (abs(np.log10(abs(branches.tap))) > 1, "A tap ratio outside 0.1 to 10 pu"),
    ):
        if (bad & branches.in_service).any():
            raise InputError(f"{problem}: {_names(network.branch_names, bad & branches.in_service)}.")
    no_range = (units.q_min_mvar > units.q_max_mvar) | np.isposinf(units.q_min_mvar) | np.isneginf(units.q_max_mvar)
    regulating = units.in_service & (network.buses.kind[units.bus] > 1)
    for bad, problem in (
        (no_range, "Qmin is above Qmax"),
        ((units.vm_set_pu < 0.5) | (units.vm_set_pu > 2), "A voltage setpoint outside 0.5 to 2 pu"),
    ):
        if (bad & regulating).any():
            raise InputError(f"{problem}: {_names(network.generator_names, bad & regulating)}.")


def _unfed_buses(network: Network) -> Bools:
    kind, units = network.buses.kind, network.generators
    slack = kind == SLACK
    if not slack.any():
        raise InputError("The case has no slack bus. Give the bus of one generator type 3.")
    has_unit = np.bincount(units.bus[units.in_service], minlength=network.bus_count) > 0
    island = islands(network, network.branches.in_service)
    fed = np.isin(island, island[slack & has_unit])
    if (idle := slack & ~fed).any():
        raise InputError(f"The slack, {_names(network.bus_names, idle)}, has no generator in service.")
    unfed: Bools = ~fed & (kind != DEAD)
    if unfed.sum() > fed.sum() or fed.sum() < 2:
        raise InputError(
            f"The slack, {_names(network.bus_names, slack)}, is cut off from most of the network, "
            f"such as {_names(network.bus_names, unfed | (kind == DEAD))}."
        )
    return unfed
