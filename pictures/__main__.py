import importlib
import sys
import tempfile

from playwright.sync_api import expect, sync_playwright

from pictures.camera import WINDOW, Camera
from tests.chromium import launch
from tests.live import Server

AREAS = ("grid", "dynamics", "feeders", "use")

expect.set_options(timeout=120_000)
for area in sys.argv[1:] or AREAS:
    take = importlib.import_module(f"pictures.{area}").take
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server, sync_playwright() as playwright:
        page = launch(playwright).new_page(viewport=WINDOW)
        page.set_default_timeout(120_000)
        take(Camera(server, page))
    print(f"Took the pictures of {area}.")
