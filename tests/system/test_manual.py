from playwright.sync_api import expect

from tests.cases import case_path


def test_a_form_opens_its_guide_beside_it_and_the_manual_can_be_searched(server, page):
    network = server.api("mia", "Readers").upload(case_path("case9"))
    page.goto(server.gridlore("link", "mia", "--url", server.url).strip())
    page.goto(f"{network['page']}new-study/pv_margins/")
    with page.expect_popup() as opened:
        page.get_by_role("link", name="Guide:").click()
    opened.value.wait_for_url("**/manual/guides/find-the-margin.md")
    assert opened.value.locator("article img").first.evaluate("(picture) => picture.naturalWidth") > 300

    page.get_by_role("link", name="Manual", exact=True).click()
    page.get_by_label("Search the manual").fill("COMTRADE")
    page.keyboard.press("Enter")
    page.locator("article h3 a").first.click()
    expect(page.locator("article")).to_contain_text("COMTRADE")
