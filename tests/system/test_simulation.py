import re

from playwright.sync_api import expect

from tests.dynamics import ANDES
from tests.system.accessibility import faults_of
from tests.system.answers import expect_answer


def test_from_typed_events_to_any_curve(server, page):
    network = server.api("sam", "Simulation").upload(ANDES / "kundur/kundur.raw")
    page.goto(server.gridlore("link", "sam", "--url", server.url).strip())
    page.goto(f"{server.url}/networks/{network['id']}/")
    page.get_by_label("DYR file").set_input_files(ANDES / "kundur/kundur_full.dyr")
    page.get_by_role("button", name="Add DYR file").click()
    page.get_by_role("link", name="Simulate events").click()

    editor = page.locator("#events")
    editor.get_by_role("button", name="Add an event").click()
    for row, (time_s, where) in enumerate((("1", "branch.7-8-1@10"), ("2.5", "branch.7-88-1"))):
        editor.get_by_label("Time (s)").nth(row).fill(time_s)
        editor.get_by_label("Where").nth(row).fill(where)
    page.get_by_role("button", name="Run study").click()
    expect(page.get_by_role("alert")).to_contain_text("Event 2")
    expect(editor.get_by_label("Where").first).to_have_value("branch.7-8-1@10")
    editor.get_by_label("Where").nth(1).fill("branch.7-8-1")
    page.get_by_role("button", name="Run study").click()
    expect(page.locator("#verdict h2")).to_contain_text("Fails", timeout=120_000)
    expect_answer(page, re.compile(r"\d s"))

    page.get_by_label("Element").fill("branch.8-9-1")
    page.get_by_label("Quantity").select_option("q_mvar")
    page.get_by_role("button", name="Plot it").click()
    expect(page.locator("#curves .figure")).to_contain_text("Branch reactive power")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download these curves").click()
    assert download.value.path().read_text().startswith("time_s,branch.8-9-1.q_mvar\n")
    assert faults_of(page) == []
