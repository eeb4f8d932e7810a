"""Machine and exciter figures for the New England 39-bus system, all on 100 MVA."""

from engine.errors import InputError
from engine.grid.network import MACHINE, Network
from engine.transient.dyr import DynamicData, Record

SOURCE = (
    "Two-axis machines as published by Athay, Podmore and Virmani (1979) and Pai (1989), taken from the Power System "
    "Toolbox's datane.m, with X'q from the IEEE PES-TR18 benchmark as OpenIPSL gives it. IEEE DC1 exciters from "
    "datane.m. The machine at bus 39 stands for the rest of the grid and has no exciter. There are no governors."
)
_MACHINES = {
    # T'do T'qo H D Xd Xq X'd X'q
    30: "10.2 0 42.0 0 0.1 0.069 0.031 0.069",
    31: "6.56 1.5 30.3 0 0.295 0.282 0.0697 0.170",
    32: "5.7 1.5 35.8 0 0.2495 0.237 0.0531 0.0876",
    33: "5.69 1.5 28.6 0 0.262 0.258 0.0436 0.166",
    34: "5.4 0.44 26.0 0 0.67 0.62 0.132 0.166",
    35: "7.3 0.4 34.8 0 0.254 0.241 0.05 0.0814",
    36: "5.66 1.5 26.4 0 0.295 0.292 0.049 0.186",
    37: "6.7 0.41 24.3 0 0.290 0.280 0.057 0.0911",
    38: "4.79 1.96 34.5 0 0.2106 0.205 0.057 0.0587",
    39: "7.0 0.7 500 0 0.02 0.019 0.006 0.008",
}
_EXCITERS = {
    # TR KA TA TB TC VRMAX VRMIN KE TE KF TF SWITCH E1 SE(E1) E2 SE(E2)
    30: "0 5 0.06 0 0 5 -5 -0.05 0.25 0.04 1 0 1.7 0.5 3 2",
    31: "0 6.2 0.05 0 0 5 -5 0.63 0.41 0.06 0.5 0 3 0.66 4 0.88",
    32: "0 5 0.06 0 0 5 -5 -0.02 0.5 0.08 1 0 3 0.13 4 0.34",
    33: "0 5 0.06 0 0 5 -5 -0.05 0.5 0.08 1 0 3 0.08 4 0.31",
    34: "0 40 0.02 0 0 10 -10 -0.04 0.785 0.03 1 0 3 0.03 4 0.91",
    35: "0 5 0.02 0 0 5 -5 1 0.471 0.08 1.25 0 3 0.08 4 0.25",
    36: "0 40 0.02 0 0 6.5 -6.5 1 0.73 0.03 1 0 3 0.03 4 0.74",
    37: "0 5 0.02 0 0 5 -5 -0.05 0.528 0.09 1.26 0 3 0.09 4 0.28",
    38: "0 40 0.02 0 0 10.5 -10.5 1 1.4 0.03 1 0 3 0.03 4 0.85",
}
# A bus to which each machine's own is joined.
_NEIGHBOURS = dict(zip(_MACHINES, (2, 6, 10, 19, 20, 22, 23, 25, 29, 1), strict=True))


def is_new_england(network: Network) -> bool:
    """Whether it has that system's bus numbers, with one unit on each of buses 30 to 39, joined as they are there."""
    ids, branches, units = network.buses.id, network.branches, network.generators
    if network.bus_count != 39 or set(ids.tolist()) != {str(bus) for bus in range(1, 40)}:
        return False
    joined = set(map(frozenset, zip(ids[branches.from_bus].tolist(), ids[branches.to_bus].tolist(), strict=True)))
    return sorted(ids[units.bus[units.kind == MACHINE]].tolist()) == [str(bus) for bus in _MACHINES] and all(
        frozenset(map(str, pair)) in joined for pair in _NEIGHBOURS.items()
    )


def new_england_records(network: Network) -> DynamicData:
    if not is_new_england(network):
        raise InputError("The published New England figures fit only a case with its 39 buses and 10 units.")
    units = network.generators
    machines = units.kind == MACHINE
    unit_at = dict(zip(network.buses.id[units.bus[machines]].tolist(), units.unit[machines].tolist(), strict=True))
    records = [
        Record(str(bus), model, unit_at[str(bus)], tuple(figures.split()))
        for model, table in (("TWOAXIS", _MACHINES), ("IEEEX1", _EXCITERS))
        for bus, figures in table.items()
    ]
    return DynamicData(records, base_mva=100.0)
