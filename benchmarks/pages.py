"""The result page of every kind of study at 10,000 buses or 8,500 nodes, in Chromium; then uploads and downloads.

    python -m benchmarks.pages

A page is drawn when all the figures and tables that are not folded away are. The browser has Plotly in its cache.
"""

import re
import tempfile
import time
from pathlib import Path
from urllib.parse import urljoin

from playwright.sync_api import sync_playwright

from benchmarks import large_studies
from benchmarks.samples import write_table
from tests.cases import case
from tests.chromium import FIGURES_NOT_DRAWN, PARTS_ON_THEIR_WAY, launch, wait_until_drawn
from tests.every_kind import run
from tests.live import Server, wait_for

TARGET_S = 1.5
SAMPLES = 200_000
LONG_STUDY_OUTAGES = 800
NOT_DRAWN = re.compile("could not|too long|failed|has no curve")
# What each figure holds, once it has arrived. Tables may hold times such as "a minute ago".
CONTENTS = """() => JSON.stringify(
    [...document.querySelectorAll("[data-figure]")].map(figure => figure.data?.map(trace => [trace.x, trace.y]))
)"""
# Playwright's own wait looks only every half second. This looks at every frame, and lets the last one be painted.
UNTIL_DRAWN = """async ([parts, figures]) => {
    const isWaiting = () => document.querySelector(parts)
        || [...document.querySelectorAll(figures)].some(figure => figure.checkVisibility());
    const frame = () => new Promise(requestAnimationFrame);
    const deadline = performance.now() + 120_000;
    do await frame(); while (isWaiting() && performance.now() < deadline);
    await frame();
}"""


def timed(work):
    began = time.monotonic()
    return work(), time.monotonic() - began


def draw(tab, url):
    """The seconds that it took. A figure that was refused does not count as drawn."""
    tab.goto(urljoin(url, "/studies/"))
    began = time.monotonic()
    tab.goto(url)
    tab.evaluate(UNTIL_DRAWN, [PARTS_ON_THEIR_WAY, FIGURES_NOT_DRAWN])
    wait_until_drawn(tab)
    seconds = time.monotonic() - began
    refusals = tab.locator(".empty:visible").filter(has_text=NOT_DRAWN).all_inner_texts()
    assert not refusals, (url, refusals)
    return seconds


def result_pages(tab, pages):
    print("| Page | First view, s | Later views, s |\n|---|---|---|")
    slowest = 0
    differing = []
    for title, url in pages:
        first = draw(tab, url)
        shown = tab.evaluate(CONTENTS)
        later = min(draw(tab, url) for _ in range(2))
        differing += [title] * (tab.evaluate(CONTENTS) != shown)
        print(f"| {title} | {first:.2f} | {later:.2f} |", flush=True)
        slowest = max(slowest, first, later)
    print(f"\nTarget (every page under {TARGET_S} s): {'met' if slowest < TARGET_S else 'MISSED'}\n", flush=True)
    assert not differing, f"These differ from their first views: {differing}"


def transfers(api, tab, folder, grid):
    def step(title, work):
        result, seconds = timed(work)
        print(f"| {title} | {seconds:.2f} |", flush=True)
        return result

    def upload():
        made = api.post("sample-sets/", files={"file": path.open("rb")}, data={"label": "state", "group": "curve"})
        return api.finished(f"sample-sets/{made.json()['id']}/")

    path = Path(folder, "samples.csv")
    write_table(path, SAMPLES, 40)
    print("| Step | Seconds |\n|---|---|")
    step("Upload and import 10,000 buses", lambda: large_studies.upload_grid(api))
    step("Download them as RAW", lambda: api.get(f"networks/{grid}/case.raw").raise_for_status())
    table = step(f"Upload and import {SAMPLES:,} × 40 samples", upload)
    step("Draw their page", lambda: draw(tab, table["page"]))
    step("Download them as CSV", lambda: api.get(f"sample-sets/{table['id']}/samples.csv").raise_for_status())
    body = {"kind": "train", "sample_set": table["id"], "parameters": {"folds": 2, "trade_offs": False}}
    study = api.finished(f"studies/{api.post('studies/', json=body).raise_for_status().json()['id']}/")
    step("Draw the page of their uncapped tree", lambda: draw(tab, study["page"]))
    step("Export its rules as XLSX", lambda: api.get(f"models/{study['model']}/rules.xlsx").raise_for_status())


def signed_in_tab(playwright, server):
    tab = launch(playwright).new_page(viewport={"width": 1366, "height": 768})
    tab.goto(server.gridlore("link", "ada", "--url", server.url).strip())
    return tab


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(folder, "--workers", "2") as server,
        sync_playwright() as playwright,
    ):
        api = server.api()
        studies = list(large_studies.every_kind(api))
        outages = case(large_studies.GRID).branch_names[:LONG_STUDY_OUTAGES]
        studies.insert(2, run(api, "pv_margins", {"network": studies[0]["network"]}, contingencies=outages))
        wait_for(lambda: not any(queue["queued"] + queue["running"] for queue in api.read("server/")["queues"]))
        tab = signed_in_tab(playwright, server)
        draw(tab, api.read("networks/?search=case39")["results"][0]["page"])
        grid, feeder = (api.read(f"networks/{study['network']}/") for study in (studies[0], studies[-1]))
        pages = [("The grid's own", grid["page"]), ("The feeder's own", feeder["page"])]
        pages += [(f"`{study['kind']}`, after {study['cpu_seconds']:.0f} CPU-s", study["page"]) for study in studies]
        result_pages(tab, pages)
        transfers(api, tab, folder, grid["id"])


if __name__ == "__main__":
    main()
