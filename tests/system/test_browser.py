import re

from playwright.sync_api import expect

from tests.cases import case_path
from tests.system.answers import expect_answer, open_fold


def test_from_upload_to_tree_rules_and_matrix(server, page):
    page.goto(server.first_link())
    expect(page.get_by_role("link", name="IEEE 118-bus")).to_be_visible()
    page.get_by_role("link", name="Upload a case").click()
    page.get_by_label("Case file").set_input_files(case_path("case118"))
    page.get_by_role("button", name="Upload").click()
    expect(page.locator("#table-buses")).to_contain_text("Riversde")
    expect(page.locator(".figure .point")).to_have_count(118)

    page.get_by_role("link", name="Set up a study").click()
    expect(page.get_by_label("Points per class")).to_be_hidden()
    page.get_by_label("Preset").select_option("published")
    expect(page.get_by_label("Points per class")).to_have_value("15")
    page.get_by_role("button", name="Run study").click()
    expect(page.get_by_role("progressbar")).to_be_visible()

    expect(page.locator("#accuracy .stats")).to_contain_text("Unseen states", timeout=180_000)
    expect_answer(page, "MW")
    open_fold(page, "How it was tested")
    expect(page.locator("#confusion")).to_contain_text(re.compile("%.*Emergency", re.DOTALL))
    expect(page.locator("#table-rules tbody tr").first).to_contain_text(
        re.compile(r"(pu|Mvar|°).*Emergency.*%", re.DOTALL)
    )
    tree, leaves = page.locator("#tree .figure"), page.locator("#tree text", has_text="· rule ")
    page.get_by_role("button", name="Unfold all").click()
    expect(leaves).to_have_count(int(re.search(r"of (\d+)", page.locator("#rules .muted").inner_text())[1]))
    tree.click(position={"x": 60, "y": 43})
    expect(leaves).to_have_count(0)

    page.locator("#table-margins").get_by_role("button", name="gen.89-1").click()
    expect(page.locator("[data-figure*=curves] .legend")).to_contain_text("gen.89-1")
    expect(page.locator("[data-figure] .empty")).to_have_count(0)
    with page.expect_download() as download:
        page.locator("#rules").get_by_role("link", name="Download CSV").click()
    assert download.value.path().read_text().startswith("rule,conditions,label,support,confidence")


def test_a_wrong_outage_name_is_explained_and_a_study_can_be_cancelled(server, page):
    server.api("bea", "West")
    page.goto(server.gridlore("link", "bea", "--url", server.url).strip())
    page.get_by_role("link", name="PEGASE").click()
    expect(page.locator("#table-buses")).to_be_visible()
    page.get_by_role("link", name="Set up a study").click()
    page.get_by_label("Outages", exact=True).select_option("listed")
    page.get_by_label("Outages, one a line").fill("gen.1-7")
    page.get_by_role("button", name="Run study").click()
    expect(page.get_by_role("alert")).to_contain_text("no element “gen.1-7”")
    page.get_by_label("Outages", exact=True).select_option("n-1")
    page.get_by_role("button", name="Run study").click()
    expect(page.get_by_text("The intact grid collapses at")).to_be_visible()
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_text("This study was cancelled")).to_be_visible()


def test_the_top_bar_fits_a_laptop_and_its_menu_works_by_keyboard(server, page):
    server.api("a.planner.with.a.long.name", "West")
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto(server.gridlore("link", "a.planner.with.a.long.name", "--url", server.url).strip())
    assert page.locator(".top").bounding_box()["height"] < 60
    expect(page.get_by_role("button", name="Build a fault locator")).to_be_in_viewport()
    page.locator("#user-menu").press("Enter")
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Account and tokens")).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.get_by_role("link", name="Account and tokens")).to_be_hidden()
    expect(page.locator("#user-menu")).to_be_focused()


def test_the_api_docs_work_offline(server, page):
    page.goto(f"{server.url}/api/v1/docs/")
    expect(page.get_by_text("/api/v1/assess/", exact=True)).to_be_visible()
