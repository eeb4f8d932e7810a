"""`voltage_rules` from the request to validated rules, on a real server with two warm workers.

python -m benchmarks.voltage_rules [CASE ...]
"""

import sys
import tempfile
import time

from tests.cases import case_path
from tests.live import Server, wait_for

SCHEMES = ("unseen_states", "unseen_contingencies", "random_folds")


def main():
    print("| Case | Preset | Seconds | Samples | Rules | Curves held out | Outages held out | Random folds |")
    print("|---|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, Server(folder, "--workers", "2", "--no-examples") as server:
        wait_for(lambda: server.workers() == 2)
        api = server.api()
        for name in sys.argv[1:] or ["case39", "case118", "case_ACTIVSg500"]:
            network = api.upload(case_path(name))
            for preset in ("published", "operations"):
                began = time.monotonic()
                study = api.run("voltage_rules", network, preset=preset)
                seconds, model = time.monotonic() - began, api.read(f"models/{study['model']}/")
                figures = model["validation"]
                scores = " | ".join(f"{figures[scheme]['accuracy']:.1%}" for scheme in SCHEMES)
                size = f"{figures['random_folds']['samples']:,} | {model['rule_count']}"
                print(f"| {name} | {preset} | {seconds:.0f} | {size} | {scores} |", flush=True)


if __name__ == "__main__":
    main()
