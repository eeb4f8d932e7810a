from playwright.sync_api import expect

from engine.feeder.examples import example_files


def test_from_a_feeders_files_to_its_fault_currents(server, page):
    server.api("fay", "Distribution")
    page.goto(server.gridlore("link", "fay", "--url", server.url).strip())
    page.get_by_role("link", name="Upload a case").click()
    files = [{"name": name, "mimeType": "text/plain", "buffer": data} for name, data in example_files().items()]
    page.get_by_label("Case file").set_input_files(files)
    page.get_by_role("button", name="Upload").click()
    expect(page.locator("#table-switches")).to_contain_text("tie", timeout=120_000)
    page.get_by_label("Colour by").select_option("zones")
    expect(page.locator(".figure .legend")).to_contain_text("Zone n0", timeout=30_000)

    page.get_by_role("link", name="Fault sweep").click()
    page.get_by_text("Switches", exact=True).click()
    page.get_by_label("tie", exact=True).select_option("tie=closed")
    page.get_by_role("button", name="Run study").click()
    expect(page.locator("#fault-sweep")).to_contain_text("Largest current at the meter", timeout=120_000)
    expect(page.locator(".figure .legend").first).to_contain_text("Meter", timeout=30_000)
    expect(page.locator(".figure .legend").first).not_to_contain_text("Open switch")
