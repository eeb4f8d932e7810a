"""A real `gridlore serve` on loopback, and a client for its API. The benchmarks use these too."""

import csv
import io
import json
import os
import re
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import httpx
import psutil
import psycopg

GRIDLORE = Path(sys.executable).with_name("gridlore")
_COMMANDS = """
import contextlib, io, json, sys
from webapp.cli import main
for line in sys.stdin:
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            main(json.loads(line))
            fault = None
        except SystemExit as error:
            fault = error.code
    print(json.dumps([printed.getvalue(), fault]), flush=True)
"""


def wait_for(condition, seconds=120, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still waiting after {seconds} s")
        time.sleep(pause)
    return result


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def interrupt(process):
    process.send_signal(signal.SIGINT)
    try:
        process.wait(30)
    finally:
        process.kill()


class Api(httpx.Client):
    def __init__(self, url, token):
        super().__init__(
            base_url=f"{url}/api/v1/", headers={"Authorization": f"Bearer {token}"}, timeout=60, trust_env=False
        )

    def read(self, path):
        return self.get(path).raise_for_status().json()

    def finished(self, path, seconds=1200, pause=0.1):
        def ended():
            record = self.read(path)
            return record if record["status"] not in ("queued", "running") else None

        return wait_for(ended, seconds, pause)

    def upload(self, path):
        network = self.post("networks/", files={"file": (path.name, path.read_bytes())}).raise_for_status().json()
        return self.finished(f"networks/{network['id']}/")

    def start(self, kind, network, **parameters):
        body = {"kind": kind, "network": network["id"], "parameters": parameters}
        return f"studies/{self.post('studies/', json=body).raise_for_status().json()['id']}/"

    def run(self, kind, network, **parameters):
        study = self.finished(self.start(kind, network, **parameters))
        assert study["status"] == "succeeded", study["error"]
        return study

    def table(self, study, name):
        text = self.get(f"studies/{study['id']}/tables/{name}.csv").raise_for_status().text
        return list(csv.DictReader(io.StringIO(text)))


class Server:
    """`settings` are GRIDLORE_* and other variables. `within` is a command that the server's commands run under."""

    def __init__(self, folder, *options, command=GRIDLORE, settings=None, within=(), start=True):
        self.port, self.folder, self.options = free_port(), Path(folder), options
        self.url, self.command = f"http://127.0.0.1:{self.port}", [*within, command]
        self.log = self.folder / "server.log"
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith(("GRIDLORE", "DJANGO"))
        } | (settings or {})
        self.log.write_text("")
        if start:
            self.start()

    def __enter__(self):
        try:
            self.wait_until_ready()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        interrupt(self.process)

    def _arguments(self, *words):
        return [*self.command, *words, "--data-dir", self.folder / "data"]

    def spawn(self, *words):
        with self.log.open("a") as log:
            return subprocess.Popen(
                self._arguments(*words), stdout=log, stderr=log, cwd=self.folder, env=self.environment
            )

    def start(self):
        self.process = self.spawn("serve", *self.options, "--host", "127.0.0.1", "--port", str(self.port))

    def wait_until_ready(self, workers=1):
        wait_for(lambda: self.workers() >= workers, seconds=600, pause=0.1)

    def regular_workers(self):
        """A relief worker comes and goes."""
        children = psutil.Process(self.process.pid).children()
        return [
            child for child in children if child.status() != psutil.STATUS_ZOMBIE and "relief" not in child.cmdline()
        ]

    def query(self, sql):
        """Rows straight from the server's database."""
        if url := self.environment.get("GRIDLORE_DATABASE_URL"):
            with psycopg.connect(url) as database:
                return database.execute(sql).fetchall()
        with closing(sqlite3.connect(self.folder / "data" / "gridlore.sqlite3", timeout=30)) as database:
            return database.execute(sql).fetchall()

    def workers(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return httpx.get(f"{self.url}/healthz", trust_env=False, verify=False).json()["workers"]
        except (httpx.TransportError, ValueError):
            return 0

    def gridlore(self, *words):
        return subprocess.run(
            self._arguments(*words), env=self.environment, capture_output=True, text=True, check=True
        ).stdout

    def api(self, user="ada", team="North"):
        return Api(self.url, self.gridlore("token", user, "--team", team).strip())

    def first_link(self):
        return re.search(r"http://\S+/sign-in/\S+", self.log.read_text())[0]


class QuickServer(Server):
    """Its `gridlore` commands all run in one process, since starting takes far longer than any of them."""

    def __init__(self, folder, *options, **more):
        super().__init__(folder, *options, **more)
        pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
        command = [sys.executable, "-P", "-c", _COMMANDS]
        self.commands = subprocess.Popen(command, env=self.environment, text=True, **pipes)

    def __exit__(self, *_):
        with self.commands:
            super().__exit__()

    def gridlore(self, *words):
        line = json.dumps([*words, "--data-dir", self.folder / "data"], default=str)
        print(line, file=self.commands.stdin, flush=True)
        printed, fault = json.loads(self.commands.stdout.readline())
        assert not fault, fault
        return printed
