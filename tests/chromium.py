"""Real Chromium, driven by Playwright. The benchmarks and the manual's pictures use it too."""

import os
import shutil

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
PARTS_ON_THEIR_WAY = ".htmx-request, [hx-get][aria-busy=true]"
FIGURES_NOT_DRAWN = "[data-figure]:not([aria-busy=false])"


def chromium_path():
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


def launch(playwright):
    return playwright.chromium.launch(executable_path=chromium_path(), args=QUIET)


def wait_until_drawn(page):
    """Until the page's own parts and figures have arrived. One that refreshes itself is never idle for long."""
    page.wait_for_load_state()
    waiting = page.locator(f"{PARTS_ON_THEIR_WAY}, {FIGURES_NOT_DRAWN}:visible")
    waiting.first.wait_for(state="detached", timeout=120_000)


def wait_for_work(page):
    """Until the upload or the study on the page has ended, and the page has loaded itself again."""
    page.wait_for_load_state()
    page.locator("[hx-get$='/progress/']").first.wait_for(state="detached", timeout=1_800_000)
    wait_until_drawn(page)
