"""What a reader of a guide does: finds things by the names that the guide gives them."""

import re

from playwright.sync_api import Locator, Page

from pictures.camera import Camera


def follow(page: Page, link: str) -> None:
    page.get_by_role("link", name=link).first.click()


def press(camera: Camera, button: str) -> None:
    """Waits for the page that it leads to, and for any work that it starts."""
    with camera.page.expect_navigation():
        camera.page.get_by_role("button", name=button, exact=True).click()
    camera.wait_for_work()


def field(page: Page, label: str) -> Locator:
    return page.get_by_label(label, exact=True)


def card(page: Page, heading: str) -> Locator:
    return page.locator(".card", has=page.get_by_role("heading", name=re.compile(f"^{heading}"))).last
