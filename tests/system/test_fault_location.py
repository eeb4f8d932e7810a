import pytest
from playwright.sync_api import expect

from engine.feeder.examples import EXAMPLE_METER, example_files
from engine.feeder.records import example
from tests.live import Api
from tests.locators import small_files, small_locator
from tests.records import record_files
from tests.web.faults import LINE, known_fault


def locator_study(server, files, **sensors):
    api = Api(server.url, server.gridlore("token", "finn", "--team", "Crews").strip())
    network = api.post("networks/", files=[("file", item) for item in files.items()]).raise_for_status().json()
    return api.run("fault_locator", network, meter=EXAMPLE_METER, svms="none", test_faults=100, **sensors)


@pytest.fixture(scope="module")
def study(server):
    return locator_study(server, small_files(), indicators=["l4"], zones=small_locator().classes)


def open_form(server, page, study):
    page.goto(server.gridlore("link", "finn", "--url", server.url).strip())
    page.goto(f"{server.url}/models/{study['model']}/locate/")


def test_a_relay_record_of_a_known_fault_lands_on_its_section(server, page, study):
    page.goto(server.gridlore("link", "finn", "--url", server.url).strip())
    page.goto(study["page"])
    expect(page.locator("#fault-map")).to_contain_text("Zone n4", timeout=30_000)
    page.get_by_role("link", name="Locate a fault").click()
    record = record_files(known_fault(), noise=0.002)
    files = [{"name": name, "mimeType": "application/octet-stream", "buffer": data} for name, data in record.items()]
    page.get_by_label("The relay's record").set_input_files(files)
    page.get_by_label("Indicator on l4").select_option("Saw the fault")
    page.get_by_role("button", name="Locate").click()

    expect(page.locator("#sections tbody td").first).to_have_text(LINE, timeout=30_000)
    expect(page.locator("#answer")).to_contain_text("Phase B to ground")
    expect(page.locator("#fault-map")).to_contain_text("Likeliest place", timeout=30_000)
    expect(page.locator("#waveforms")).to_contain_text("Before", timeout=30_000)
    page.get_by_label("Line", exact=True).fill(LINE)
    page.get_by_role("button", name="Confirm").click()
    expect(page.locator("#confirm")).to_contain_text("The zone was right", timeout=30_000)


def test_the_example_record_goes_from_its_link_to_a_map_and_can_be_downloaded_again(server, page, tmp_path):
    open_form(server, page, locator_study(server, example_files()))
    with page.expect_download() as download:
        page.get_by_role("link", name="Download an example record").click()
    download.value.save_as(record := tmp_path / download.value.suggested_filename)
    page.get_by_label("The relay's record").set_input_files(record)
    page.get_by_role("button", name="Locate").click()

    expect(page.locator("#likeliest")).to_contain_text(example.LINE)
    expect(page.locator("#answer")).to_contain_text(f"halfway along line {example.LINE}")
    expect(page.get_by_text("does not count in the crews' hit rate")).to_be_visible()
    expect(page.locator("#fault-map")).to_contain_text("Likeliest place")
    with page.expect_download() as again:
        page.get_by_role("link", name="Download the record").click()
    assert (again.value.suggested_filename, again.value.path().read_bytes()) == (record.name, record.read_bytes())

    page.get_by_label("Current A", exact=True).select_option("5")
    page.get_by_label("Current B", exact=True).select_option("4")
    page.get_by_label("CT ratio").fill("0")
    page.get_by_role("button", name="Locate again").click()
    expect(page.get_by_role("alert")).to_contain_text("CT ratio: ")
    for label, typed in (("Current A", "5"), ("Current B", "4"), ("CT ratio", "0")):
        expect(page.get_by_label(label, exact=True)).to_have_value(typed)


def test_typed_phasors_survive_a_refusal_and_are_corrected_and_the_event_is_named_and_timed(server, page, study):
    open_form(server, page, study)
    fault = {name: f"{value:.2f}" for name, value in known_fault().items() if ".meter." in name}
    page.get_by_text("Type the relay's phasors").click()
    for name, value in fault.items():
        page.locator(f"[name='{name}']").fill(value)
    current = page.get_by_label("Current B during the fault (rms)")
    current.fill("2 kA")
    page.get_by_label("Time of the fault").fill("2024-03-17T14:05:06")
    page.get_by_role("button", name="Locate").click()
    expect(page.get_by_role("alert")).to_have_text("Current B during the fault (rms): “2 kA” is not a number.")
    current.fill("2")
    page.get_by_role("button", name="Locate").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Fault of 2024-03-17 14:05:06")
    expect(page.locator("#answer")).not_to_contain_text(LINE)

    current.fill(fault["fault.meter.ib_a"])
    page.get_by_role("button", name="Locate again").click()
    expect(page.locator("#sections")).to_contain_text(LINE)
    page.get_by_label("Name", exact=True).fill("Ticket 7")
    page.get_by_label("Time of the fault").fill("2024-03-18T09:30")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Ticket 7")
    expect(page.locator("main > header")).to_contain_text("2024-03-18 09:30:00")
