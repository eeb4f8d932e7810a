"""The default studies of a load pocket of case_ACTIVSg10k, on a server with two workers.

python -m benchmarks.large_pocket [KIND ...] [--area N] [--every-outage] [--set NAME=NUMBER ...]

The pocket is the area that imports most. Its outages are its own units, and each branch with an end in it.
"""

import argparse
import re
import tempfile
import time
from pathlib import Path

import numpy as np

from engine.grid.outage_filter import OutageFilter
from engine.voltage.severity.settings import USUAL_CONTINGENCIES
from tests.cases import case, case_path
from tests.live import Server

CASE = "case_ACTIVSg10k"
# By kind, what its model states of held-out states.
STATED = {
    "voltage_rules": "{accuracy:.1%} right, {too_mild:.1%} too mild",
    "severity": "{accuracy:.1%} right; errs by {error_sd_mw:,.0f} MW, and severity varies by {severity_sd_mw:,.0f}",
    "transfer_limits": "{unsafe_share:.1%} unsafe; gives away {given_away_mw:,.0f} MW, and a fixed limit "
    "{fixed_given_away_mw:,.0f}",
}


def greatest_importer(network):
    area = network.buses.area
    units = network.generators
    output_mw = np.bincount(area[units.bus], units.p_mw * units.in_service, area.max() + 1)
    return int((np.bincount(area, network.buses.load_mva.real) - output_mw).argmax())


def peak_mb(worker):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{worker.pid}/status").read_text())[1]) / 1024


def measure(server, kind, parameters):
    server.wait_until_ready(2)
    api = server.api()
    network = api.upload(case_path(CASE))
    body = {"kind": kind, "network": network["id"], "parameters": parameters}
    size = api.post("studies/estimate/", json=body).raise_for_status().json()
    workers = server.regular_workers()
    began = time.monotonic()
    study = api.finished(api.start(kind, network, **parameters), seconds=3600, pause=1)
    minutes = (time.monotonic() - began) / 60
    assert study["status"] == "succeeded", study["error"]
    assert server.regular_workers() == workers, "A worker was replaced, and its peak is lost."
    assert size["chosen"].items() <= study["parameters"].items()
    chosen = ", ".join(f"`{name}` {value:,.0f}" for name, value in size["chosen"].items())
    stated = STATED[kind].format(**api.read(f"models/{study['model']}/")["validation"]["unseen_states"])
    costs = f"{minutes:.1f} | {study['cpu_seconds']:,.0f} | {size['cpu_seconds']:,.0f}"
    print(f"| `{kind}` | {chosen} | {costs} | {max(map(peak_mb, workers)):,.0f} | {stated} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(STATED), metavar="KIND", help=", ".join(STATED))
    parser.add_argument("--area", type=int, default=greatest_importer(case(CASE)), help="0 for the whole grid")
    parser.add_argument("--every-outage", action="store_true", help="N-1 of the whole grid")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=NUMBER", help="in place of a default")
    given = parser.parse_args()
    pocket = {name: int(value) for name, value in (text.split("=") for text in given.set)}
    if given.area:
        pocket["sink"] = [f"area.{given.area}"]
    if given.area and not given.every_outage:
        pocket["contingencies"] = [each.name for each in OutageFilter(areas=[str(given.area)]).outages(case(CASE))[0]]
    outages = f"{len(pocket['contingencies']):,} outages" if "contingencies" in pocket else "every outage"
    print(f"{f'Area {given.area}' if given.area else 'The whole'} of {CASE}, with {outages}.\n")
    print("| Study | Chosen | Minutes | CPU-s | Estimated | Worker's peak, MB | Stated on held-out states |")
    print("|---|---|---|---|---|---|---|")
    for kind in given.kinds:
        # Of a long list, a severity study must be told how many to learn.
        worst = {"worst": USUAL_CONTINGENCIES} if kind == "severity" else {}
        with tempfile.TemporaryDirectory() as folder, Server(folder, "--workers", "2", "--no-examples") as server:
            measure(server, kind, worst | pocket)


if __name__ == "__main__":
    main()
