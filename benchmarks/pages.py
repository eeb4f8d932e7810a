"""Uploads, result pages in Chromium, and downloads, small and large. A page is drawn when all that it shows is.

python -m benchmarks.pages
"""

import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.samples import write_table
from tests.cases import case, case_path
from tests.chromium import launch, wait_until_drawn
from tests.live import Server


def timed(title, size, work):
    began = time.monotonic()
    result = work()
    print(f"| {title} | {size} | {time.monotonic() - began:.2f} |", flush=True)
    return result


def draw(tab, url):
    tab.goto(url)
    wait_until_drawn(tab)


def grid(api, tab, name):
    size = f"{case(name).bus_count:,} buses"
    names = case(name).branch_names
    network = timed("Upload and import a case", size, lambda: api.upload(case_path(name)))
    timed("Draw the network's page", size, lambda: draw(tab, network["page"]))
    listed = [each for each, on in zip(names, case(name).branches.in_service, strict=True) if on][:: len(names) // 10]
    study = api.run("pv_margins", network, contingencies=listed)
    timed("Draw a P-V study's page", size, lambda: draw(tab, study["page"]))
    timed("Download the case as RAW", size, lambda: api.get(f"networks/{network['id']}/case.raw").raise_for_status())


def samples(api, tab, folder, rows):
    size = f"{rows:,} × 40"
    path = Path(folder, f"{rows}.csv")
    write_table(path, rows, 40)

    def upload():
        made = api.post("sample-sets/", files={"file": path.open("rb")}, data={"label": "state", "group": "curve"})
        return api.finished(f"sample-sets/{made.json()['id']}/")

    table = timed("Upload and import samples", size, upload)
    timed("Draw the sample set's page", size, lambda: draw(tab, table["page"]))
    body = {"kind": "train", "sample_set": table["id"], "parameters": {"folds": 2, "trade_offs": False}}
    study = api.finished(f"studies/{api.post('studies/', json=body).raise_for_status().json()['id']}/")
    timed("Draw an uncapped tree's page", size, lambda: draw(tab, study["page"]))
    for title, url in (
        ("Download the samples as CSV", f"sample-sets/{table['id']}/samples.csv"),
        ("Export the rules as XLSX", f"models/{study['model']}/rules.xlsx"),
    ):
        timed(title, size, lambda url=url: api.get(url).raise_for_status())


def main():
    print("| Step | Size | Seconds |\n|---|---|---|")
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(folder, "--workers", "2", "--no-examples") as server,
        sync_playwright() as playwright,
    ):
        api = server.api()
        browser = launch(playwright)
        tab = browser.new_page(viewport={"width": 1366, "height": 768})
        tab.goto(server.gridlore("link", "ada", "--url", server.url).strip())
        for name in ("case300", "case_ACTIVSg10k"):
            grid(api, tab, name)
        for rows in (2000, 200_000):
            samples(api, tab, folder, rows)


if __name__ == "__main__":
    main()
