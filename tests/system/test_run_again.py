"""“Change and run again”, in a browser."""

import re

import pytest
from playwright.sync_api import expect

from studies.kinds import KINDS
from tests.cases import case_path
from tests.every_kind import DYR, OUTAGES, created, succeeded, upload_samples
from tests.locators import small_files
from tests.planner_tables import study_results

METERS = "point,metered\nbus.7,Y\nbus.5,N\ngen.32-1.q_mvar,Y\n"
# A program may write what the form's rows cannot: two things at once, and a named outage.
EVENTS = [
    {"time_s": 1, "fault": "bus.16", "phases": 3},
    {"time_s": 1.1, "clear": "all", "open": {"name": "Tower", "elements": ["branch.5-6-1", "branch.21-22-1"]}},
]
TYPED = """form => [...new FormData(form)]
  .filter(([name, value]) => typeof value === "string" && !["draft", "csrfmiddlewaretoken"].includes(name))"""
# Every kind has one of these, and the power flow has nothing else that could be wrong.
CHOICE = "select:is([name=q_limits], [name=generators], [name=selection], [name=learners])"


def signed_in(server, page, user):
    api = server.api(user, user.title())
    page.goto(server.gridlore("link", user, "--url", server.url).strip())
    # A study's page loads itself again when the study ends, which would interrupt a test that is leaving it.
    page.route("**/studies/*/progress/", lambda route: route.fulfill(status=204))
    return api


def stopped(api, study):
    api.post(f"studies/{study['id']}/cancel/")
    return api.finished(f"studies/{study['id']}/")


def run_study(api, page):
    page.get_by_role("button", name="Run study").click()
    page.wait_for_url("**/studies/*/")
    return api.read(page.url[page.url.index("studies/") :])


def every_kind(api):
    """By kind, a subject and parameters that are not the defaults."""
    grid = {"network": api.upload(case_path("case39"))["id"]}
    files = [("file", item) for item in small_files().items()]
    feeder = {"network": succeeded(api, "networks", created(api, "networks/", files=files))["id"]}
    samples = {"sample_set": upload_samples(api, study_results(60), label="state")["id"]}
    outages = {"list": created(api, "contingency-lists/", json=grid | {"name": "Winter", "outages": OUTAGES})["id"]}
    older = str(created(api, "dynamic-data/", data=grid, files={"file": ("old.dyr", DYR.encode())})["id"])
    partial = DYR.replace("30 'GENROU'", "30 'GENXYZ'").encode()
    created(api, "dynamic-data/", data=grid, files={"file": ("new.dyr", partial)})
    series = created(api, "series/", data=grid, files={"file": ("hours.csv", b"total pu\n0.9\n1\n")})
    hours = succeeded(api, "series", series)["id"]
    swings = {"events": EVENTS, "sequences": [{"name": "Trip", "events": EVENTS[:1]}], "channels": ["bus.16.vm_pu"]}
    return {
        "power_flow": (grid, {}),
        "pv_margins": (grid, {"contingencies": OUTAGES, "qv_buses": ["bus.7"], "sink": ["area.1", "bus.3"]}),
        "actions": (grid, {"contingencies": outages, "allow": ["shunts", "shedding"], "target_mw": 0}),
        "voltage_rules": (grid, {"preset": "published", "meters": METERS, "profile": "total pu\n0.9\n1\n"}),
        "severity": (grid, {"contingencies": outages, "series": hours, "noise": False}),
        "transfer_limits": (grid, {"sink": ["bus.4"], "contingencies": outages, "causes": ["overload"]}),
        "simulation": (grid, swings | {"substitutes": ["GENXYZ=GENCLS"], "criteria": ["voltage"]}),
        "clearing_times": (grid, {"dynamic_data": older, "buses": ["16"], "contingencies": outages, "step_s": 0.005}),
        "transient_rules": (grid, {"dynamic_data": older, "max_rules": None, "samples": 300}),
        "fault_sweep": (feeder, {"meter": "head", "source_ohm": [0.1, 1], "switches": {"l6": "open"}}),
        "fault_locator": (feeder, {"meter": "head", "indicators": ["l4"], "preset": "published"}),
        "select": (samples, {"attributes_kept": 2, "seed": 4}),
        "train": (samples, {"learner": "rule_list", "max_rules": 5}),
        "compare": (samples, {"folds": 2}),
    }


def test_every_kind_keeps_its_name_and_parameters_through_a_refusal_and_a_second_run(server, page):
    api = signed_in(server, page, "again")
    kinds = every_kind(api)
    assert set(kinds) == set(KINDS) - {"audit"}
    # Solving trial states for every form would take longer than all the rest.
    page.route(re.compile(r"\?preview$"), lambda route: route.fulfill(status=204))
    for kind, (subject, parameters) in kinds.items():
        body = {"kind": kind, "name": f"My {kind}", "parameters": parameters}
        first = stopped(api, created(api, "studies/", json=subject | body))
        page.goto(first["page"])
        page.get_by_role("link", name="Change and run again").click()
        form = page.locator("#study-form")
        typed = form.evaluate(TYPED)
        form.locator(CHOICE).first.evaluate("select => select.add(new Option('?', 'unknown', true, true))")
        page.get_by_role("button", name="Run study").click()
        expect(page.locator("#to-mend")).to_be_visible()
        assert form.evaluate(TYPED) == typed, kind
        second = stopped(api, run_study(api, page))
        assert (second["name"], second["parameters"]) == (first["name"], first["parameters"])
        assert second["id"] != first["id"]


@pytest.mark.failed_requests
def test_a_list_with_an_idle_outage_runs_again_and_a_deleted_one_never_becomes_n_1(server, page):
    api = signed_in(server, page, "lists")
    case = api.upload(case_path("case9"))
    body = {"name": "Works", "changes": {"branch.5-6-1.status": 0}}
    variant = succeeded(api, "networks", created(api, f"networks/{case['id']}/variants/", json=body))
    body = {"network": variant["id"], "name": "Winter", "outages": ["branch.5-6-1"]}
    saved = created(api, "contingency-lists/", json=body)
    first = api.run("pv_margins", variant, contingencies={"list": saved["id"]})
    outages = page.get_by_label("Outages", exact=True).locator("option:checked")

    page.goto(first["page"])
    page.get_by_role("link", name="Change and run again").click()
    expect(outages).to_have_text("Winter (1)")
    assert run_study(api, page)["parameters"] == first["parameters"]

    page.goto(first["page"])
    page.get_by_role("link", name="Change and run again").click()
    page.get_by_label("Q-V buses").fill("bus.5")
    api.delete(f"contingency-lists/{saved['id']}/").raise_for_status()
    for _ in range(2):
        with page.expect_navigation():
            page.get_by_role("button", name="Run study").click()
        expect(page.get_by_role("alert")).to_contain_text("It may have been deleted")
        expect(outages).to_contain_text("no longer there")
    expect(page.get_by_label("Q-V buses")).to_have_value("bus.5")
    page.goto(f"{variant['page']}new-study/pv_margins/?list={saved['id']}")
    expect(outages).to_contain_text("no longer there")

    page.goto(first["page"])
    page.get_by_role("link", name="Change and run again").click()
    expect(outages).to_have_text("Winter (1), as the earlier study had it")
    assert run_study(api, page)["parameters"]["contingencies"]["outages"] == ["branch.5-6-1"]


def test_a_meter_list_is_read_downloaded_and_changed_without_its_file(server, page):
    api = signed_in(server, page, "meters")
    first = api.read(api.start("voltage_rules", api.upload(case_path("case39")), meters=METERS))
    page.goto(stopped(api, first)["page"])
    expect(page.locator("#settings")).to_contain_text("2 listed: bus.7, gen.32-1.q_mvar")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the list").click()
    assert download.value.path().read_text("utf-8-sig").split() == ["point", '"bus.7"', '"gen.32-1.q_mvar"']

    page.get_by_role("link", name="Add or remove meters").click()
    expect(page.get_by_label("Metered points")).to_have_value("bus.7\ngen.32-1.q_mvar\n")
    page.get_by_label("Metered points").fill("bus.7\nbus.8.vm_pu")
    page.goto(stopped(api, run_study(api, page))["page"])
    expect(page.locator("#settings")).to_contain_text("2 listed: bus.7, bus.8.vm_pu")


def test_one_click_adds_the_advised_sensors_under_a_new_name(server, page):
    api = signed_in(server, page, "sensors")
    feeder = created(api, "networks/", files=[("file", item) for item in small_files().items()])
    first = api.run("fault_locator", feeder, meter="head", svms="none", test_faults=100, indicators=["l4"])
    advised = [row["place"] for row in api.table(first, "suggestions")[1:]]
    page.goto(first["page"])
    page.get_by_role("link", name="Add the advised sensors").click()
    second = stopped(api, run_study(api, page))
    sensors = {name: second["parameters"][name] for name in ("voltage_meters", "indicators")}
    assert sorted([*sensors["voltage_meters"], *sensors["indicators"]]) == sorted(["l4", *advised])
    assert second["parameters"] == first["parameters"] | sensors
    assert second["name"] == f"{first['name']}, with {len(advised) + 1} sensors"
