"""A monitor's posts, while eight people view result pages of 10,000 buses and two programs download large exports.

    python -m benchmarks.busy_server [--seconds 30]

Each viewer has a study of their own that nobody has seen. They ask for its parts at once, as a browser does, and a
second later choose another outage. Each export is of a record that has not been exported, so nothing is found kept.
"""

import argparse
import html
import io
import itertools
import multiprocessing
import re
import tempfile
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import httpx
import numpy as np
import psutil

from benchmarks import large_studies
from benchmarks.load import PARTS, live_monitor
from benchmarks.samples import peak_mb, write_table
from tests.every_kind import created, run, succeeded
from tests.live import Api, Server

VIEWERS = 8
EXPORTS = 12
SAMPLES = 100_000
POSTS_A_SECOND = 20
TARGET_MS = 100
OF_AN_OUTAGE = re.compile(r"/(figures/(curves|qv|weak-buses)\.json|weak-buses/|outage/)$")


def when_ready(browser, path):
    while (response := browser.get(path, headers={"Prefer": "respond-async"})).status_code == 202:
        time.sleep(response.json()["pause_ms"] / 1000)
    assert '"message"' not in response.raise_for_status().text[:20], response.text


def view(browser, page, outages, deadline):
    """The number of views."""
    views = 0
    with ThreadPoolExecutor(6) as connections:
        for outage in itertools.cycle(["", *outages]):
            parts = map(html.unescape, PARTS.findall(browser.get(page).raise_for_status().text))
            parts = [f"{part}?outage={outage}" if OF_AN_OUTAGE.search(part) else part for part in parts]
            list(connections.map(lambda part: when_ready(browser, part), parts))
            views += 1
            if time.monotonic() > deadline:
                break
            time.sleep(1)
    return views


def download(api, paths, is_whole, deadline):
    """The number of downloads."""
    for count, path in enumerate(paths, 1):
        assert is_whole(api.get(path, timeout=600).raise_for_status().content), path
        if time.monotonic() > deadline:
            return count
    raise AssertionError("The exports ran out before the time did. Ask for fewer seconds.")


def post_until(ready, stop, seconds, url, token, monitor, snapshot):
    """In a process of its own, so that the times are not those of this program's other threads."""
    api = Api(url, token)
    times = []
    labels = set()
    api.read(monitor)
    ready.set()
    while not stop.wait(1 / POSTS_A_SECOND):
        body = {"snapshots": [{"time": datetime.now(UTC).isoformat(), "values": snapshot}]}
        began = time.perf_counter()
        answer = api.post(f"{monitor}snapshots/", json=body).raise_for_status()
        times.append(time.perf_counter() - began)
        labels.add(answer.json()["results"][0]["headline"])
    seconds.put((times, len(labels)))


def while_posting(poster, work):
    """What the work gave, and each post's milliseconds."""
    context = multiprocessing.get_context("spawn")
    ready, stop, seconds = context.Event(), context.Event(), context.Queue()
    process = context.Process(target=post_until, args=[ready, stop, seconds, *poster])
    process.start()
    try:
        assert ready.wait(120)
        found = work()
    finally:
        stop.set()
    times, answers = seconds.get(timeout=120)
    process.join()
    assert answers == 1, "The same snapshot got different answers."
    return found, 1000 * np.array(times)


def sample_sets(api, folder):
    path = Path(folder, "samples.parquet")
    write_table(path, SAMPLES, 100)
    for _ in range(EXPORTS):
        with path.open("rb") as file:
            made = created(api, "sample-sets/", files={"file": file}, data={"label": "state"})
        yield succeeded(api, "sample-sets", made)


def measure(server, duration):
    api = server.api()
    _, monitor, snapshot = live_monitor(server, api)
    grid = large_studies.upload_grid(api)
    outages = large_studies.pocket_outages(3)
    pages = [run(api, "pv_margins", grid, contingencies=outages)["page"] for _ in range(VIEWERS)]
    workbooks = [f"studies/{run(api, 'power_flow', grid)['id']}/workbook.xlsx" for _ in range(EXPORTS)]
    tables = [f"sample-sets/{each['id']}/samples.csv" for each in sample_sets(api, server.folder)]
    browser = httpx.Client(base_url=server.url, trust_env=False, timeout=600)
    browser.get(server.gridlore("link", "ada", "--url", server.url).strip())
    web = psutil.Process(server.process.pid)
    before_mb = web.memory_info().rss / 2**20

    def serve():
        deadline = time.monotonic() + duration
        with ThreadPoolExecutor(VIEWERS + 2) as pool:
            views = [pool.submit(view, browser, page, outages, deadline) for page in pages]
            downloads = [
                pool.submit(download, api, workbooks, lambda file: zipfile.is_zipfile(io.BytesIO(file)), deadline),
                pool.submit(download, api, tables, lambda file: file.count(b"\n") == SAMPLES + 1, deadline),
            ]
            return [sum(task.result() for task in tasks) for tasks in (views, downloads)]

    poster = server.url, api.headers["Authorization"].split()[1], monitor, snapshot
    (views, downloads), ms = while_posting(poster, serve)
    median, tail, slowest = np.percentile(ms, [50, 99, 100])
    print("| Views | Exports | Posts | Median, ms | 99th percentile | Slowest | Web process before, MB | Its peak |")
    print("|---|---|---|---|---|---|---|---|")
    figures = views, downloads, len(ms), median, tail, slowest, before_mb, peak_mb(web)
    print(f"| {' | '.join(f'{figure:,.0f}' for figure in figures)} |")
    print(f"\nTarget (99% of posts under {TARGET_MS} ms): {'met' if tail < TARGET_MS else 'MISSED'}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=30)
    duration = parser.parse_args().seconds
    with tempfile.TemporaryDirectory() as folder, Server(folder, "--workers", "2", "--no-examples") as server:
        server.wait_until_ready(2)
        measure(server, duration)


if __name__ == "__main__":
    main()
