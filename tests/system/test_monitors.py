"""Monitors and assessment in a browser, with a model small enough to follow by eye."""

import csv
import time
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.backends import chosen_backends
from tests.live import Api, QuickServer
from tests.receiver import Receiver
from tests.small_model import ALERT, EMERGENCY, NORMAL, V1, V2, Q, model_file
from tests.system.accessibility import faults_of
from tests.system.test_alarms import wait_until_serving
from tests.table_files import as_csv, workbook

HOUR = 3600


class Desk:
    """A server of its own, since it must be allowed to call the receiver."""

    def __init__(self, server, receiver):
        self.server, self.receiver = server, receiver
        self.api = Api(server.url, server.gridlore("token", "ada", "--team", "North", "--role", "approver").strip())

    def create(self, path, **options):
        response = self.api.post(path, **options)
        assert response.is_success, response.text
        return response.json()

    def promote(self, name, second_voltage=V2):
        file = model_file(self.server.folder, second_voltage)
        version = self.create("versions/import/", files={"file": file}, data={"name": name})
        self.create(f"promotions/{self.create('promotions/', json={'version': version['id']})['id']}/approve/", json={})

    def monitor(self, name, model="volts"):
        return self.create("monitors/", json={"name": name, "model": model, "stale_after_s": 600, "hold_off_s": 0})

    def post(self, monitor, values, age=0):
        snapshots = [{"time": time.time() - age, "values": values}]
        return self.api.post(f"monitors/{monitor['id']}/snapshots/", json={"snapshots": snapshots})

    def open(self, page, path):
        if page.url == "about:blank":
            page.goto(self.server.gridlore("link", "ada", "--url", self.server.url).strip())
        page.goto(path if path.startswith("http") else self.server.url + path)


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    with ExitStack() as stack:
        receiver = stack.enter_context(Receiver())
        settings = chosen_backends(stack) | {"GRIDLORE_WEBHOOK_HOSTS": receiver.host}
        folder = tmp_path_factory.mktemp("desk")
        server = QuickServer(folder, "--workers", "1", "--no-examples", settings=settings)
        stack.push(server)
        wait_until_serving(server)
        opened = Desk(server, receiver)
        opened.promote("volts")
        yield opened


def upload(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def test_a_misspelt_measurement_is_refused_and_tags_match_alike_live_and_in_a_replay(desk, page):
    desk.open(page, "/monitors/new/")
    typed = f"tag,measurement\nVa,{V1}\n\nVA,bus.2.vm_p\nLOAD,bus.3.load_mw\n"
    page.get_by_label("Name").fill("Tags")
    page.get_by_label("Follows").select_option("North/volts@production")
    page.get_by_label("Tag map", exact=True).fill(typed)
    page.get_by_role("button", name="Create the monitor").click()
    refusal = f"Row 4 of the tag map: “bus.2.vm_p” is not a measurement that volts@1 knows. Is it {V2}?"
    expect(page.get_by_role("alert")).to_have_text(refusal)
    expect(page.get_by_label("Name", exact=True)).to_have_value("Tags")
    expect(page.get_by_label("Tag map", exact=True)).to_have_value(typed)
    expect(page.get_by_label("Keep these names as they are")).not_to_be_checked()

    page.get_by_label("Tag map", exact=True).fill(typed.replace("bus.2.vm_p", V2))
    page.get_by_role("button", name="Create the monitor").click()
    expect(page.get_by_text(f"with no tag, so the feed must send them by name: {Q}.")).to_be_visible()
    expect(page.get_by_text("must spell them exactly: Va and VA")).to_be_visible()

    (monitor,) = desk.api.read("monitors/?search=Tags")["results"]
    desk.post(monitor, {"Va": 0.85, "VA": 1, Q.upper(): 20})
    expect(page.locator(".verdict")).to_contain_text("Alert")
    desk.post(monitor, {"va": 0.85, "VA": 1, Q: 20})
    expect(page.locator("#now")).to_contain_text("“va” could be Va or VA")
    for heading, selector, shown in (("va", ".error", "“va” could be Va or VA"), ("Va", "#step", "row 4 of the file")):
        rows = [["Export"], [], ["name", "time", heading, "VA", Q.upper()], ["Peak", "2020-01-01 18:00", 0.85, 1, 20]]
        page.get_by_label("Time series").set_input_files(upload("day.csv", as_csv(rows)))
        page.get_by_role("button", name="Replay").click()
        expect(page.locator(selector).first).to_contain_text(shown)
    expect(page.locator(".row-name")).to_have_text("Peak")
    expect(page.locator(".verdict")).to_contain_text("Alert")


def test_results_keep_the_sheets_names_and_row_numbers_and_a_refusal_keeps_what_was_typed(desk, page):
    rows = [["Winter cases"], [], ["Case", V1, V2, Q], ["=<b>Peak</b>", 0.85, 1, 20], [], ["Night", 0.98, 1, 20]]
    desk.open(page, "/assess/volts@production/")
    page.get_by_label("CSV or XLSX file").set_input_files(upload("cases.csv", as_csv(rows)))
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the results").click()
    written = csv.DictReader(download.value.path().read_text().splitlines())
    assert [(row["row"], row["name"], row["label"], row["class_name"]) for row in written] == [
        ("4", "'=<b>Peak</b>", "A", "Alert"),
        ("6", "Night", "N", "Normal"),
    ]
    page.get_by_role("button", name="Show the results").click()
    expect(page.locator(".row-name")).to_have_text(["Row 4: =<b>Peak</b>", "Row 6: Night"])

    spoilt = workbook(Data=[*rows[:3], [], ["Dawn", "0.9.8", 1, 20]])
    page.get_by_label("CSV or XLSX file").set_input_files(upload("cases.xlsx", spoilt))
    page.get_by_role("button", name="Show the results").click()
    expect(page.get_by_role("alert")).to_contain_text(f"column {V1}, row 5: “0.9.8”")

    typed = {V1: "0.9.8", V2: "1.0", "Further measurements": "bus.3.vm_pu = 1"}
    for label, text in typed.items():
        page.get_by_label(label).fill(text)
    page.get_by_role("button", name="Assess", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("is not a plain number")
    assert {label: page.get_by_label(label).input_value() for label in typed} == typed


def test_a_wrong_clock_is_named_on_the_page_in_the_list_and_in_the_alarm(desk, page):
    behind, ahead = desk.monitor("Behind"), desk.monitor("Ahead")
    desk.create("webhooks/", json={"monitor": behind["id"], "url": desk.receiver.url})
    assert desk.post(behind, NORMAL, 5 * HOUR).is_success
    assert desk.post(ahead, NORMAL, -2 * HOUR).status_code == 400
    for monitor, offset in ((behind, "5.0 h ago"), (ahead, "2.0 h ahead")):
        said = f"Snapshots arrive, but are stamped {offset}"
        desk.open(page, "/monitors/")
        expect(page.get_by_role("row").filter(has_text=said)).to_contain_text(monitor["name"])
        page.get_by_role("link", name=monitor["name"]).click()
        expect(page.locator(".verdict").first).to_contain_text("state now is unknown")
        expect(page.locator(".verdict").first).to_contain_text(said)
        expect(page.locator("#now")).to_contain_text("The time zone is the likely cause")
    desk.open(page, f"{behind['page']}alarms/")
    expect(page.get_by_role("row").filter(has_text="stamped 5.0 h earlier")).to_contain_text("Delivered")


def test_a_live_page_keeps_the_readers_place_while_it_changes(desk, page):
    monitor = desk.monitor("Live")
    for age, values in ((90, NORMAL), (60, ALERT), (30, NORMAL)):
        desk.post(monitor, values, age)
    page.set_viewport_size({"width": 390, "height": 600})
    desk.open(page, monitor["page"])
    page.get_by_role("link", name="The whole history").focus()
    for key in ("Tab", "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.locator("output")).to_contain_text("Alert")
    page.evaluate("getSelection().selectAllChildren(document.querySelector('#changes .alert'))")
    page.evaluate("document.querySelector('#changes').parentElement.scrollLeft = 40")
    place = """[
      document.activeElement.title,
      String(getSelection()),
      document.querySelector('#changes').parentElement.scrollLeft,
    ]"""
    before = page.evaluate(place)
    assert (": Alert" in before[0], *before[1:]) == (True, "Alert", 40)

    desk.post(monitor, EMERGENCY)
    expect(page.locator(".verdict")).to_contain_text("Emergency")
    assert page.evaluate(place) == before
    expect(page.locator(".strip")).to_be_in_viewport()
    expect(page.locator("output")).to_contain_text("Alert")
    expect(page.locator("#changes .badge")).to_have_text(["Emergency", "Normal", "Alert", "Normal"])

    # Each refresh starts the count to the notice of a lost server again.
    page.evaluate("document.querySelector('.lost').getAnimations().forEach((count) => count.finish())")
    expect(page.locator(".lost")).to_be_hidden()
    assert faults_of(page) == []

    page.get_by_role("link", name="The whole history").click()
    expect(page.locator(".assessed summary").first).to_contain_text("confidence 95")


def test_alarms_that_are_held_up_are_shown_and_the_form_keeps_its_address(desk, page):
    monitor = desk.monitor("Held")
    desk.receiver.answer = lambda handler, body: 503 if body["data"]["monitor"]["name"] == "Held" else 204
    desk.create("webhooks/", json={"monitor": monitor["id"], "url": desk.receiver.url})
    desk.open(page, f"{monitor['page']}alarms/")
    address = page.get_by_label("The receiver's address")
    address.fill(desk.receiver.url)
    desk.post(monitor, ALERT)
    expect(page.get_by_text("Failing")).to_be_visible()
    expect(address).to_be_focused()
    page.get_by_role("button", name="Add").click()
    expect(page.get_by_role("alert")).to_contain_text("calls this address already")
    expect(address).to_have_value(desk.receiver.url)

    desk.open(page, monitor["page"])
    expect(page.locator("#now")).to_contain_text(f"Alarms are not getting through to {desk.receiver.host}")
    desk.open(page, "/monitors/")
    page.get_by_role("link", name="Alarms held up").click()
    expect(page.get_by_role("heading", name="Alarms of Held")).to_be_visible()
    assert faults_of(page) == []


def test_a_monitor_that_a_new_version_has_silenced_names_what_its_feed_lacks(desk, page):
    desk.promote("changing")
    monitor = desk.monitor("Silenced", "changing")
    desk.post(monitor, NORMAL)
    desk.open(page, monitor["page"])
    desk.promote("changing", "bus.3.vm_pu")
    desk.post(monitor, NORMAL)
    expect(page.locator(".verdict")).to_contain_text("No answer")
    expect(page.locator("#now")).to_contain_text("The feed lacks 1 measurement that changing@2 needs: bus.3.vm_pu.")
    desk.open(page, "/monitors/")
    expect(page.get_by_role("row").filter(has_text="Silenced")).to_contain_text("lacks 1 measurement: bus.3.vm_pu")
    assert faults_of(page) == []
