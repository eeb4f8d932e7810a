"""The guides to using models and managing a team, on MATPOWER's 39-bus case."""

from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from pictures import use_inputs
from pictures.camera import TEAM, Camera
from pictures.steps import card, field, follow, press
from tests.cases import case_path
from tests.live import Api, interrupt
from tests.receiver import Receiver

NAME = "north-voltage"
RULES = {"load_patterns": 20, "max_rules": 12, "sum_terms": 1, "steering": False, "trade_offs": False}


def take(camera: Camera) -> None:
    api = camera.sign_in()
    study = api.run("voltage_rules", api.upload(case_path("case39")), contingencies=use_inputs.outages(), **RULES)
    model = api.read(f"models/{study['model']}/")
    learn_from_your_samples(camera, api, study)
    audit_a_model(camera, model)
    assess_measurements(camera, model)
    approve_a_model(camera, api, study, model)
    monitor = monitor_a_grid(camera, api, model)
    send_alarms(camera, api, model, monitor)
    check_against_live_cases(camera, api, monitor)
    manage_a_team(camera)


def learn_from_your_samples(camera: Camera, api: Api, study: dict) -> None:
    page = camera.page
    simulated = api.get(f"sample-sets/{study['sample_set']}/samples.csv").raise_for_status().content
    follow(page, "Samples")
    follow(page, "Upload samples")
    field(page, "Table").set_input_files(use_inputs.samples(simulated))
    press(camera, "Preview")
    field(page, "Label").select_option("margin_pct")
    field(page, "Group").select_option("curve")
    field(page, "Band edges").fill("1 5")
    camera.save("sample-columns", page.locator("#columns .card").first)
    press(camera, "Read the table")
    follow(page, "Train a model")
    field(page, "Most rules").fill("8")
    press(camera, "Run study")
    card(page, "Decision tree").locator("svg").first.wait_for()
    camera.save("trained-model", height=855)


def audit_a_model(camera: Camera, model: dict) -> None:
    camera.page.goto(model["page"])
    press(camera, "Audit on fresh states")
    camera.save("audit-verdict", camera.page.locator("#verdict"))


def assess_measurements(camera: Camera, model: dict) -> None:
    page = camera.page
    page.goto(model["page"])
    follow(page, "Assess measurements")
    follow(page, "Fill in the base case")
    page.get_by_role("button", name="Assess", exact=True).click()
    camera.save("assessed-state", page.locator("#result"))
    field(page, "CSV or XLSX file").set_input_files(use_inputs.hours(model["measurements"]))
    page.get_by_role("button", name="Show the results").click()
    expect(page.locator("#result")).to_contain_text("Row 2")
    camera.save("assessed-table", page.locator("#result"))
    field(page, "Case file").set_input_files(case_path("case39"))
    page.get_by_role("button", name="Assess the case").click()
    expect(page.locator("#result")).to_contain_text("39 bus voltages")


def approve_a_model(camera: Camera, api: Api, study: dict, model: dict) -> None:
    page = camera.page
    _request(camera, model, "The rules for this winter")
    _open_request(camera)
    camera.save("promotion-request", page.locator("#production"))
    _approve(camera)

    parameters = {"max_rules": 6, "folds": 2, "trade_offs": False}
    body = {"kind": "train", "sample_set": study["sample_set"], "parameters": parameters}
    shorter = api.finished(f"studies/{api.post('studies/', json=body).raise_for_status().json()['id']}/")
    _request(camera, api.read(f"models/{shorter['model']}/"), "Fewer rules")
    _open_request(camera)
    follow(page, "See what would change")
    page.go_back()
    _approve(camera)
    follow(page, "Roll back to version 1")
    field(page, "Reason").fill("Version 2 gives too many false alarms")
    press(camera, "Roll back to version 1")


def _request(camera: Camera, model: dict, reason: str) -> None:
    page = camera.page
    camera.sign_in()
    page.goto(model["page"])
    page.get_by_role("link", name="Register", exact=True).click()
    field(page, "Name").fill(NAME)
    press(camera, "Register")
    follow(page, "Promote…")
    field(page, "Reason").fill(reason)
    press(camera, "Request promotion")


def _open_request(camera: Camera) -> None:
    camera.sign_in("approver", "approver")
    camera.page.locator("#waiting").get_by_role("link", name=NAME).click()


def _approve(camera: Camera) -> None:
    button = camera.page.get_by_role("button", name="Approve")
    button.click()
    expect(button).to_have_count(0)


def monitor_a_grid(camera: Camera, api: Api, model: dict) -> str:
    """Gives the monitor's address in the API."""
    page = camera.page
    camera.sign_in()
    follow(page, "Monitors")
    follow(page, "New monitor")
    field(page, "Name").fill("Control room")
    field(page, "Follows").select_option(f"{TEAM}/{NAME}@production")
    field(page, "Stale after (seconds)").fill("600")
    field(page, "Tag map").fill("tag,measurement,sign,scale\nRIVER.KV,bus.14.vm_pu,1,0.008")
    press(camera, "Create the monitor")
    monitor = f"monitors/{api.read('monitors/')['results'][0]['id']}/"
    _post(api, monitor, use_inputs.rising_load(model["measurements"], 40))
    page.reload()
    camera.save("monitor", height=465)
    camera.save("monitor-history", page.locator("#recent"))
    field(page, "Time series").set_input_files(use_inputs.hours(model["measurements"]))
    press(camera, "Replay")
    return monitor


def _post(api: Api, monitor: str, states: list[dict[str, float]]) -> None:
    """As a feed would have sent them, every ten seconds until now."""
    first = datetime.now(UTC) - timedelta(seconds=10 * (len(states) - 1))
    snapshots = [
        {"time": (first + timedelta(seconds=10 * number)).isoformat(), "values": state}
        for number, state in enumerate(states)
    ]
    api.post(f"{monitor}snapshots/", json={"snapshots": snapshots}).raise_for_status()


def send_alarms(camera: Camera, api: Api, model: dict, monitor: str) -> None:
    page, server = camera.page, camera.server
    with Receiver() as receiver:
        interrupt(server.process)
        server.environment["GRIDLORE_WEBHOOK_HOSTS"] = receiver.host
        server.start()
        server.wait_until_ready()
        page.goto(api.read(monitor)["page"])
        follow(page, "Alarms")
        field(page, "The receiver's address").fill(receiver.url)
        page.get_by_role("button", name="Add", exact=True).click()
        follow(page, "Done")
        page.get_by_role("button", name="Send a test").click()
        expect(page.get_by_text("Delivered", exact=True)).to_have_count(2)
        _post(api, monitor, use_inputs.at_loads(model["measurements"], [0.995]))
        expect(page.get_by_text("Delivered", exact=True)).to_have_count(3)
        camera.save("alarms", page.locator("#live"))
        (webhook,) = api.read("webhooks/")["results"]
        api.delete(f"webhooks/{webhook['id']}/").raise_for_status()


def check_against_live_cases(camera: Camera, api: Api, monitor: str) -> None:
    page = camera.page
    ordinary, *with_a_line_out = use_inputs.estimator_cases()
    page.goto(api.read(monitor)["page"])
    follow(page, "post a state estimator's case")
    field(page, "Case file").set_input_files(ordinary)
    page.get_by_role("button", name="Post the case").click()
    expect(page.locator("#exact")).to_contain_text("No drift is seen")
    camera.save("exact-answer", page.locator("#exact"))
    for case in with_a_line_out:
        posted = api.post(f"{monitor}cases/", files={"file": (case["name"], case["buffer"])}).raise_for_status()
        api.finished(f"live-cases/{posted.json()['id']}/")
    page.reload()
    expect(page.locator("#exact")).to_contain_text("Drift:")
    camera.save("drift", page.locator("#exact"))
    with page.expect_navigation():
        page.locator("#exact").get_by_role("button", name="Find actions").click()
    camera.wait_for_work()
    page.goto(api.read(monitor)["page"])
    press(camera, "Retrain on these cases")


def manage_a_team(camera: Camera) -> None:
    page = camera.page
    camera.sign_in("manager", "admin")
    page.locator("#user-menu").click()
    follow(page, "Teams")
    follow(page, TEAM)
    field(page, "For").fill("Night shift")
    field(page, "Joins as").select_option("viewer")
    page.get_by_role("button", name="Create link").click()
    invitation = page.locator("#secret").input_value()
    follow(page, "Done")
    expect(page.get_by_role("button", name="Withdraw")).to_be_visible()
    camera.save("team", height=700)
    page.context.clear_cookies()
    page.goto(invitation)
    page.locator("[name=username]").fill("operator")
    for password in page.locator("[type=password]").all():
        password.fill("only for the pictures")
    press(camera, "Create account and join")
    page.locator("#user-menu").click()
    follow(page, "Account and tokens")
    field(page, "Name").fill("Wall display")
    field(page, "May do").select_option(label="Read and assess only")
    press(camera, "Create token")
