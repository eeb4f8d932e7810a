"""Result pages lead with the answer, name one weakest bus, and give a class one colour."""

import io

import openpyxl
import pytest
from playwright.sync_api import expect

from tests.cases import case_path
from tests.chromium import wait_until_drawn
from tests.every_kind import run, upload_samples
from tests.planner_tables import study_results
from tests.system.accessibility import faults_of
from tests.system.answers import expect_answer, open_fold, styles_in

LAPTOP = {"width": 1100, "height": 800}
OUTAGES = ["branch.21-22-1", "branch.15-16-1", "gen.32-1"]
_OVERLAPS = """(labels) => {
  const boxes = labels.map((label) => label.getBoundingClientRect());
  const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  return boxes.filter((box, at) => boxes.slice(at + 1).some((other) => meet(box, other))).length;
}"""


@pytest.fixture(scope="module")
def api(server):
    return server.api("rey", "Results")


@pytest.fixture(scope="module")
def network(api):
    return api.upload(case_path("case39"))


@pytest.fixture(scope="module")
def margins(api, network):
    return api.run("pv_margins", network, contingencies=OUTAGES)


@pytest.fixture(scope="module")
def samples(api):
    table = study_results(240)
    table["state"] = table["state"].map({"normal": "Gut", "alert": "Knapp", "emergency": "<b>Kritisch</b>"})
    return {"sample_set": upload_samples(api, table, label="state", group="curve", safe_class="Gut")["id"]}


@pytest.fixture(scope="module")
def trained(api, samples):
    return run(api, "train", samples, folds=2, max_rules=8)


@pytest.fixture
def visit(server, page):
    page.set_viewport_size(LAPTOP)
    page.goto(server.gridlore("link", "rey", "--url", server.url).strip())

    def go_to(record):
        page.goto(record["page"])
        wait_until_drawn(page)

    return go_to


def fits_its_card(table):
    return table.evaluate("(table) => table.scrollWidth <= table.parentElement.clientWidth")


def test_a_pv_page_names_one_weakest_bus_for_each_outage(api, page, visit, margins):
    rows = api.table(margins, "margins")
    visit(margins)
    expect_answer(page, f"the load can grow by {float(rows[0]['margin_mw']):,.1f} MW")
    expect_answer(page, f"The weakest bus there is {rows[0]['weakest_bus']}.")
    table = page.locator("#table-margins")
    assert fits_its_card(table)
    expect(table).to_contain_text("Capacity runs out before the nose")
    expect(table).not_to_contain_text("limit-induced")
    expect(page.locator("#weakest-buses tbody tr").first).to_contain_text(rows[0]["weakest_bus"])

    weak = page.locator("#weak-buses [data-bus]")
    second = weak.nth(1).inner_text()
    weak.nth(1).press("Enter")
    expect(page.locator("[data-figure*=qv]")).to_contain_text(f"Bus {second.removeprefix('bus.')} voltage")
    for row in rows:
        table.get_by_role("button", name=row["contingency"], exact=True).click()
        expect(page.locator("#outage")).to_contain_text(row["contingency"])
        expect(weak.first).to_have_text(row["weakest_bus"])
        for figure in ("curves", "qv"):
            words = f"Bus {row['weakest_bus'].removeprefix('bus.')} voltage"
            expect(page.locator(f"[data-figure*={figure}]")).to_contain_text(words)

    with page.expect_download() as download:
        page.get_by_role("link", name="Download workbook").click()
    book = openpyxl.load_workbook(io.BytesIO(download.value.path().read_bytes()))
    assert book["weak buses and Q-V margins"]["B2"].value == rows[0]["weakest_bus"]
    assert book["reactive limits in order"].max_row > 5


def test_a_trained_model_shows_its_trade_offs_and_folds_its_tests(api, page, visit, trained):
    model = api.read(f"models/{trained['model']}/")
    visit(model)
    expect_answer(page, f"{model['rule_count']} rules tell from")
    expect(page.get_by_text("measurements that it needs")).to_have_count(1)
    visit(trained)
    expect_answer(page, f"right for {model['validation']['unseen_states']['accuracy']:.1%}")
    expect(page.locator("#trade-offs")).to_contain_text("With no cap on rules")
    for figure, table in (("rule-counts", "rule_counts"), ("meters", "meters")):
        expect(page.locator(f"[data-figure*={figure}] .point")).to_have_count(len(api.table(trained, table)))
    expect(page.locator("#confusion")).to_be_hidden()
    tests = open_fold(page, "How it was tested")
    expect(page.locator("#confusion")).to_contain_text("Knapp")
    assert fits_its_card(tests.locator("table"))


def test_a_users_class_has_one_colour_and_the_tree_works_by_keyboard(page, visit, trained):
    visit(trained)
    names = ["Gut", "Knapp", "&lt;b&gt;Kritisch&lt;/b&gt;"]
    in_tree = styles_in(page, "#tree .figure")
    assert len({in_tree[name]["color"] for name in names}) == 3
    for name, shown in zip(names, ["Gut", "Knapp", "<b>Kritisch</b>"], strict=True):
        red, green, blue = bytes.fromhex(in_tree[name]["color"][1:])
        for place in ("p.answer", "#table-rules"):
            badge = page.locator(f"{place} .badge", has_text=shown).first
            expect(badge).to_have_css("background-color", f"rgb({red}, {green}, {blue})")

    page.get_by_role("button", name="Unfold all").focus()
    root = page.locator("#tree .row-buttons button").first
    while not root.evaluate("(button) => button === document.activeElement"):
        assert page.locator("#tree :focus").count() == 1
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#tree text", has_text="· rule ")).to_have_count(0)
    expect(root).to_have_attribute("aria-expanded", "false")
    for key in ("Enter", "End", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#node-panel h2")).to_contain_text("Rule ")
    expect(page.locator("#node-panel .split .barlayer").first).to_be_visible()
    in_split = styles_in(page, "#node-panel .split")
    assert [in_split[name]["color"] for name in names] == [in_tree[name]["color"] for name in names]


def test_comparisons_lead_with_the_answer_and_their_labels_stay_apart(api, network, page, visit, samples, margins):
    visit(run(api, "compare", samples, learners="quick", folds=2))
    expect_answer(page, "The most accurate learner is")
    labels = open_fold(page, "The comparison in figures").locator("[data-figure*=rivals] svg text")
    assert labels.count() > 8
    assert labels.evaluate_all(_OVERLAPS) == 0
    after = api.run("pv_margins", network, contingencies=OUTAGES, assumptions="textbook")
    visit({"page": f"{margins['page']}compare/{after['id']}/"})
    for figure in page.locator("[data-figure]").all():
        assert figure.locator(".xtick text, .xtitle, .ytick text, .ytitle").evaluate_all(_OVERLAPS) == 0


def test_a_transfer_limit_leads_in_mw_and_joins_its_causes_in_words(api, network, page, visit):
    sink = ["bus.4", "bus.7", "bus.8"]
    parameters = {"contingencies": OUTAGES[:1], "states": 150, "risk_pct": 10, "causes": ["collapse", "low_voltage"]}
    visit(api.run("transfer_limits", network, sink=sink, **parameters))
    expect_answer(page, "The flow into the sink is limited to 1,")
    expect(page.locator("#limit-today")).to_contain_text("against voltage collapse and low voltage.")
    expect(open_fold(page, "How it was tested")).to_contain_text("True limit (MW)")
    assert faults_of(page) == []


def test_a_power_flow_and_a_selection_lead_with_their_answers(api, network, page, visit, samples):
    visit(api.run("power_flow", network))
    expect_answer(page, "serves 6,254.2 MW, with 43.6 MW of losses. 1 bus is outside its voltage limits")
    visit(run(api, "select", samples))
    expect_answer(page, "The most telling are Bus 4 voltage")
