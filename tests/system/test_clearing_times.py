from playwright.sync_api import expect

from tests.dynamics import ANDES, kundur_dyr
from tests.system.accessibility import faults_of
from tests.system.answers import expect_answer, styles_in


def test_from_a_dyr_file_to_swing_curves(server, page):
    network = server.api("dee", "Dynamics").upload(ANDES / "kundur/kundur.raw")
    page.goto(server.gridlore("link", "dee", "--url", server.url).strip())
    page.goto(f"{server.url}/networks/{network['id']}/")
    content = kundur_dyr("GENROU TGOV1", ESST2A="1 2 3").encode()
    page.get_by_label("DYR file").set_input_files({"name": "kundur.dyr", "mimeType": "text/plain", "buffer": content})
    page.get_by_role("button", name="Add DYR file").click()
    expect(page.locator("#dynamics")).to_contain_text("ESST2A at gen.1-1")

    page.get_by_role("link", name="Find clearing times").click()
    page.get_by_role("button", name="Run study").click()
    expect(page.get_by_label("In place of ESST2A")).to_be_focused()
    page.get_by_label("In place of ESST2A").select_option("ESST2A=SEXS")
    page.get_by_role("button", name="Run study").click()
    expect(page.locator("#dynamics-used")).to_contain_text("A typical simple exciter", timeout=120_000)
    expect(page.locator("[data-figure*=longer]")).to_contain_text("Unstable")
    expect_answer(page, "must be cleared within")
    in_time, too_long = (styles_in(page, f"[data-figure*='/{name}']") for name in ("swings", "longer-swings"))
    assert in_time == too_long
    assert len({line["color"] for line in in_time.values()}) == 4

    page.locator("#table-clearing_times").get_by_role("button", name="8", exact=True).click()
    expect(page.get_by_label("Fault", exact=True)).to_have_value("bus.8")
    page.locator("[data-figure*=ranked] .point").nth(2).click(force=True)
    expect(page.get_by_label("Fault", exact=True)).not_to_have_value("bus.8")
    expect(page.locator("[data-figure] .empty")).to_have_count(0)
    assert faults_of(page) == []
