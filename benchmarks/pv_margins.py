"""N-1 P-V curves with reactive limits: a `pv_margins` study against lightsim2grid and pandapower, on one core.

    python -m benchmarks.pv_margins [CASE ...] [--outages N]

The peers offer only `textbook` assumptions. Under its default, `ratings`, Gridlore is timed against its first release.
Gridlore's time is the whole study's `cpu_seconds`, job handling included. The peers' is their solver alone.
pandapower goes through the baseline's stepping loop, on a few of the outages. It never releases a limited unit within a
power flow, so its noses may differ.
"""

import argparse
import tempfile
import time
from dataclasses import replace

import numpy as np
import pandapower as pp
from threadpoolctl import threadpool_limits

from benchmarks.pv_baseline import Case, PowerFlow, climb
from benchmarks.releases import FIRST_RELEASE, checkout
from engine.grid.formats.writers import WRITERS
from tests.cases import case, case_path
from tests.live import Server

RUNS = 5
# By default: how many outages, and how many of them pandapower is given.
OUTAGES = {"case118": (186, 5), "case1354pegase": (100, 2), "case2869pegase": (50, 1), "case9241pegase": (16, 1)}


def spread_rows(name, outages=None):
    """So many branches, evenly spread over the file."""
    count = outages or OUTAGES.get(name, (40, 1))[0]
    return np.unique(np.linspace(0, len(case(name).branch_names) - 1, count).astype(int)).tolist()


def peer_curves(data, rows):
    """The baseline's seconds and Pmax for each outage that leaves the grid whole and solvable."""
    found = {}
    for row in rows:
        grid = PowerFlow(data.without_branches([row]))
        began = time.process_time()
        if grid.is_whole and (points := grid.curve()):
            found[row] = time.process_time() - began, max(points) * data.load_mw
    return found


def pandapower_curve(network, row):
    """Its seconds and Pmax."""
    in_service = np.arange(len(network.branch_names)) != row
    outaged = replace(network, branches=replace(network.branches, in_service=network.branches.in_service & in_service))
    net = pp.from_json_string(WRITERS["json"](outaged).decode())
    pp.runpp(net, enforce_q_lims=True)  # Compiles its kernels.

    def solve(k, state):
        net.load["scaling"] = net.gen["scaling"] = k
        net.sgen["p_mw"] = k * today_mw
        try:
            pp.runpp(net, enforce_q_lims=True, init_vm_pu=state.vm_pu, init_va_degree=state.va_degree, max_iteration=10)
        except pp.LoadflowNotConverged:
            return None
        return net.res_bus.copy()

    today_mw = net.sgen["p_mw"].copy()
    began = time.process_time()
    k_max = max(climb(solve, net.res_bus.copy()))
    return time.process_time() - began, k_max * network.buses.load_mva.real.sum()


def p_max_mw(api, study):
    return {row["contingency"]: float(row["p_max_mw"] or "nan") for row in api.table(study, "margins")}


def compare(api, released, name, outages):
    """A row of each table."""
    data = Case.read(case_path(name))
    names = case(name).branch_names
    network, old_network = (each.upload(case_path(name)) for each in (api, released))
    seconds = []
    for _ in range(RUNS):
        found = peer_curves(data, spread_rows(name, outages))
        listed = [names[row] for row in found]
        textbook = api.run("pv_margins", network, contingencies=listed, assumptions="textbook")
        default = api.run("pv_margins", network, contingencies=listed)
        old = released.run("pv_margins", old_network, contingencies=listed)
        peer_seconds = sum(taken for taken, _ in found.values())
        seconds.append([peer_seconds, *(study["cpu_seconds"] for study in (textbook, default, old))])
    peer_ms, our_ms, default_ms, old_ms = 1e3 * np.median(seconds, axis=0) / len(found)

    p_max = p_max_mw(api, textbook)
    gaps = [100 * (p_max[names[row]] / mw - 1) for row, (_, mw) in found.items()]
    assert -0.001 < min(gaps) <= max(gaps) < 0.05, gaps
    now, before = p_max_mw(api, default), p_max_mw(released, old)
    np.testing.assert_allclose([now[each] for each in listed], [before[each] for each in listed], rtol=1e-5)

    few = OUTAGES.get(name, (40, 1))[1]
    slow = {row: pandapower_curve(case(name), row) for row in list(found)[:: max(len(found) // few, 1)][:few]}
    slow_ms = 1e3 * np.mean([taken for taken, _ in slow.values()])
    slow_gap = max((100 * (p_max[names[row]] / mw - 1) for row, (_, mw) in slow.items()), key=abs)
    speed = f"{peer_ms:.1f} | {our_ms:.2f} | {peer_ms / our_ms:.1f}× | {min(gaps):+.3f} to {max(gaps):+.3f}"
    return (
        f"| {name} | {len(found)} | {speed} | {slow_ms:,.0f} | {slow_gap:+.3f} |",
        f"| {name} | {len(found)} | {old_ms:.2f} | {default_ms:.2f} | {old_ms / default_ms:.1f}× |",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(OUTAGES))
    parser.add_argument("--outages", type=int, help="how many, evenly spread over the branches")
    arguments = parser.parse_args()
    options = "--workers", "1", "--no-examples"
    with (
        tempfile.TemporaryDirectory() as folder,
        tempfile.TemporaryDirectory() as old_folder,
        Server(folder, *options) as server,
        Server(old_folder, *options, settings={"PYTHONPATH": str(checkout(FIRST_RELEASE))}) as released,
        threadpool_limits(1),
    ):
        apis = server.api(), released.api()
        textbook, default = zip(*(compare(*apis, name, arguments.outages) for name in arguments.cases), strict=True)
    print(
        "| Case | Outages | Baseline, ms a curve | `textbook` | Ratio | Pmax against the baseline, % "
        "| pandapower, ms a curve | Pmax against it, % |"
    )
    print("|---" * 8 + "|", *textbook, sep="\n")
    print(f"\n| Case | Outages | {FIRST_RELEASE}, ms a curve | Default | Ratio |", "|---" * 5 + "|", *default, sep="\n")


if __name__ == "__main__":
    main()
