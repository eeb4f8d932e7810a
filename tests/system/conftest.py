import os
import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import sync_playwright

from tests.backends import chosen_backends, missing
from tests.live import Server

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    (folder / "engine.py").write_text("raise SystemExit('the working folder shadowed the package')")
    with ExitStack() as stack:
        running = stack.enter_context(Server(folder, "--workers", "2", settings=chosen_backends(stack)))
        running.wait_until_ready(2)
        yield running


@pytest.fixture
def page():
    """A page in real Chromium. A script error, a blocked resource or a request to another host fails the test."""
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    browser_path = next(filter(None, map(shutil.which, names)), None)
    if browser_path is None:
        missing("needs Chromium on the PATH, or its path in CHROMIUM")
    with sync_playwright() as playwright:
        tab, faults = playwright.chromium.launch(executable_path=browser_path, args=QUIET).new_page(), []
        tab.on("pageerror", lambda error: faults.append(str(error)))
        tab.on(
            "console",
            lambda message: message.type == "error" and "400" not in message.text and faults.append(message.text),
        )
        tab.on(
            "request",
            lambda request: request.url.startswith(("http://127.0.0.1", "data:")) or faults.append(request.url),
        )
        yield tab
    assert faults == []
