"""The tutorial's first page and the guides to transient stability, on IEEE 14 and the 39-bus example."""

from playwright.sync_api import Page, expect

from pictures.camera import WINDOW, Camera
from pictures.steps import card, field, follow, press
from tests.dynamics import ANDES

EXAMPLE = "New England 39-bus"
# The five examples fit in one row.
WIDE_WINDOW = WINDOW | {"width": 1300}


def take(camera: Camera) -> None:
    camera.sign_in()
    show_the_examples(camera)
    add_dynamic_data(camera)
    simulate_a_fault(camera)
    find_clearing_times(camera)
    learn_transient_rules(camera)


def show_the_examples(camera: Camera) -> None:
    camera.page.set_viewport_size(WIDE_WINDOW)
    camera.save("home-examples", camera.page.locator(".methods"))
    camera.page.set_viewport_size(WINDOW)


def add_dynamic_data(camera: Camera) -> None:
    page = camera.page
    follow(page, "Upload a case")
    field(page, "Case file").set_input_files(ANDES / "ieee14/ieee14.raw")
    field(page, "Name").fill("IEEE 14")
    press(camera, "Upload")
    # This file has one model that Gridlore lacks.
    field(page, "DYR file").set_input_files(ANDES / "ieee14/ieee14_ieeevc.dyr")
    press(camera, "Add DYR file")
    camera.save("dynamic-data", card(page, "Dynamic data"))
    follow(page, "Simulate events")
    field(page, "In place of IEEEVC").select_option("IEEEVC=omit")
    press(camera, "Run study")
    expect(page.locator("#verdict h2")).to_have_text("Passes")


def simulate_a_fault(camera: Camera) -> None:
    page = camera.page
    _open_example(camera)
    follow(page, "Simulate events")
    _fill_last_event(page, "1", "Three-phase fault", "branch.21-22-1@25")
    page.locator("#events").get_by_role("button", name="Add an event").click()
    _fill_last_event(page, "1.08", "Open or trip", "branch.21-22-1")
    page.locator(":focus").blur()
    camera.save("simulation-events", page.locator("#events"))
    press(camera, "Run study")
    camera.save("simulation-verdict", page.locator("#verdict"))


def find_clearing_times(camera: Camera) -> None:
    page = camera.page
    _open_example(camera)
    follow(page, "Find clearing times")
    press(camera, "Run study")
    camera.save("clearing-times", page.locator("#clearing"))
    camera.save("clearing-swings", page.locator(".columns", has=card(page, "Cleared just in time")))


def learn_transient_rules(camera: Camera) -> None:
    page = camera.page
    _open_example(camera)
    follow(page, "Transient rules")
    page.locator("summary").get_by_text("Faults", exact=True).click()
    field(page, "Samples").fill("2400")
    page.locator("summary").get_by_text("Learning", exact=True).click()
    field(page, "Compare with other learners").select_option(label="No")
    press(camera, "Run study")
    camera.save("transient-rules", page.locator("#accuracy"))


def _open_example(camera: Camera) -> None:
    follow(camera.page, "Networks")
    follow(camera.page, EXAMPLE)
    camera.wait_for_work()


def _fill_last_event(page: Page, time_s: str, action: str, where: str) -> None:
    row = page.locator("#events tbody tr").last
    row.get_by_label("Time (s)").fill(time_s)
    row.get_by_label("What happens").select_option(label=action)
    row.get_by_label("Where").fill(where)
