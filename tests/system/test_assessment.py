import os
import re
import subprocess
import sys
import time
from pathlib import Path

from playwright.sync_api import expect

from tests.cases import case_path
from tests.live import Api
from tests.web.conftest import SMALL_RULES

MANUAL = Path(__file__).parents[2] / "docs" / "guides" / "use-the-api.md"


def test_the_manuals_script_goes_from_upload_to_assessment(server):
    (script,) = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    token = server.gridlore("token", "reader", "--team", "Manual").strip()
    run = subprocess.run(
        [sys.executable, "-c", script, server.url, case_path("case14")],
        env=os.environ | {"GRIDLORE_TOKEN": token, "no_proxy": "127.0.0.1"},
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert run.stdout.startswith("class: N\n"), run.stderr
    # case14 holds bus 8 at 1.09 pu, above its limit of 1.06.
    assert "'bus.8'" in run.stdout
    assert "warnings: []" in run.stdout


def test_a_monitors_page_follows_its_feed_and_plays_a_replay(server, page):
    def token(*options):
        return server.gridlore("token", "mo", "--team", "Control", "--role", "approver", *options).strip()

    api, feed = Api(server.url, token()), Api(server.url, token("--assess-only", "--name", "feed"))
    model = api.run("voltage_rules", api.upload(case_path("case14")), **SMALL_RULES)["model"]
    version = api.post("versions/", json={"model": model, "name": "volts"}).raise_for_status().json()
    promotion = api.post("promotions/", json={"version": version["id"]}).raise_for_status().json()
    api.post(f"promotions/{promotion['id']}/approve/", json={}).raise_for_status()

    page.goto(server.gridlore("link", "mo", "--url", server.url).strip())
    page.goto(f"{server.url}/assess/volts@production/?base-case")
    base_case = {
        field.get_attribute("name")[2:]: field.input_value() for field in page.locator(".readings input").all()
    }
    page.get_by_role("link", name="Monitors").click()
    page.get_by_role("link", name="New monitor").click()
    page.get_by_label("Name").fill("<b>Desk</b>")
    page.get_by_label("Follows").select_option("Control/volts@production")
    page.get_by_role("button", name="Create the monitor").click()
    expect(page.get_by_role("heading", name="<b>Desk</b>")).to_be_visible()

    url = f"monitors/{api.read('monitors/')['results'][0]['id']}/"
    assert feed.patch(url, json={"name": "Mine"}).status_code == 403
    for age, values, shown in ((600, base_case, "Stale"), (1, base_case, "Normal"), (0, {}, "No answer")):
        snapshots = [{"time": time.time() - age, "values": values}]
        feed.post(f"{url}snapshots/", json={"snapshots": snapshots}).raise_for_status()
        expect(page.locator(".verdict").first).to_contain_text(shown, timeout=30_000)

    rows = [["time", *base_case], ["2020-01-01 00:00", *base_case.values()], ["2020-01-01 00:01"]]
    series = {"name": "day.csv", "mimeType": "text/csv", "buffer": "\n".join(map(",".join, rows)).encode()}
    page.get_by_label("Time series").set_input_files(series)
    page.get_by_role("button", name="Replay").click()
    expect(page.locator(".verdict")).to_contain_text("Normal")
    page.get_by_role("button", name="Play").click()
    expect(page.locator(".verdict")).to_contain_text("No answer", timeout=30_000)
