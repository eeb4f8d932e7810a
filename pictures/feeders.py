"""The guides to feeders and fault location, on the example feeder and its example record."""

from playwright.sync_api import FilePayload, expect

from engine.feeder.examples import EXAMPLE_METER, example_files
from pictures.camera import Camera
from pictures.steps import card, field, follow, press

FAULTED_LINE = "l27"


def take(camera: Camera) -> None:
    camera.sign_in()
    feeder = import_a_feeder(camera)
    build_a_fault_locator(camera, feeder)
    locate_a_fault(camera)


def import_a_feeder(camera: Camera) -> str:
    page = camera.page
    follow(page, "Upload a feeder")
    files = [FilePayload(name=name, mimeType="text/plain", buffer=text) for name, text in example_files().items()]
    field(page, "Case file").set_input_files(files)
    field(page, "Name").fill("Millbrook")
    press(camera, "Upload")
    camera.save("feeder-report", card(page, "Import report"))
    feeder = page.url
    follow(page, "Fault sweep")
    field(page, "Meter").fill(EXAMPLE_METER)
    press(camera, "Run study")
    camera.save("fault-sweep", card(page, "Largest current at the meter"))
    return feeder


def build_a_fault_locator(camera: Camera, feeder: str) -> None:
    page = camera.page
    page.goto(feeder)
    follow(page, "Fault locator")
    field(page, "Meter").fill(EXAMPLE_METER)
    press(camera, "Run study")
    camera.save("locator-zones", card(page, "Fault map"))
    camera.save("locator-sensors", card(page, "Sensors"))


def locate_a_fault(camera: Camera) -> None:
    page = camera.page
    follow(page, "Locate a fault")
    with page.expect_download() as download:
        follow(page, "Download an example record")
    name, content = download.value.suggested_filename, download.value.path().read_bytes()
    field(page, "The relay's record").set_input_files(FilePayload(name=name, mimeType="text/plain", buffer=content))
    press(camera, "Locate")
    expect(page.locator("#likeliest")).to_contain_text(FAULTED_LINE)
    camera.save("fault-located", page.locator("#answer"))
    camera.save("fault-waveforms", card(page, "Waveforms"))
    field(page, "Line").fill(FAULTED_LINE)
    press(camera, "Confirm")
    expect(page.locator("#confirm")).to_contain_text("The zone was right")
