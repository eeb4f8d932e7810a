import json

from playwright.sync_api import expect

from tests.cases import case_path

SMALL = {"load_patterns": 2, "points_per_band": 4, "contingencies": "branches"}
SCRIPT = "<script>alert(1)</script><b>x</b>"

expect.set_options(timeout=30_000)


def sign_in(server, page, name):
    page.context.clear_cookies()
    page.goto(server.gridlore("link", name, "--url", server.url).strip())


def test_two_users_request_approve_assess_with_and_roll_back_a_model(server, page):
    api = server.api("pia", "Coast")
    server.gridlore("token", "abe", "--team", "Coast", "--role", "approver")
    network = api.upload(case_path("case14"))

    def assessed_by(version):
        page.locator("#production").get_by_role("link", name="Assess measurements").click()
        page.get_by_role("link", name="Fill in the base case").click()
        page.get_by_role("button", name="Assess", exact=True).click()
        expect(page.get_by_role("heading", level=1)).to_contain_text(version)
        expect(page.locator("#result .verdict")).to_contain_text("Normal")
        assert api.read("versions/resolve/?reference=coast@production")["reference"] == version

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
    for place in ("h1", "#confusion", "#tree .legend", "#tree .scatterlayer", "#table-rules"):
        expect(page.locator(place)).to_contain_text(SCRIPT)
