"""Requests, decisions and their reasons, as the people who make them see them."""

import pytest
from playwright.sync_api import expect

from tests.cases import case_path
from tests.live import Api
from tests.system.test_registry import SMALL, sign_in


@pytest.fixture(scope="module")
def model_files(server):
    """Of two grids, so that the second needs measurements that the first does not."""
    api = server.api("max", "Makers")
    studies = [api.run("voltage_rules", api.upload(case_path(case)), **SMALL) for case in ("case9", "case14")]
    return [api.get(f"models/{study['model']}/model.json").content for study in studies]


def member(server, name, team, role):
    return Api(server.url, server.gridlore("token", name, "--team", team, "--role", role).strip())


def imported(api, content):
    answer = api.post("versions/import/", data={"name": "lakes"}, files={"file": ("model.json", content)})
    return answer.raise_for_status().json()


def test_a_request_waits_at_the_approvers_home_and_its_rejection_at_the_planners(server, page, model_files):
    version = imported(member(server, "rae", "Lakes", "planner"), model_files[0])
    approver = member(server, "gus", "Lakes", "approver")
    sign_in(server, page, "rae")
    page.goto(version["page"])
    page.locator("#lineage").get_by_text("Settings", exact=True).click()
    expect(page.locator("#lineage")).to_contain_text("Reactive limits", ignore_case=True)
    expect(page.locator("#lineage")).not_to_contain_text("q_limits")
    page.get_by_label("Reason").fill("For the winter")
    page.get_by_role("button", name="Request promotion").click()
    expect(page.locator("#production")).to_contain_text("rae asks to promote")

    sign_in(server, page, "gus")
    expect(page.locator("#waiting")).to_contain_text("For the winter")
    page.locator("#waiting").get_by_role("link", name="lakes@1").click()
    page.get_by_label("Comment").fill("Looks right to me")
    (request,) = approver.read("promotions/")["results"]
    approver.post(f"promotions/{request['id']}/reject/", json={"comment": "Audit it first"}).raise_for_status()
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_text("You wrote: Looks right to me")).to_be_visible()

    sign_in(server, page, "rae")
    expect(page.get_by_text("Audit it first")).to_be_visible()
    page.get_by_role("link", name="lakes@1").click()
    expect(page.locator("#promote")).to_contain_text("gus rejected your request")
    expect(page.get_by_text("Audit it first")).to_be_visible()


def test_a_lone_admin_is_warned_of_monitors_and_gives_a_reason_for_each_step(server, page, model_files):
    api = member(server, "una", "Fens", "admin")
    member(server, "vin", "Fens", "viewer")
    first, second = (imported(api, content) for content in model_files)
    request = api.post("promotions/", json={"version": first["id"]}).json()
    api.post(f"promotions/{request['id']}/approve/").raise_for_status()
    api.post("monitors/", json={"name": "Night desk", "model": "lakes@production"}).raise_for_status()
    api.post("promotions/", json={"version": second["id"]}).raise_for_status()
    had, needed = (api.read(f"models/{each['model']}/")["measurements"] for each in (first, second))

    sign_in(server, page, "una")
    page.locator("#waiting").get_by_role("link", name="lakes@2").click()
    expect(page.locator(".request .follower")).to_contain_text("Night desk may stop answering")
    expect(page.locator(".request .follower")).to_contain_text(next(name for name in needed if name not in had))
    page.get_by_label("Tags").fill("x" * 60)
    page.get_by_label("Description").fill("Of the northern lakes")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("no more than 50 characters")).to_be_visible()
    expect(page.get_by_label("Description")).to_have_value("Of the northern lakes")
    page.get_by_role("button", name="Approve").click()
    expect(page.locator("#production .stats")).to_contain_text("Version 2")

    steps = {
        "Roll back to version 1": "Night desk",
        "Publish": "Every team on this server",
        "Stop publishing": "Other teams lose it",
        "Take out of production": "Night desk",
    }
    for step, consequence in steps.items():
        page.get_by_role("link", name=step).click()
        expect(page.locator("main form")).to_contain_text(consequence)
        page.get_by_role("button", name=step).click()
        expect(page.get_by_label("Reason")).to_be_focused()
        page.get_by_label("Reason").fill(f"Why: {step}")
        page.get_by_role("button", name=step).click()
        expect(page.locator("#history")).to_contain_text(f"Why: {step}")
    page.get_by_role("link", name="Audit log").click()
    for step in steps:
        expect(page.locator("tbody")).to_contain_text(f"Why: {step}")
