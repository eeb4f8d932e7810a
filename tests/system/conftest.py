import json
import subprocess
import sys
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.backends import chosen_backends, missing
from tests.chromium import chromium_path, launch
from tests.live import Server

expect.set_options(timeout=30_000)
COMMANDS = """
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


class SharedServer(Server):
    """Its `gridlore` commands all run in one process, since starting takes far longer than any of them."""

    def __init__(self, folder, *options, stack, **more):
        super().__init__(folder, *options, **more)
        pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
        command = [sys.executable, "-P", "-c", COMMANDS]
        self.commands = stack.enter_context(subprocess.Popen(command, env=self.environment, text=True, **pipes))

    def gridlore(self, *words):
        print(
            json.dumps([*words, "--data-dir", self.folder / "data"], default=str), file=self.commands.stdin, flush=True
        )
        printed, fault = json.loads(self.commands.stdout.readline())
        assert not fault, fault
        return printed


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    (folder / "engine.py").write_text("raise SystemExit('the working folder shadowed the package')")
    with ExitStack() as stack:
        running = stack.enter_context(
            SharedServer(folder, "--workers", "2", stack=stack, settings=chosen_backends(stack))
        )
        running.wait_until_ready(2)
        yield running


@pytest.fixture
def page(request):
    """A page in real Chromium. A script error, a blocked resource or a request to another host fails the test."""
    expected = ["400"]
    if request.node.get_closest_marker("failed_requests"):
        expected += ["Failed to load resource", "htmx:"]

    def is_fault(message):
        return message.type == "error" and not any(words in message.text for words in expected)

    if chromium_path() is None:
        missing("needs Chromium on the PATH, or its path in CHROMIUM")
    with sync_playwright() as playwright:
        tab, faults = launch(playwright).new_page(), []
        tab.on("pageerror", lambda error: faults.append(str(error)))
        tab.on("console", lambda message: is_fault(message) and faults.append(message.text))
        tab.on(
            "request",
            lambda sent: sent.url.startswith(("http://127.0.0.1", "data:")) or faults.append(sent.url),
        )
        yield tab
    assert faults == []
