"""Large cases on a real server with one worker: the import, a study, the pages, and the worker's peak memory.

python -m benchmarks.large_cases
"""

import re
import tempfile
import time
from pathlib import Path

import httpx
import psutil

from tests.cases import case_path
from tests.live import Server

PAGES = ("", "tables/margins/", "figures/curves.json", "figures/qv.json", "figures/weak-buses.json", "outage/")


def timed(work):
    began = time.monotonic()
    return work(), time.monotonic() - began


def measure(server, name, outages):
    api = server.api()
    browser = httpx.Client(follow_redirects=True, trust_env=False, timeout=600)
    browser.get(server.gridlore("link", "ada", "--url", server.url).strip())
    network, import_s = timed(lambda: api.upload(case_path(name)))
    rows = api.get(f"networks/{network['id']}/tables/branches.csv").text.splitlines()[1:]
    names = [row.split(",")[0].strip('"') for row in rows if ",true," in row]
    listed = names[:: len(names) // outages][:outages] if outages else "none"
    study, study_s = timed(lambda: api.run("pv_margins", network, contingencies=listed))
    noses = sum(bool(row["p_max_mw"]) for row in api.table(study, "margins"))
    page_s = max(timed(lambda page=page: browser.get(study["page"] + page).raise_for_status())[1] for page in PAGES)
    worker = psutil.Process(server.process.pid).children()[0]
    peak_mb = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{worker.pid}/status").read_text())[1]) / 1024
    print(
        f"| {name} | {import_s:.1f} | {noses} of {outages + 1} | {study_s:.1f} | {page_s:.1f} | {peak_mb:,.0f} |",
        flush=True,
    )


def main():
    print("| Case | Import, s | Noses found | Study, s | Slowest part of its page, s | Worker's peak, MB |")
    print("|---|---|---|---|---|---|")
    for name, outages in (("case_ACTIVSg10k", 200), ("case_ACTIVSg70k", 0)):
        with tempfile.TemporaryDirectory() as folder, Server(folder, "--workers", "1", "--no-examples") as server:
            measure(server, name, outages)


if __name__ == "__main__":
    main()
