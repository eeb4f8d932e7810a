"""Real Chromium, driven by Playwright. The benchmarks and the manual's pictures use it too."""

import os
import shutil

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def chromium_path():
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


def launch(playwright):
    return playwright.chromium.launch(executable_path=chromium_path(), args=QUIET)


def wait_until_drawn(page):
    """Until the page's own parts and figures have arrived. One that refreshes itself is never idle for long."""
    page.wait_for_load_state()
    page.locator(".htmx-request, [data-figure][aria-busy=true]").first.wait_for(state="detached", timeout=120_000)
