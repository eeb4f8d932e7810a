"""Prints the tables of docs/performance.md, in about half an hour on a quiet machine.

python -m benchmarks
"""

import subprocess
import sys

RUNS = (
    "pv_margins",
    "c45 21960 219600",
    "relieff",
    "transient dpsim",
    "texas",
    "fault_sweep",
    "scaling",
    "pages",
    "busy_server",
    "load",
    "load --team",
    "large_cases",
    "assess",
    "registry",
)

for run in RUNS:
    name, *arguments = run.split()
    print(f"\n## {run}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments], check=True)
