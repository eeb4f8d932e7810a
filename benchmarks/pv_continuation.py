"""N-1 P-V curves without reactive limits, against lightsim2grid's own `ContinuationPowerFlow`, which has none.

    python -m benchmarks.pv_continuation [CASE ...]

The peer is tuned for each case on the intact grid: of the step controls below, it gets the quickest whose nose is
within 0.05% of Gridlore's. Both sides are timed as libraries, without reading the case. Gridlore's time includes the
intact curve that guides the others.
"""

import sys
import time
from itertools import product

import numpy as np
from lightsim2grid.continuationPowerflow import ContinuationPowerFlow
from lightsim2grid.lightsim2grid_cpp import AlgorithmType
from lightsim2grid.network import init_from_matpower

from benchmarks.pv_baseline import Case
from benchmarks.pv_margins import OUTAGES, RUNS, spread_rows
from engine.grid.contingencies import INTACT, Contingency
from engine.powerflow.solver import Solver
from engine.voltage.margins import trace_outage
from tests.cases import case, case_path

AGREEMENT = 5e-4
CONTROLS = [
    {"step": step, "step_min": shortest, "step_max": 100 * step, "max_iter": iterations} | adapting
    for step, shortest, iterations, adapting in product(
        (0.3, 1, 3, 10), (1e-2, 1e-3), (4, 8), ({}, {"adapt_step": True, "adapt_step_tol": 0.1})
    )
]


def peer_nose(data, controls):
    """Its seconds, and the loading at the nose."""
    tables = {name: np.column_stack(list(getattr(data, name).values())) for name in ("bus", "gen", "branch")}
    peer = ContinuationPowerFlow(init_from_matpower({"baseMVA": data.base_mva} | tables), AlgorithmType.NRSing_KLU)
    start = data.bus["VM"] * np.exp(1j * np.deg2rad(data.bus["VA"]))
    began = time.process_time()
    curve = peer.run(loading_factor=2.0, v_init=start, tol=1e-8 * data.base_mva, **controls)
    return time.process_time() - began, 1 + curve.lam_max


def tuned(data, k_max):
    trials = [(*peer_nose(data, controls), index) for index, controls in enumerate(CONTROLS)]
    return CONTROLS[min((seconds, index) for seconds, k, index in trials if abs(k / k_max - 1) < AGREEMENT)[1]]


def our_noses(name, rows):
    solver = Solver(case(name), q_limits=False)
    began = time.process_time()
    noses = [trace_outage(solver, Contingency("outage", (row,)))[1].k_max for row in rows]
    return time.process_time() - began, np.array(noses)


def compare(name):
    data = Case.read(case_path(name))
    solver = Solver(case(name), q_limits=False)
    controls = tuned(data, trace_outage(solver, INTACT)[1].k_max)
    rows = [row for row in spread_rows(name) if solver.system.changes_only_admittances((row,))]
    rows = [row for row in rows if trace_outage(solver, Contingency("outage", (row,)))[0].margin_pct > 0]
    ours, noses = min((our_noses(name, rows) for _ in range(RUNS)), key=lambda run: run[0])
    runs = [np.array([peer_nose(data.without_branches([row]), controls) for row in rows]).T for _ in range(RUNS)]
    theirs = min(seconds.sum() for seconds, _ in runs)
    gaps = noses / runs[0][1] - 1
    assert abs(gaps).max() < 4 * AGREEMENT, gaps
    times = f"{1e3 * theirs / len(rows):.2f} | {1e3 * ours / len(rows):.2f} | {theirs / ours:.1f}×"
    print(f"| {name} | {len(rows)} | {times} | {100 * gaps.min():+.3f} to {100 * gaps.max():+.3f} |", flush=True)


if __name__ == "__main__":
    print("| Case | Outages | `ContinuationPowerFlow`, ms a curve | Gridlore | Ratio | Pmax against it, % |")
    print("|---" * 6 + "|")
    for chosen in sys.argv[1:] or OUTAGES:
        compare(chosen)
