"""What keeps a person from using a page: axe-core's serious findings, and sideways scrolling on a phone."""

import sys
from functools import cache
from pathlib import Path

from tests.backends import missing
from tests.chromium import wait_until_drawn

AXE = Path(sys.prefix, "node_modules", "axe-core", "axe.min.js")
PHONE = {"width": 390, "height": 844}
_FINDINGS = """async () => {
  const { violations } = await axe.run({ resultTypes: ["violations"] });
  return violations
    .filter((found) => ["serious", "critical"].includes(found.impact))
    .map((found) => `${found.id}: ${found.nodes.slice(0, 3).map((node) => node.html.slice(0, 160)).join(" | ")}`);
}"""
_OVERFLOW = """() => {
  const { scrollWidth, clientWidth } = document.documentElement;
  if (scrollWidth <= clientWidth) return [];
  const outside = [...document.querySelectorAll("body *:not(.scroll *, pre *, svg *)")]
    .filter((element) => element.getBoundingClientRect().right > clientWidth + 1);
  return [`${scrollWidth} px wide: ${outside.at(-1)?.outerHTML.slice(0, 160)}`];
}"""


@cache
def _axe():
    if not AXE.exists():
        missing(f"needs axe-core: npm install --prefix {sys.prefix} axe-core")
    return AXE.read_text()


def unfold(page):
    """Opens what is folded away, but for menus, of which only one is ever open."""
    page.evaluate("document.querySelectorAll('details:not(.menu)').forEach((part) => (part.open = true))")
    page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")


def faults_of(page):
    """Of the page as a phone draws it, with everything unfolded. The page is loaded again, and stays that narrow."""
    if page.viewport_size != PHONE:
        page.set_viewport_size(PHONE)
        page.reload()
    wait_until_drawn(page)
    unfold(page)
    wait_until_drawn(page)
    if not page.evaluate("'axe' in window"):
        page.evaluate(_axe())
    return page.evaluate(_OVERFLOW) + page.evaluate(_FINDINGS)
