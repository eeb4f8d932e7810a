from playwright.sync_api import expect

from tests.cases import case_path
from tests.system.accessibility import faults_of
from tests.system.answers import expect_answer


def test_a_pv_result_leads_to_a_plan_and_the_plan_to_a_variant(server, page):
    api = server.api("act", "Actions")
    network = api.upload(case_path("case39"))
    parameters = {"contingencies": ["branch.21-22-1", "branch.2-25-1", "gen.39-1"], "assumptions": "textbook"}
    margins = api.run("pv_margins", network, **parameters)
    page.goto(server.gridlore("link", "act", "--url", server.url).strip())
    page.goto(margins["page"])
    page.get_by_role("link", name="Find corrective actions").click()
    page.get_by_label("Target margin (MW)").fill("50")
    page.get_by_label("Switching a branch").uncheck()
    page.get_by_label("Leave alone").fill("gen.99-1")
    page.get_by_role("button", name="Run study").click()
    expect(page.get_by_role("alert")).to_contain_text("no “gen.99-1” to leave alone")
    expect(page.get_by_label("Switching a branch")).not_to_be_checked()
    page.get_by_label("Leave alone").fill("gen.30-1")
    page.get_by_role("button", name="Run study").click()

    expect(page.locator("#answer")).to_contain_text("which meets the target of 50.0 MW", timeout=120_000)
    expect(page.locator("#plan")).not_to_contain_text("gen.30-1")
    expect_answer(page, "the margin from")
    assert faults_of(page) == []
    assert page.locator("#plan td.words").first.bounding_box()["width"] > 150
    page.get_by_role("button", name="Make it a variant").dblclick()
    expect(page.get_by_role("heading", level=1)).to_contain_text("with the plan for")
    assert len([each for each in api.read("networks/")["results"] if each["parent"] == network["id"]]) == 1
