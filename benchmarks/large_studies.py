"""A small study of every kind, on 10,000 buses or on a feeder of 8,500 nodes, for the benchmarks of their pages."""

import numpy as np

from tests.cases import case, case_path, shared_case
from tests.every_kind import audit, created, run, succeeded

GRID = "case_ACTIVSg10k"
METER = "ln5815900-1"
POCKET = 16
# States near the case's own, whose curves are quick to trace. They change little of what a page must draw.
_QUICK = {
    "assumptions": "textbook",
    "load_low_pct": 98,
    "load_high_pct": 102,
    "load_scatter_pct": 2,
    "dispatch_scatter_pct": 2,
    "unit_outage_pct": 0,
    "prior_outage_pct": 0,
    "merit_order_pct": 0,
    "renewables": [],
}
# Made-up machines, each on its own base.
_MACHINE = "{} 'GENROU' {} 6 0.03 0.5 0.05 4 2 1.2 1.1 0.3 0.5 0.25 0.15 0 0 /\n"


def pocket_outages(count):
    """Branches of the highest voltages inside the smallest area."""
    network = case(GRID)
    branches = network.branches
    inside = network.buses.area == POCKET
    own = np.flatnonzero(inside[branches.from_bus] & inside[branches.to_bus] & branches.in_service)
    by_voltage = own[np.argsort(-network.buses.base_kv[branches.to_bus[own]], kind="stable")]
    return [network.branch_names[branch] for branch in by_voltage[:count]]


def upload_grid(api):
    return {"network": api.upload(case_path(GRID))["id"]}


def on_voltages(api, grid):
    outages = {"contingencies": pocket_outages(3)}
    sink = {"sink": [f"area.{POCKET}"]}
    yield run(api, "power_flow", grid)
    yield run(api, "pv_margins", grid, **outages)
    yield run(api, "actions", grid, **outages, **sink, allow=["shunts"])
    rules = run(api, "voltage_rules", grid, **outages, **_QUICK, load_patterns=5, steering=False, trade_offs=False)
    yield rules
    yield run(api, "severity", grid, contingencies=pocket_outages(1), **_QUICK, states=100)
    yield run(api, "transfer_limits", grid, contingencies=pocket_outages(1), **_QUICK, **sink, states=100, risk_pct=5)
    yield audit(api, rules["model"], states=100)
    samples = {"sample_set": rules["sample_set"]}
    yield run(api, "select", samples)
    yield run(api, "train", samples, folds=2)
    yield run(api, "compare", samples, folds=2)


def on_swings(api, grid):
    network = case(GRID)
    machines = "".join(_MACHINE.format(*name.removeprefix("gen.").split("-")) for name in network.generator_names)
    created(api, "dynamic-data/", data=grid, files={"file": ("machines.dyr", machines.encode())})
    buses = [f"bus.{name.removeprefix('branch.').split('-')[0]}" for name in pocket_outages(1)]
    yield run(api, "simulation", grid, events=[{"time_s": 1, "fault": buses[0], "duration_s": 0.1}], horizon_s=5)
    yield run(api, "clearing_times", grid, buses=buses)
    pmus = [f"area.{POCKET}"]
    faults = {"faults": buses, "samples": 50, "faults_per_state": 5, "horizon_s": 2, "clearing_high_s": 0.5}
    yield run(api, "transient_rules", grid, **faults, **_QUICK, pmus=pmus, ants=10, compare=False)


def on_a_feeder(api):
    file = {"file": ("ieee8500.zip", shared_case("feeders/ieee8500.zip").read_bytes())}
    upload = created(api, "networks/", data={"master": "Master.dss"}, files=file)
    feeder = {"network": succeeded(api, "networks", upload)["id"]}
    yield run(api, "fault_sweep", feeder, meter=METER, resistances_ohm=[1, 10])
    yield run(api, "fault_locator", feeder, meter=METER, test_faults=100)


def every_kind(api):
    """Each study, as soon as it has ended."""
    grid = upload_grid(api)
    yield from on_voltages(api, grid)
    yield from on_swings(api, grid)
    yield from on_a_feeder(api)
