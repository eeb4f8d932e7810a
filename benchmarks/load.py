"""Users browse, assess and post to a monitor on loopback, while two teams' studies keep every worker busy.

    python -m benchmarks.load [--users 50] [--seconds 45] [--pause 3] [--team]

Each user signs in, then asks for something every `--pause` seconds on average. A page's tables and figures follow it
at once, as they do in a browser. With --team the server is on PostgreSQL and Redis.
"""

import argparse
import html
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime

import httpx
import numpy as np
import psutil

from tests.backends import team_backends
from tests.cases import case_path
from tests.live import Api, Server

MAX_USERS = 500
MAX_SECONDS = 600
PARTS = re.compile(r'(?:hx-get|data-figure)="(/[^"]*)"')
MAKE_USERS = """
import django, sys
django.setup()
from frontend.views.people.accounts import sign_in_path
from studies.people.accounts import create_token, ensure_member
for number in range(int(sys.argv[1])):
    user = ensure_member(f"user{number}", "North", "planner").user
    print(create_token(user, "load"), sign_in_path(user))
"""


def live_monitor(server, api):
    """A study whose model is in production, the path of a monitor that follows it, and a snapshot for them."""
    approver = Api(server.url, server.gridlore("token", "boss", "--team", "North", "--role", "admin").strip())
    rules = api.run("voltage_rules", api.upload(case_path("case39")), load_patterns=2, steering=False)
    version = api.post("versions/", json={"name": "volts", "model": rules["model"]}).raise_for_status().json()
    promotion = api.post("promotions/", json={"version": version["id"]}).raise_for_status().json()
    approver.post(f"promotions/{promotion['id']}/approve/", json={}).raise_for_status()
    monitor = api.post("monitors/", json={"name": "Live", "model": "volts@production"}).raise_for_status().json()
    snapshot = dict.fromkeys(api.read(f"models/{rules['model']}/")["measurements"], 1.0)
    return rules, f"monitors/{monitor['id']}/", snapshot


class Site:
    """A network with studies, a model in production and a monitor."""

    def __init__(self, server):
        api = server.api()
        network = api.upload(case_path("case118"))
        margins = api.run("pv_margins", network)
        rules, self.monitor, self.snapshot = live_monitor(server, api)
        self.model = f"models/{rules['model']}/"
        self.pages = [
            "/",
            "/networks/",
            "/studies/",
            "/models/",
            "/registry/",
            "/server/",
            f"/{self.model}",
            f"/{self.monitor}",
        ]
        self.pages += [f"/networks/{network['id']}/", *(f"/studies/{study['id']}/" for study in (margins, rules))]


class User:
    def __init__(self, server, token, link, seconds):
        self.api = Api(server.url, token)
        self.seconds = seconds
        self.browser = httpx.Client(base_url=server.url, trust_env=False, timeout=60)
        assert self.browser.get(link).status_code == 302

    def ask(self, kind, call, path, **options):
        began = time.perf_counter()
        try:
            text = call(path, **options).raise_for_status().text
        except httpx.HTTPError as error:
            print(error)
            kind = "errors"
            text = ""
        self.seconds[kind].append(time.perf_counter() - began)
        return text

    def act(self, site, rng):
        choice = rng.random()
        if choice < 0.6:
            for part in PARTS.findall(self.ask("pages", self.browser.get, rng.choice(site.pages))):
                self.ask("their tables and figures", self.browser.get, html.unescape(part))
        elif choice < 0.85:
            self.ask("assessments", self.api.post, f"{site.model}assess/", json={"snapshots": [site.snapshot]})
        else:
            timed = {"time": datetime.now(UTC).isoformat(), "values": site.snapshot}
            self.ask("posts to a monitor", self.api.post, f"{site.monitor}snapshots/", json={"snapshots": [timed]})

    def visit(self, site, seed, pause, deadline):
        rng = random.Random(seed)
        while time.monotonic() + (wait := rng.uniform(0, 2 * pause)) < deadline:
            time.sleep(wait)
            self.act(site, rng)


def keep_busy(api, network, deadline):
    while time.monotonic() < deadline:
        study = api.start("pv_margins", network)
        while (status := api.read(study)["status"]) in ("queued", "running") and time.monotonic() < deadline:
            time.sleep(0.5)
        assert status != "failed", api.read(study)["error"]


def measure(server, arguments):
    site = Site(server)
    seconds = defaultdict(list)
    variables = {"DJANGO_SETTINGS_MODULE": "webapp.settings", "GRIDLORE_DATA_DIR": str(server.folder / "data")}
    command = [sys.executable, "-c", MAKE_USERS, str(min(arguments.users, MAX_USERS))]
    made = subprocess.run(command, env=server.environment | variables, capture_output=True, text=True, check=True)
    users = [User(server, *line.split(), seconds) for line in made.stdout.splitlines()]
    planners = [server.api("ada", "North"), server.api("bob", "South")]
    networks = [api.upload(case_path("case1354pegase")) for api in planners]
    web = psutil.Process(server.process.pid)
    duration = min(arguments.seconds, MAX_SECONDS)
    deadline = time.monotonic() + duration
    cpu = sum(web.cpu_times()[:2])
    with ThreadPoolExecutor(len(users) + 2) as pool:
        tasks = [pool.submit(keep_busy, *planner, deadline) for planner in zip(planners, networks, strict=True)]
        tasks += [pool.submit(user.visit, site, seed, arguments.pause, deadline) for seed, user in enumerate(users)]
        for task in tasks:
            task.result()
    print(f"The web process used {(sum(web.cpu_times()[:2]) - cpu) / duration:.0%} of a core.\n")
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--users", type=int, default=50)
    parser.add_argument("--seconds", type=float, default=45)
    parser.add_argument("--pause", type=float, default=3)
    parser.add_argument("--team", action="store_true")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        settings = team_backends(stack) if arguments.team else {}
        server = stack.enter_context(Server(folder, "--workers", "2", "--no-examples", settings=settings))
        server.wait_until_ready(2)
        seconds = measure(server, arguments)
        log = server.log.read_text()
    print("| Requests | Count | Median, ms | 95th percentile, ms | Slowest, ms |\n|---|---|---|---|---|")
    for kind, times in sorted(seconds.items()):
        print(
            f"| {kind} | {len(times)} | "
            + " | ".join(f"{1e3 * t:.0f}" for t in np.percentile(times, [50, 95, 100]))
            + " |"
        )
    faults = len(seconds["errors"]) + log.count("ERROR") + log.count("database is locked")
    met = not faults and np.percentile(seconds["pages"], 95) < 0.3
    print(f"\n{faults} errors. Targets (none, and 95% of pages under 300 ms): {'met' if met else 'MISSED'}")


if __name__ == "__main__":
    main()
