from playwright.sync_api import expect

from tests.cases import case_path
from tests.system.accessibility import faults_of
from tests.system.answers import expect_answer, open_fold, styles_in


def test_from_the_form_to_rules_rivals_and_a_samples_swing(server, page):
    network = server.api("tova", "Swings").upload(case_path("case39"))
    page.goto(server.gridlore("link", "tova", "--url", server.url).strip())
    page.goto(f"{server.url}/networks/{network['id']}/new-study/transient_rules/")
    page.get_by_label("Dynamic data").select_option("new_england")
    page.locator("summary", has_text="Faults").click()
    page.get_by_label("Samples", exact=True).fill("200")
    page.get_by_role("button", name="Run study").click()

    expect(page.locator("#measures")).to_contain_text("Missed instabilities", timeout=180_000)
    expect_answer(page, "whether a state is Stable or Unstable")
    open_fold(page, "The method in detail")
    expect(page.locator("#table-rules")).to_contain_text("Otherwise")
    expect(page.locator("#rivals tbody tr")).to_have_count(9)
    expect(page.locator("#rivals .legend")).to_contain_text("RuleFit")
    expect(page.locator("#swings .figure")).to_contain_text("Unstable. The fault is at")
    unstable = styles_in(page, "#swings .figure")
    stable_rows = page.locator("#table-swings tr", has=page.get_by_text("Stable", exact=True))
    stable_rows.locator(".column-sample button").first.press("Enter")
    expect(page.locator("#swings .figure")).to_contain_text("Stable. The fault is at")
    stable = styles_in(page, "#swings .figure")
    assert len(shared := stable.keys() & unstable.keys()) > 5
    assert all(stable[machine] == unstable[machine] for machine in shared)
    expect(page.locator("[data-figure] .empty")).to_have_count(0)
    assert faults_of(page) == []
