"""Finding things on a diagram or a map, and going between it and the tables."""

import re

import pytest
from playwright.sync_api import expect

from tests.cases import case_path, two_corridors
from tests.chromium import wait_until_drawn
from tests.locators import small_files, small_locator
from tests.system.accessibility import faults_of
from tests.web.faults import LINE, known_fault

# Where the ends of the chosen place are on the screen. It is the last trace before the names.
CHOSEN_ENDS = """(figure) => {
  const { x, y } = figure.data.at(-2);
  const [across, up] = [figure.layout.xaxis.range, figure.layout.yaxis.range];
  const box = figure.querySelector(".nsewdrag").getBoundingClientRect();
  return x.map((_, n) => [
    box.left + (box.width * (x[n] - across[0])) / (across[1] - across[0]),
    box.bottom - (box.height * (y[n] - up[0])) / (up[1] - up[0]),
  ]);
}"""


@pytest.fixture(scope="module")
def api(server):
    return server.api("dina", "Diagrams")


def visit(server, page, record):
    page.goto(server.gridlore("link", "dina", "--url", server.url).strip())
    page.goto(record["page"])
    wait_until_drawn(page)


def label(page, text):
    return page.locator(".figure .textpoint").get_by_text(text, exact=True)


def test_a_name_stays_text_on_the_diagram(server, page, api, tmp_path):
    name = "<a href=/>x</a>"
    (tmp_path / "named.m").write_text(two_corridors() + f"mpc.bus_name = {{'one'; '{name}'; 'three'}};")
    visit(server, page, api.upload(tmp_path / "named.m"))
    expect(label(page, f"2 {name}")).to_be_visible()
    search = page.get_by_role("combobox", name="Find on the diagram")
    search.fill("href")
    expect(page.locator(".diagram-search").get_by_role("option")).to_contain_text(name)
    search.press("Enter")
    expect(page.locator(".diagram-chosen")).to_contain_text(name)


def test_a_large_case_is_searched_by_keyboard_and_linked_with_its_tables(server, page, api):
    visit(server, page, api.upload(case_path("case_ACTIVSg2000")))
    chosen = page.locator(".diagram-chosen")
    expect(page.locator(".figure .point")).to_have_count(1500)
    expect(label(page, "4041 SAN JUAN 0")).to_have_count(0)

    search = page.get_by_role("combobox", name="Find on the diagram")
    search.press_sequentially("nowhere")
    expect(page.get_by_text("Nothing on the diagram has that name")).to_be_visible()
    for words in ("bus.5101", "Bus 5101", "5101"):
        search.fill(words)
        expect(page.locator(".diagram-search").get_by_role("option").first).to_contain_text("Bus 5101")
    search.fill("san juan")
    search.press("ArrowDown")
    search.press("Enter")
    expect(chosen).to_contain_text("Bus 4042 SAN JUAN 1 · 115 kV")
    expect(label(page, "4041 SAN JUAN 0")).to_be_visible()
    chosen.get_by_role("button", name="Row in Buses").press("Enter")
    row = page.locator("#table-buses tr[aria-current]")
    expect(row).to_contain_text("SAN JUAN 1")
    expect(row).to_be_in_viewport()
    expect(row.get_by_role("button")).to_be_focused()

    page.locator("#table-generators .locate").first.click()
    expect(chosen).to_contain_text("Unit 1004-1")
    page.locator("#table-branches .locate").first.click()
    expect(chosen).to_contain_text("Branch 1001-1064-1")
    expect(label(page, "Branch 1001-1064-1")).to_be_in_viewport()

    page.locator("#search-buses").fill("houston")
    expect(page.locator("#table-buses tbody tr").first).to_contain_text("HOUSTON")
    figure = page.locator("[data-figure]")
    figure.scroll_into_view_if_needed()
    page.mouse.click(*figure.evaluate(CHOSEN_ENDS)[0])
    expect(row.locator(".column-bus")).to_have_text("1001")
    expect(page.locator("#search-buses")).to_have_value("")

    page.get_by_role("button", name="Show all").click()
    expect(page.locator(".diagram-note")).to_be_visible()
    figure.press("+")
    figure.press("+")
    expect(page.locator(".diagram-note")).to_be_hidden()
    figure.dblclick()
    expect(page.locator(".diagram-note")).to_be_visible()


def test_the_fault_map_is_large_and_its_marker_leaves_the_line_to_be_seen(server, page, api):
    network = api.post("networks/", files=[("file", item) for item in small_files().items()]).json()
    sensors = {"indicators": ["l4"], "zones": small_locator().classes}
    study = api.run("fault_locator", network, meter="head", svms="none", test_faults=100, **sensors)
    event = api.post("fault-events/", json={"model": study["model"], "measurements": known_fault()}).json()
    visit(server, page, event)
    figure = page.locator("#fault-map")
    assert figure.bounding_box()["width"] > 1100
    expect(label(page, f"Line {LINE}")).to_be_visible()
    mark = figure.evaluate("(figure) => figure.data.find((trace) => trace.name === 'Likeliest place').marker")
    assert (mark["symbol"], mark["size"]) == ("circle-open", 30)

    page.locator("#sections .locate").first.click()
    expect(page.locator(".diagram-chosen")).to_contain_text(re.compile(f"Line {LINE} .* Probability"))
    assert faults_of(page) == []

    page.goto(network["page"])
    page.get_by_role("combobox", name="Find on the diagram").fill(f"line {LINE}")
    page.keyboard.press("Enter")
    expect(page.locator("#table-lines tr[aria-current] .column-line")).to_have_text(LINE)
    page.get_by_label("Colour by").select_option("zones")
    expect(page.locator("[data-figure][aria-busy=false] .legend")).to_contain_text("Zone")
    expect(label(page, f"Line {LINE}")).to_be_visible()
    assert faults_of(page) == []
