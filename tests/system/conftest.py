import os
import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.backends import chosen_backends, missing
from tests.chromium import QUIET, chromium_path
from tests.live import QuickServer

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    (folder / "engine.py").write_text("raise SystemExit('the working folder shadowed the package')")
    with ExitStack() as stack:
        running = stack.enter_context(QuickServer(folder, "--workers", "2", settings=chosen_backends(stack)))
        running.wait_until_ready(2)
        yield running


@pytest.fixture(scope="package")
def browser():
    """Chromium's headless shell is the same engine without a window's own parts, which take half of the CPU time."""
    shell = "CHROMIUM" not in os.environ and shutil.which("chromium-headless-shell")
    if not (path := shell or chromium_path()):
        missing("needs Chromium on the PATH, or its path in CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def page(request, browser):
    """A page in real Chromium. A script error, a blocked resource or a request to another host fails the test."""
    expected = ["400"]
    if request.node.get_closest_marker("failed_requests"):
        expected += ["Failed to load resource", "htmx:"]

    def is_fault(message):
        return message.type == "error" and not any(words in message.text for words in expected)

    tab, faults = browser.new_page(), []
    tab.on("pageerror", lambda error: faults.append(str(error)))
    tab.on("console", lambda message: is_fault(message) and faults.append(message.text))
    tab.on("request", lambda sent: sent.url.startswith(("http://127.0.0.1", "data:")) or faults.append(sent.url))
    yield tab
    # Closing breaks off the page's requests, and that is no fault.
    found = faults.copy()
    for context in browser.contexts:
        context.close()
    assert found == []
