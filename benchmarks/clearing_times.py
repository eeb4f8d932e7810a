"""Clearing times at the buses of 230 kV or more in Texas, against a search that simulates every duration it needs.

python -m benchmarks.clearing_times [--all] [--others] [--earlier COMMIT]

By default it takes every ninth of those buses. `--others` adds smaller cases, some with narrow unstable ranges.
`--earlier` adds Texas with the search and the simulator of another commit, in a process of its own.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.releases import checkout
from engine.stop import StopFlag
from engine.transient.clearing import critical_clearing_time
from engine.transient.clearing_times import ClearingTimesSettings
from engine.transient.dynamics import Dynamics
from engine.transient.simulator import warm
from tests.clearing import searched_in_full
from tests.dynamics import dynamic_case
from tests.texas import texas_files

EVERY = 9
# The case, how many buses apart its faults are, and the settings that are not the defaults.
OTHERS = (
    ("case39", 1, {}),
    ("case39", 1, {"max_spread_deg": 150}),
    ("case39", 1, {"motor_pct": 30}),
    ("kundur_gencls", 1, {"horizon_s": 15}),
    ("nordic44", 1, {}),
    ("npcc_full", 2, {}),
    ("wecc_gencls", 2, {"horizon_s": 15}),
    ("wecc_full", 2, {}),
    ("wecc240", 6, {}),
)
# It times the search of whichever checkout it runs in, at the buses that it is given.
IN_A_CHECKOUT = """
import json, sys, time
from engine.transient.clearing import critical_clearing_time
from engine.transient.simulator import Fault, warm
from tests.texas import texas_at_rest

warm()
start = texas_at_rest(horizon_s=5)
for bus in sys.argv[1:]:
    began = time.process_time()
    found = critical_clearing_time(start, Fault(0, bus=int(bus)))
    print(json.dumps([found.outcome, found.stable_s, found.runs, time.process_time() - began]))
"""


class Found(NamedTuple):
    outcome: str
    stable_s: float
    runs: int
    cpu_s: float


def timed(search, start, fault, settings):
    began = time.process_time()
    found = search(start, fault, criteria=settings)
    return Found(found.outcome, found.stable_s, found.runs, time.process_time() - began)


def in_turns(network, data, buses, **options):
    """The baseline's answers and Gridlore's, on one simulator."""
    settings = ClearingTimesSettings.of(**options)
    start = settings.start(network, Dynamics(data, "", "", ""), StopFlag())
    faults = [replace(settings.fault(), bus=int(bus)) for bus in buses]
    searches = searched_in_full, critical_clearing_time
    return zip(*([timed(search, start, fault, settings) for search in searches] for fault in faults), strict=True)


def in_checkout(folder, buses):
    command = [sys.executable, "-c", IN_A_CHECKOUT, *map(str, buses)]
    environment = os.environ | {"PYTHONPATH": str(folder.resolve()), "OPENBLAS_NUM_THREADS": "1"}
    lines = subprocess.check_output(command, cwd=folder, env=environment, text=True).splitlines()
    return [Found(*json.loads(line)) for line in lines]


def agree(one, other, within_s):
    return one[:2] == other[:2] or (one.outcome == other.outcome and abs(one.stable_s - other.stable_s) < within_s)


def report(title, theirs, ours, within_s=0):
    """Print a row. Returns the pairs of answers that differ by so much or more."""
    pairs = list(zip(theirs, ours, strict=True))
    same = sum(agree(*pair, 0) for pair in pairs)
    their_runs, our_runs = (sum(found.runs for found in side) for side in (theirs, ours))
    their_s, our_s = (sum(found.cpu_s for found in side) for side in (theirs, ours))
    print(
        f"| {title} | {len(ours)} | {their_runs:,} | {their_s:.1f} | {our_runs:,} | {our_s:.1f} | "
        f"{their_s / our_s:.1f}× | {same} |",
        flush=True,
    )
    return [(title, *pair) for pair in pairs if not agree(*pair, within_s)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", action="store_true")
    parser.add_argument("--others", action="store_true")
    parser.add_argument("--earlier", type=checkout)
    asked = parser.parse_args()
    warm()
    print("| Case | Buses | Baseline: runs | CPU-s | Gridlore: runs | CPU-s | Ratio | Same answer |")
    print("|---|---|---|---|---|---|---|---|")
    network, data = texas_files()
    buses = np.flatnonzero(network.buses.base_kv >= 230)
    title, buses = ("Texas", buses) if asked.all else (f"Texas, one bus in {EVERY}", buses[EVERY // 2 :: EVERY])
    theirs, ours = in_turns(network, data, buses, substitutes=["NONE=omit"])
    differing = report(title, theirs, ours)
    if asked.earlier:
        # Another simulator rounds otherwise, which may move an answer by the search's last step of 0.1 ms.
        earlier = in_checkout(asked.earlier, buses)
        differing += report(f"{title}, against the earlier commit", earlier, ours, within_s=1.5e-4)
    for name, every, options in OTHERS if asked.others else ():
        network, data = dynamic_case(name)
        title = ", ".join([name, *(f"`{key}` {value}" for key, value in options.items())])
        differing += report(title, *in_turns(network, data, range(0, network.bus_count, every), **options))
    assert not differing, f"The answers differ: {differing}"


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
