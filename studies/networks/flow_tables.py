"""The tables and the summary of a network at one operating point."""

from typing import Any

import numpy as np

from engine.arrays import Texts
from engine.grid.formats.exporting import finite_or_nan
from engine.grid.network import DEAD, PQ, PV, SLACK, Network
from engine.powerflow.newton import Point
from engine.powerflow.quantities import Quantities
from engine.powerflow.solver import Solver

Tables = dict[str, dict[str, Any]]
_KINDS = {PQ: "load", PV: "regulated", SLACK: "slack", DEAD: "isolated"}


def group_labels(network: Network) -> tuple[Texts, Texts]:
    """Each bus's area and zone, as its number and any name."""
    buses = network.buses
    area, zone = (
        np.strings.strip(numbers.astype(str) + " " + np.where(names == numbers.astype(str), "", names))
        for numbers, names in ((buses.area, buses.area_name), (buses.zone, buses.zone_name))
    )
    return area, zone


def _between(first: Texts, second: Texts) -> Texts:
    return np.where(first == second, first, first + " – " + second)


def flow_tables(solver: Solver, point: Point | None) -> Tables:
    """Without a point, the solved columns are empty."""
    network = solver.network
    buses = network.buses
    branches = network.branches
    units = network.generators
    live = buses.kind != DEAD
    every_branch = np.arange(len(branches.from_bus))
    vm, va = np.full((2, network.bus_count), np.nan)
    sent, received = np.full((2, len(every_branch)), complex(np.nan, np.nan))
    output = np.full(len(units.bus), complex(np.nan, np.nan))
    limit = np.zeros(len(units.bus), int)
    if point is not None:
        solved = Quantities(solver.system, solver.intact, [point])
        vm[live], va[live] = solved.vm_pu[0, live], solved.va_deg[0, live]
        sent, received = (solved.branch_mva(every_branch, end=end)[0] for end in (0, 1))
        output = solved.generator_mva[0]
        limit = point.limit[solver.system.place[units.bus]] * units.in_service
    rating = np.where((branches.rating_mva > 0) & (branches.rating_mva < np.inf), branches.rating_mva, np.nan)
    area, zone = group_labels(network)
    return {
        "buses": {
            "bus": buses.id,
            "vm_pu": vm,
            "va_deg": va,
            "name": buses.name,
            "type": np.select(
                [network.star_buses, network.inner_buses],
                ["star point", "compensator"],
                np.array([_KINDS[kind] for kind in buses.kind.tolist()]),
            ),
            "base_kv": buses.base_kv,
            "area": buses.area,
            "area_name": buses.area_name,
            "zone": buses.zone,
            "zone_name": buses.zone_name,
            "load_mw": buses.load_mva.real,
            "load_mvar": buses.load_mva.imag,
            "violation": np.select([vm < buses.vm_min_pu - 1e-6, vm > buses.vm_max_pu + 1e-6], ["low", "high"], ""),
        },
        "branches": {
            "branch": network.branch_names,
            "from_name": buses.name[branches.from_bus],
            "to_name": buses.name[branches.to_bus],
            "in_service": branches.in_service,
            "p_mw": sent.real,
            "q_mvar": sent.imag,
            "loss_mw": (sent + received).real,
            "rating_mva": rating,
            "emergency_mva": finite_or_nan(np.where(branches.emergency_mva > 0, branches.emergency_mva, np.nan)),
            "loading_pct": 100 * np.maximum(abs(sent), abs(received)) / rating,
            "type": np.where(
                branches.part_of != "", "winding", np.array(["line", "transformer", "switch", "link"])[branches.kind]
            ),
            "from_kv": buses.base_kv[branches.from_bus],
            "to_kv": buses.base_kv[branches.to_bus],
            "area": _between(area[branches.from_bus], area[branches.to_bus]),
            "zone": _between(zone[branches.from_bus], zone[branches.to_bus]),
            "name": branches.name,
            "r_pu": branches.impedance_pu.real,
            "x_pu": branches.impedance_pu.imag,
        },
        "generators": {
            "generator": network.generator_names,
            "name": units.name,
            "bus_name": buses.name[units.bus],
            "type": np.array(["", "STATCOM", "SVC"])[units.kind],
            "base_kv": buses.base_kv[units.bus],
            "area": area[units.bus],
            "zone": zone[units.bus],
            "in_service": units.in_service,
            "p_mw": output.real,
            "q_mvar": output.imag,
            "minimum_mw": units.p_min_mw,
            "rating_mw": finite_or_nan(units.p_max_mw),
            "cost_per_mwh": units.cost_per_mwh,
            "q_min_mvar": finite_or_nan(units.q_min_mvar),
            "q_max_mvar": finite_or_nan(units.q_max_mvar),
            "vm_set_pu": units.vm_set_pu,
            "regulates_bus": np.where(network.regulates_remotely, buses.id[units.regulated_bus], ""),
            "at_limit": np.array(["", "Qmax", "Qmin"])[limit],
        },
    }


def flow_summary(network: Network, tables: Tables) -> dict[str, Any]:
    buses = tables["buses"]
    branches = tables["branches"]
    units = tables["generators"]
    summary = {
        "buses": int((~network.inner_buses).sum()),
        "branches": len(branches["branch"]),
        "generators": len(units["generator"]),
        "load_mw": float(buses["load_mw"][network.buses.kind != DEAD].sum()),
        "solved": not np.isnan(buses["vm_pu"]).all(),
    }
    if not summary["solved"]:
        return summary
    vm = np.where(network.inner_buses, np.nan, buses["vm_pu"])
    return summary | {
        "loss_mw": float(branches["loss_mw"].sum()),
        "lowest_vm_pu": float(np.nanmin(vm)),
        "lowest_bus": str(buses["bus"][np.nanargmin(vm)]),
        "voltage_violations": int((buses["violation"] != "").sum()),
        "overloads": int((branches["loading_pct"] > 100).sum()),
    }
