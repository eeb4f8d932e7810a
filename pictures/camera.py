"""A signed-in browser on a fresh server, which saves what it sees as the manual's pictures."""

from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

from PIL import Image
from playwright.sync_api import Locator, Page

from tests.chromium import wait_for_work, wait_until_drawn
from tests.live import Api, Server

PICTURES = Path(__file__).parents[1] / "docs" / "pictures"
WINDOW = {"width": 1100, "height": 800}
TEAM = "North"
_UNSTUCK = "main > .tabs { position: static !important; }"


@dataclass(frozen=True)
class Camera:
    server: Server
    page: Page

    def sign_in(self, user: str = "planner", role: str = "planner") -> Api:
        """Opens the home page as this member of the team, and gives their REST client."""
        token = self.server.gridlore("token", user, "--team", TEAM, "--role", role).strip()
        self.page.context.clear_cookies()
        self.page.goto(self.server.gridlore("link", user, "--url", self.server.url).strip())
        return Api(self.server.url, token)

    def wait_for_work(self) -> None:
        wait_for_work(self.page)

    def save(self, name: str, part: Locator | None = None, height: int = 700) -> None:
        """A picture of one part of the page, or else of its top `height` pixels."""
        wait_until_drawn(self.page)
        self.page.mouse.move(0, 0)
        if part is not None:
            shot = part.screenshot(style=_UNSTUCK)
        else:
            top = {"x": 0, "y": 0, "width": WINDOW["width"], "height": height}
            shot = self.page.screenshot(clip=top, full_page=True, style=_UNSTUCK)
        store(name, shot)


def store(name: str, shot: bytes) -> None:
    """With a palette, which takes a third of the bytes."""
    picture = Image.open(BytesIO(shot)).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=1)
    picture.save(PICTURES / f"{name}.png", optimize=True)
