"""The worst of all N-1 outages under the default assumptions: by the screen, and by tracing every outage's curve.

    python -m benchmarks.worst_outage [CASE ...]

The outages are in the file's order, and the screen has no pilot: it solves a power flow for each one.
"""

import sys
import time

from engine.grid.contingencies import list_contingencies
from engine.powerflow.settings import StressSettings
from engine.powerflow.solver import Solver
from engine.voltage.margins import trace_outage
from engine.voltage.worst_outage import trace_all, worst_outage
from tests.cases import case


def timed(find, network, outages):
    solver = Solver(network, stress=StressSettings().stress(network))
    began = time.process_time()
    return find(solver, outages), time.process_time() - began


def screen(solver, outages):
    return worst_outage(solver, solver.curve(solver.intact), outages)


def compare(name):
    network = case(name)
    solver = Solver(network, stress=StressSettings().stress(network))
    listed = list_contingencies(network, "n-1")[1:]
    # An outage that solves at no load would settle either search at once.
    outages = [outage for outage in listed if trace_outage(solver, outage)[1]]
    traced, slow = timed(trace_all, network, outages)
    screened, quick = timed(screen, network, outages)
    assert screened == traced, (screened, traced)
    worst = f"{screened.outage.name}, at {screened.loading:.2%} of the load"
    counts = f"{len(outages):,} of {len(listed):,}"
    print(f"| {name} | {counts} | {slow:.1f} | {quick:.2f} | {slow / quick:.1f}× | {worst} |", flush=True)


if __name__ == "__main__":
    print("| Case | Outages | Tracing all, CPU-s | Screen, CPU-s | Ratio | The worst, by both |\n" + "|---" * 6 + "|")
    for chosen in sys.argv[1:] or ["case_ACTIVSg2000"]:
        compare(chosen)
