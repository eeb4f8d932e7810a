"""What the browser tests of all results ask."""

from playwright.sync_api import expect

from tests.chromium import wait_until_drawn

_STYLES = """(figure) => figure.data.map(({ name, line, marker }) => [name, line ?? marker])"""


def expect_answer(page, words):
    """It is on the first screen, and the method is folded away."""
    expect(page.locator("p.answer").first).to_contain_text(words)
    expect(page.locator("p.answer").first).to_be_in_viewport()
    expect(page.locator("details.fold[open], details.fold .notice.error")).to_have_count(0)


def open_fold(page, title):
    fold = page.locator("details.fold", has=page.locator("summary", has_text=title))
    fold.locator("summary").first.press("Enter")
    expect(fold.locator("[data-figure]:not([aria-busy=false])")).to_have_count(0)
    return fold


def styles_in(page, selector):
    """Each trace's line, or else its marker, by its name."""
    wait_until_drawn(page)
    return dict(page.locator(selector).first.evaluate(_STYLES))
