"""N-1 P-V curves with reactive limits: a `pv_margins` study against the lightsim2grid baseline, on one core.

    python -m benchmarks.pv_margins [CASE ...] [--outages N] [--peer FILE]

Gridlore's time is the whole study's `cpu_seconds`, job handling included. The baseline's is its solver alone.
"""

import argparse
import runpy
import tempfile
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from tests.cases import SHARED, case, case_path
from tests.live import Server

RUNS = 3


def peer_curves(peer, data, rows):
    """The baseline's seconds and Pmax for each outage that leaves the grid whole and solvable."""
    found = {}
    for row in rows:
        grid = peer["Grid"](data, row)
        began = time.process_time()
        if not grid.islanded and (points := grid.curve()):
            found[row] = time.process_time() - began, points[-1][0] * data["bus"][:, 2].sum()
    return found


def compare(api, peer, name, outages):
    data, names, network = peer["read_case"](case_path(name)), case(name).branch_names, api.upload(case_path(name))
    rows = np.unique(np.linspace(0, len(names) - 1, outages).astype(int))
    theirs, ours = [], []
    for _ in range(RUNS):
        found = peer_curves(peer, data, rows)
        theirs.append(sum(seconds for seconds, _ in found.values()))
        study = api.run("pv_margins", network, contingencies=[names[row] for row in found], assumptions="textbook")
        ours.append(study["cpu_seconds"])
    p_max = {row["contingency"]: float(row["p_max_mw"]) for row in api.table(study, "margins")}
    gaps = [100 * (p_max[names[row]] / mw - 1) for row, (_, mw) in found.items()]
    peer_ms, our_ms = (1e3 * np.median(seconds) / len(found) for seconds in (theirs, ours))
    speed = f"{peer_ms:.1f} | {our_ms:.2f} | {peer_ms / our_ms:.1f}×"
    print(f"| {name} | {len(found)} | {speed} | {min(gaps):+.3f} to {max(gaps):+.3f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["case118", "case1354pegase", "case2869pegase"])
    parser.add_argument("--outages", type=int, default=186, help="how many, evenly spread over the branches")
    parser.add_argument("--peer", type=Path, default=SHARED / "peers" / "pv_lightsim2grid.py")
    arguments = parser.parse_args()
    peer = runpy.run_path(str(arguments.peer))
    print("| Case | Outages | Baseline, ms a curve | Gridlore, ms a curve | Ratio | Pmax against the baseline, % |")
    print("|---|---|---|---|---|---|")
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(folder, "--workers", "1", "--no-examples") as server,
        threadpool_limits(1),
    ):
        for name in arguments.cases:
            compare(server.api(), peer, name, arguments.outages)


if __name__ == "__main__":
    main()
