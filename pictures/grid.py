"""The guides to power flow, margins and the models learned from them, on MATPOWER's 39-bus case."""

import math
import re
from datetime import datetime, timedelta

from playwright.sync_api import Locator, Page, expect

from pictures.camera import Camera, store
from pictures.steps import card, field, follow, press
from tests.cases import case_path

LIST = "Lines of area 1"
POCKET = "bus.4, bus.7, bus.8"


def take(camera: Camera) -> None:
    camera.sign_in()
    network = import_a_grid(camera)
    list_outages(camera, network)
    margins = find_the_margin(camera, network)
    try_a_change(camera, margins)
    find_corrective_actions(camera, margins)
    learn_voltage_rules(camera, network)
    estimate_outage_severity(camera, network)
    set_a_transfer_limit(camera, network)
    use_your_own_hours(camera, network)


def import_a_grid(camera: Camera) -> str:
    page = camera.page
    follow(page, "Upload a case")
    page.get_by_label("Case file").set_input_files(case_path("case39"))
    field(page, "Name").fill("New England")
    press(camera, "Upload")
    camera.save("import-report", card(page, "Import report"))
    return page.url


def list_outages(camera: Camera, network: str) -> None:
    page = camera.page
    page.goto(network)
    follow(page, "New list")
    field(page, "Transformers").uncheck()
    field(page, "Generators").uncheck()
    page.locator("[name=areas][value='1']").check()
    field(page, "Name").fill(LIST)
    camera.save("outage-filter", page.locator("main form"))
    press(camera, "Save list")
    follow(page, "Use in a study")
    expect(field(page, "Outages").locator(":checked")).to_contain_text(LIST)


def find_the_margin(camera: Camera, network: str) -> str:
    page = camera.page
    _open_form(page, network, "Power flow")
    press(camera, "Run study")
    _open_form(page, network, "P-V margins")
    _choose_list(page)
    press(camera, "Run study")
    camera.save("margins", page.locator("#margins"))
    camera.save("weak-buses", card(page, "Weak buses after").locator("table").first)
    return page.url


def try_a_change(camera: Camera, margins: str) -> None:
    page = camera.page
    page.goto(margins)
    follow(page, "Try a capacitor here")
    field(page, "Size (Mvar at 1 pu)").fill("150")
    camera.save("variant-form", page.locator("main form"))
    press(camera, "Make the variant")
    page.get_by_role("link", name="Try other values").wait_for()
    _save_span(camera, "variant-comparison", page.locator("main .card").first, card(page, "Worst outages"))


def find_corrective_actions(camera: Camera, margins: str) -> None:
    page = camera.page
    page.goto(margins)
    follow(page, "Find corrective actions")
    field(page, "Target margin (MW)").fill("1300")
    press(camera, "Run study")
    _save_span(camera, "action-plan", page.locator("#answer"), page.locator("#plan"))
    press(camera, "Make it a variant")


def learn_voltage_rules(camera: Camera, network: str) -> None:
    page = camera.page
    _open_form(page, network, "Voltage rules")
    _choose_list(page)
    field(page, "Most rules").fill("12")
    _unfold(page, "Learning")
    field(page, "Load patterns").fill("30")
    field(page, "Terms in a sum").fill("1")
    field(page, "Trade-offs").select_option(label="No")
    press(camera, "Run study")
    _save_span(camera, "rules", page.locator("#accuracy"), page.locator("#rules tbody tr").nth(1))


def estimate_outage_severity(camera: Camera, network: str) -> None:
    page = camera.page
    _open_form(page, network, "Contingency severity")
    _choose_list(page)
    field(page, "How many of the worst").fill("3")
    field(page, "States").fill("600")
    press(camera, "Run study")
    camera.save("severity", page.locator("#accuracy"))


def set_a_transfer_limit(camera: Camera, network: str) -> None:
    page = camera.page
    _open_form(page, network, "Transfer limits")
    field(page, "Flow into").fill(POCKET)
    _choose_list(page)
    field(page, "Most terms in an equation").fill("6")
    _unfold(page, "Advanced options")
    field(page, "States").fill("1200")
    press(camera, "Run study")
    _save_span(camera, "transfer-limit", page.locator("#limit-today"), page.locator("#accuracy"))
    camera.save("transfer-equations", card(page, "The equations"))


def use_your_own_hours(camera: Camera, network: str) -> None:
    page = camera.page
    page.goto(network)
    follow(page, "Upload a series")
    field(page, "File").set_input_files({"name": "hours.csv", "mimeType": "text/csv", "buffer": _hours()})
    field(page, "Name").fill("Two weeks in January")
    press(camera, "Upload")
    camera.save("series", page.locator("main .card").first)
    follow(page, "Voltage rules on these hours")
    expect(field(page, "Your own hours").locator(":checked")).to_contain_text("Two weeks in January")


def _hours() -> bytes:
    """A made-up fortnight, with lighter weekends and a unit that stops at night."""
    rows = ["time,total,gen.30-1.status"]
    for hour in range(14 * 24):
        time = datetime(2030, 1, 7) + timedelta(hours=hour)
        weekend_mw = 400 if time.weekday() >= 5 else 0
        load_mw = 5400 + 800 * math.cos((time.hour - 17) * math.pi / 12) - weekend_mw
        rows.append(f"{time:%Y-%m-%d %H:%M},{load_mw:.0f},{int(load_mw > 4800)}")
    return "\n".join(rows).encode()


def _open_form(page: Page, network: str, kind: str) -> None:
    page.goto(network)
    page.get_by_label("Studies that suit this network").get_by_role("link", name=re.compile(f"^{kind}")).click()


def _choose_list(page: Page) -> None:
    outages = page.locator("select[name=contingencies]")
    outages.select_option(outages.locator("option", has_text=LIST).get_attribute("value"))


def _unfold(page: Page, section: str) -> None:
    page.locator("summary", has_text=section).click()


def _save_span(camera: Camera, name: str, first: Locator, last: Locator) -> None:
    """A picture as wide as `first`, from its top to the bottom of `last`."""
    camera.wait_for_work()
    camera.page.mouse.move(0, 0)
    camera.page.evaluate("scrollTo(0, 0)")
    top, bottom = first.bounding_box(), last.bounding_box()
    assert top is not None
    assert bottom is not None
    span = top | {"height": bottom["y"] + bottom["height"] - top["y"]}
    store(name, camera.page.screenshot(clip=span, full_page=True))
