"""The shared table and the import report, in a browser."""

import pytest
from playwright.sync_api import expect

from tests.cases import case_path, two_corridors
from tests.chromium import wait_until_drawn
from tests.dynamics import ANDES, kundur_dyr


@pytest.fixture(scope="module")
def api(server):
    return server.api("tess", "Tables")


@pytest.fixture(scope="module")
def network(api):
    return api.upload(case_path("case118"))


def visit(server, page, record):
    page.goto(server.gridlore("link", "tess", "--url", server.url).strip())
    page.goto(record["page"])
    wait_until_drawn(page)


def test_a_search_keeps_what_is_typed_during_a_reply_and_knows_every_name_of_a_bus(server, page, network):
    visit(server, page, network)
    search = page.locator("#search-buses")
    buses = page.locator("#table-buses td.column-bus")
    held = []

    def hold(route):
        held.append(route)

    page.route("**/tables/buses/*", hold, times=1)
    with page.expect_request("**/tables/buses/*"):
        search.press_sequentially("Olive")
    page.keyboard.type(" ")
    while not held:
        page.wait_for_timeout(10)
    held[0].continue_()
    expect(buses).to_have_count(2)
    page.keyboard.type("V1")
    expect(search).to_have_value("Olive V1")
    expect(buses).to_have_text(["8"])

    for words, first in (("bus.11", "11"), ("Bus 10", "10"), ("8", "8")):
        search.fill(words)
        expect(buses.first).to_have_text(first)


def test_the_keyboard_sorts_and_pages_without_losing_its_place(server, page, network):
    visit(server, page, network)
    table = page.locator(".paged", has=page.locator("#table-buses"))
    heading = table.locator("th").first.get_by_role("button")
    heading.press("Enter")
    expect(table.locator("th").first).to_have_attribute("aria-sort", "ascending")
    expect(table.locator("td.column-bus")).to_have_text([str(bus) for bus in range(1, 13)])
    page.keyboard.press("Enter")
    expect(table.locator("td.column-bus").first).to_have_text("118")
    expect(heading).to_be_focused()

    table.get_by_role("button", name="Next").press("Enter")
    expect(table).to_contain_text("13–24 of 118")
    expect(table.locator("td.column-bus").first).to_have_text("106")
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect(table).to_contain_text("1–12 of 118")
    expect(table.get_by_role("button", name="Previous")).to_be_disabled()
    expect(table.get_by_role("button", name="Previous")).to_be_focused()

    branches = page.locator(".paged", has=page.locator("#table-branches"))
    expect(branches.locator(".column-x_pu")).to_have_count(0)
    branches.get_by_label("All columns").press("Space")
    expect(branches.locator(".column-x_pu")).to_have_count(12)
    expect(branches.get_by_label("All columns")).to_be_focused()


def test_the_keyboard_reaches_a_row_that_answers_a_click(server, page, api):
    files = [("file", ("k.raw", (ANDES / "kundur/kundur.raw").read_bytes())), ("file", ("k.dyr", kundur_dyr("GENROU")))]
    network = api.finished(f"networks/{api.post('networks/', files=files).json()['id']}/")
    visit(server, page, api.run("clearing_times", network, buses=["7", "8"], horizon_s=2))
    row = page.locator("#table-clearing_times tbody tr").last
    bus = row.locator(".column-bus").inner_text().strip()
    fault = page.get_by_label("Fault", exact=True)
    row.get_by_role("button", name="Show on the diagram").first.press("Enter")
    expect(page.locator(".diagram-chosen")).to_contain_text(f"Bus {bus}")
    expect(fault).not_to_have_value(f"bus.{bus}")
    row.get_by_role("button", name=bus, exact=True).press("Enter")
    expect(fault).to_have_value(f"bus.{bus}")


def test_a_case_that_does_not_solve_says_so_first(server, page, api, tmp_path):
    case = tmp_path / "heavy.m"
    case.write_text(two_corridors(load_mw=400))
    visit(server, page, api.upload(case))
    expect(page.locator(".notice").first).to_contain_text("The case does not solve")
    expect(page.get_by_text("The case does not solve")).to_be_in_viewport()
