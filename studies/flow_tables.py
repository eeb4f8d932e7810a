"""The tables and the summary of a network at one operating point."""

from typing import Any

import numpy as np

from engine.grid.network import DEAD, PQ, PV, SLACK, Network
from engine.powerflow.newton import Point
from engine.powerflow.quantities import Quantities
from engine.powerflow.solver import Solver

Tables = dict[str, dict[str, Any]]
_KINDS = {PQ: "load", PV: "regulated", SLACK: "slack", DEAD: "isolated"}


def flow_tables(solver: Solver, point: Point | None) -> Tables:
    """Without a point, the solved columns are empty."""
    network = solver.network
    buses, branches, units = network.buses, network.branches, network.generators
    live, every_branch = buses.kind != DEAD, np.arange(len(branches.from_bus))
    vm, va = np.full((2, network.bus_count), np.nan)
    sent, received = np.full((2, len(every_branch)), complex(np.nan, np.nan))
    output, limit = np.full(len(units.bus), complex(np.nan, np.nan)), np.zeros(len(units.bus), int)
    if point is not None:
        solved = Quantities(solver.system, solver.intact, [point])
        vm[live], va[live] = solved.vm_pu[0, live], solved.va_deg[0, live]
        sent, received = (solved.branch_mva(every_branch, end=end)[0] for end in (0, 1))
        output, limit = solved.generator_mva[0], point.limit[solver.system.place[units.bus]] * units.in_service
    rating = np.where((branches.rating_mva > 0) & (branches.rating_mva < np.inf), branches.rating_mva, np.nan)
    return {
        "buses": {
            "bus": buses.id,
            "vm_pu": vm,
            "va_deg": va,
            "name": buses.name,
            "type": [_KINDS[kind] for kind in buses.kind.tolist()],
            "base_kv": buses.base_kv,
            "area": buses.area,
            "zone": buses.zone,
            "load_mw": buses.load_mva.real,
            "load_mvar": buses.load_mva.imag,
            "violation": np.select([vm < buses.vm_min_pu - 1e-6, vm > buses.vm_max_pu + 1e-6], ["low", "high"], ""),
        },
        "branches": {
            "branch": network.branch_names,
            "type": np.array(["line", "transformer", "switch"])[branches.kind],
            "in_service": branches.in_service,
            "r_pu": branches.impedance_pu.real,
            "x_pu": branches.impedance_pu.imag,
            "p_mw": sent.real,
            "q_mvar": sent.imag,
            "loss_mw": (sent + received).real,
            "rating_mva": rating,
            "loading_pct": 100 * np.maximum(abs(sent), abs(received)) / rating,
        },
        "generators": {
            "generator": network.generator_names,
            "in_service": units.in_service,
            "p_mw": output.real,
            "q_mvar": output.imag,
            "rating_mw": units.p_max_mw,
            "q_min_mvar": units.q_min_mvar,
            "q_max_mvar": units.q_max_mvar,
            "vm_set_pu": units.vm_set_pu,
            "at_limit": np.array(["", "Qmax", "Qmin"])[limit],
        },
    }


def flow_summary(network: Network, tables: Tables) -> dict[str, Any]:
    buses, branches, units = tables["buses"], tables["branches"], tables["generators"]
    summary = {
        "buses": network.bus_count,
        "branches": len(branches["branch"]),
        "generators": len(units["generator"]),
        "load_mw": float(buses["load_mw"][network.buses.kind != DEAD].sum()),
        "solved": not np.isnan(buses["vm_pu"]).all(),
    }
    if not summary["solved"]:
        return summary
    return summary | {
        "loss_mw": float(branches["loss_mw"].sum()),
        "lowest_vm_pu": float(np.nanmin(buses["vm_pu"])),
        "lowest_bus": str(buses["bus"][np.nanargmin(buses["vm_pu"])]),
        "voltage_violations": int((buses["violation"] != "").sum()),
        "overloads": int((branches["loading_pct"] > 100).sum()),
    }
