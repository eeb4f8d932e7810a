"""Prints the tables of docs/performance.md, in about an hour and a half on a quiet machine.

python -m benchmarks
"""

import subprocess
import sys

RUNS = (
    "pv_margins",
    "pv_continuation",
    "worst_outage",
    "c45 21960 219600",
    "relieff",
    "voltage_rules case118 --ratings",
    "transient dpsim",
    "texas",
    "clearing_times --earlier 8ff06da",
    "fault_sweep",
    "scaling",
    "pages",
    "busy_server",
    "load",
    "load --team",
    "large_cases",
    "large_pocket",
    "assess",
    "registry",
)

for run in RUNS:
    name, *arguments = run.split()
    print(f"\n## {run}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments], check=True)
