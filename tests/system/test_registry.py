import json
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from tests.cases import case_path
from tests.live import Api
from tests.system.accessibility import unfold

SMALL = {"load_patterns": 2, "contingencies": "branches", "learner": "c45", "trade_offs": False}
SCRIPT = "<script>alert(1)</script><b>x</b>"


def sign_in(server, page, name):
    page.context.clear_cookies()
    page.goto(server.gridlore("link", name, "--url", server.url).strip())


def test_two_users_request_approve_assess_with_and_roll_back_a_model(server, page):
    api = server.api("pia", "Coast")
    server.gridlore("token", "abe", "--team", "Coast", "--role", "approver")
    network = api.upload(case_path("case39"))

    def assessed_by(version):
        page.locator("#production").get_by_role("link", name="Assess measurements").click()
        page.get_by_role("link", name="Fill in the base case").click()
        readings = page.locator(".readings label").all()
        snapshot = {each.inner_text().strip(): float(each.locator("input").input_value()) for each in readings}
        page.get_by_role("button", name="Assess", exact=True).click()
        expect(page.get_by_role("heading", level=1)).to_contain_text(version)
        in_force = api.read("versions/resolve/?reference=coast@production")
        (answer,) = api.post(f"models/{in_force['model']}/assess/", json={"snapshots": [snapshot]}).json()["results"]
        assert (in_force["reference"], answer["label"]) == (version, "N")
        expect(page.locator("#result .verdict")).to_contain_text("Normal")
        expect(page.locator("#result h3").first).to_have_text(f"Rule {answer['rule_number']}")

    for number in (1, 2):
        sign_in(server, page, "pia")
        page.goto(f"{server.url}/models/{api.run('voltage_rules', network, seed=number, **SMALL)['model']}/")
        page.get_by_role("link", name="Register", exact=True).click()
        page.get_by_label("Name").fill("coast")
        page.get_by_label("Valid until").fill("2099-12-31")
        page.get_by_role("button", name="Register").click()
        page.get_by_role("link", name="Promote…").click()
        page.get_by_label("Reason").fill("For the winter")
        page.get_by_role("button", name="Request promotion").click()
        expect(page.locator("#production")).to_contain_text("Someone else with the approver role must decide")
        expect(page.get_by_role("button", name="Approve")).to_have_count(0)

        sign_in(server, page, "abe")
        page.get_by_role("link", name="Registry").click()
        page.get_by_role("link", name=f"coast@{number}").click()
        if number == 2:
            page.get_by_role("link", name="See what would change").click()
            expect(page.locator("#scores")).to_contain_text("Emergency recognised")
            page.go_back()
        page.get_by_role("button", name="Approve").click()
        expect(page.locator("#production .stats")).to_contain_text(f"Version {number}")
        expect(page.locator("#production .stats")).to_contain_text("at the request of pia")
        registered = page.url
        assessed_by(f"coast@{number}")

    page.goto(registered)
    page.get_by_role("link", name="Roll back to version 1").click()
    page.get_by_label("Reason").fill("Too many alarms")
    page.get_by_role("button", name="Roll back to version 1").click()
    expect(page.locator("#history tbody tr").first).to_contain_text("Rolled back to version 1")
    assessed_by("coast@1")
    page.goto(registered)
    page.get_by_role("link", name="Audit log").click()
    expect(page.locator("tbody tr").first).to_contain_text("rolled back")


def test_an_exported_model_is_imported_and_its_names_stay_text_in_the_figures(server, page, tmp_path):
    api = server.api("ivo", "Hills")
    study = api.run("voltage_rules", api.upload(case_path("case14")), **SMALL)
    sign_in(server, page, "ivo")
    page.goto(f"{server.url}/models/{study['model']}/")
    page.get_by_text("Export", exact=True).click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Model file").click()
    data = json.loads(download.value.path().read_bytes())
    data["name"] = data["class_names"]["E"] = SCRIPT
    for attribute in data["definition"]["attributes"]:
        attribute["label"] = SCRIPT
    (tmp_path / "model.json").write_text(json.dumps(data))

    page.goto(f"{server.url}/registry/import/")
    page.get_by_label("Model file").set_input_files(tmp_path / "model.json")
    page.get_by_role("button", name="Import").click()
    page.get_by_role("link", name="Version 1").click()
    expect(page.locator("#lineage")).to_be_visible()
    unfold(page)
    for place in ("h1", "#confusion", "#tree .legend", "#tree .scatterlayer", "#table-rules"):
        expect(page.locator(place)).to_contain_text(SCRIPT)


def test_operations_sent_many_times_at_once_count_once(server):
    api = Api(server.url, server.gridlore("token", "sol", "--team", "Alone", "--role", "approver").strip())
    network = api.upload(case_path("case14"))

    def at_once(path, **body):
        with ThreadPoolExecutor(6) as pool:
            return list(pool.map(lambda _: api.post(path, json=body), range(6)))

    for _ in range(3):
        model = api.run("voltage_rules", network, **SMALL)["model"]
        (version,) = {answer.json()["id"] for answer in at_once("versions/", model=model, name="once")}
        (request,) = {answer.json()["id"] for answer in at_once("promotions/", version=version)}
        assert {answer.status_code for answer in at_once(f"promotions/{request}/approve/")} == {200}
    registered = api.read(f"versions/{version}/")["registered_model"]
    answers = at_once(f"registered-models/{registered}/rollback/", from_version=3)
    assert sorted(answer.status_code for answer in answers) == [200] + [400] * 5
    assert [change["number"] for change in api.read("production-changes/")["results"]] == [2, 3, 2, 1]
