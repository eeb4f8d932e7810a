"""What a page does when a download is refused, the session ends or the server stops answering."""

import pytest
from playwright.sync_api import expect

from tests.cases import case_path
from tests.chromium import wait_until_drawn
from tests.system.accessibility import faults_of

pytestmark = pytest.mark.failed_requests


@pytest.fixture
def study(server, page):
    api = server.api("ida", "Touch")
    done = api.run("power_flow", api.upload(case_path("case30")))
    page.goto(server.gridlore("link", "ida", "--url", server.url).strip())
    page.goto(done["page"])
    wait_until_drawn(page)
    return api, done


def test_a_refused_download_is_explained_on_a_page(study, page):
    api, done = study
    with page.expect_download():
        page.get_by_role("link", name="Download CSV").first.click()
    api.delete(f"studies/{done['id']}/").raise_for_status()
    page.get_by_role("link", name="Download CSV").first.click()
    expect(page.get_by_role("heading", name="This cannot be downloaded")).to_be_visible()
    expect(page.locator("main")).to_contain_text("It may have been deleted")
    expect(page.get_by_role("link", name="Go back")).to_have_attribute("href", done["page"])
    assert faults_of(page) == []
    assert api.get(f"studies/{done['id']}/workbook.xlsx").json()["detail"]


def test_an_ended_session_leads_to_the_sign_in_page_and_not_to_a_card_that_holds_it(server, study, page):
    page.context.clear_cookies()
    page.get_by_role("button", name="Next").first.click()
    page.wait_for_url(f"{server.url}/accounts/login/?next=/studies/{study[1]['id']}/")
    expect(page.locator(".top")).to_have_count(1)
    expect(page.locator("table")).to_have_count(0)


def test_a_part_that_does_not_arrive_says_so(study, page):
    page.route("**/tables/branches/*", lambda route: route.abort())
    page.reload()
    expect(page.get_by_text("This part could not be loaded")).to_have_count(1)


def test_the_server_page_keeps_the_focus_and_shows_no_free_worker_once_the_server_is_silent(server, study, page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"{server.url}/server/")
    queues = page.locator("#live .scroll").last
    queues.focus()
    queues.evaluate("(box) => { box.scrollLeft = 40; box.dataset.old = ''; }")  # A refresh takes this mark off.
    expect(page.locator("[data-old]")).to_have_count(0)
    expect(queues).to_be_focused()
    assert queues.evaluate("(box) => box.scrollLeft") == 40
    expect(page.get_by_text("Free").first).to_be_visible()
    expect(page.get_by_text("lost touch with the server")).to_be_hidden()

    page.context.set_offline(True)
    expect(page.get_by_text("lost touch with the server")).to_be_visible()
    expect(page.get_by_text("Free").first).to_be_hidden()
