from playwright.sync_api import expect

from tests.cases import case_path


def test_the_form_previews_its_states_and_keeps_its_edges(server, page):
    api = server.api("form", "Forms")
    network = api.upload(case_path("case39"))
    page.goto(server.gridlore("link", "form", "--url", server.url).strip())
    page.goto(network["page"])
    page.get_by_role("link", name="Set up a study").click()
    page.get_by_role("link", name="Voltage rules", exact=True).click()
    preview = page.locator("#state-preview")
    expect(preview.get_by_role("row", name="Total load")).to_contain_text("6,254", timeout=60_000)
    expect(preview).not_to_contain_text("sink")

    page.get_by_text("Operating states", exact=True).click()
    page.get_by_label("Lightest load (%)").fill("30")
    page.locator("#sink").evaluate("field => field.closest('details')?.setAttribute('open', '')")
    page.locator("#sink").fill("bus.4")
    page.locator("#sink").blur()
    expect(preview.get_by_role("row", name="Load in the sink")).to_contain_text("500")
    expect(preview).to_contain_text("Many of these states have no solution")
    page.get_by_label("Lightest load (%)").fill("100")

    page.get_by_label("Or in MW").fill("0 200")
    page.get_by_role("button", name="Run study").click()
    expect(page.get_by_role("alert")).to_contain_text("needs rules for after the worst outage")
    page.get_by_label("What are the rules for?").select_option(label="The grid after its worst outage")
    with page.expect_navigation():
        page.get_by_label("Preset").select_option("published")
    expect(page.get_by_label("Or in MW")).to_have_value("0 200")
    page.get_by_role("button", name="Run study").click()
    page.wait_for_url("**/studies/*/")
    api.post(f"studies/{api.read('studies/')['results'][0]['id']}/cancel/")
    page.reload()
    settings = page.locator("#settings")
    expect(settings).to_contain_text("What are the rules for?The grid after its worst outage")
    expect(settings).to_contain_text("Class edges (%)Not usedOr in MW0, 200")

    page.get_by_role("link", name="Change and run again").click()
    expect(page.get_by_label("Or in MW")).to_have_value("0, 200")
    expect(page.get_by_label("What are the rules for?")).to_have_value("worst_contingency")
    expect(preview.get_by_role("row", name="Flow into the sink")).to_be_visible()
