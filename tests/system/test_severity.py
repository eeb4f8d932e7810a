from playwright.sync_api import expect

from tests.cases import case_path
from tests.system.answers import expect_answer, open_fold


def test_a_severity_study_runs_and_its_model_ranks_a_snapshot(server, page):
    network = server.api("sev", "Severity").upload(case_path("case39"))
    page.goto(server.gridlore("link", "sev", "--url", server.url).strip())
    page.goto(network["page"])
    page.get_by_role("link", name="Set up a study").click()
    page.get_by_role("link", name="Contingency severity").click()
    page.get_by_label("Contingencies", exact=True).select_option("listed")
    page.get_by_label("Outages, one a line").fill("branch.21-22-1\ngen.39-7")
    page.get_by_label("Generation").select_option("textbook")
    page.get_by_label("States", exact=True).fill("400")
    page.get_by_role("button", name="Run study").click()
    expect(page.get_by_role("alert")).to_contain_text("no element “gen.39-7”")
    page.get_by_label("Outages, one a line").fill("branch.21-22-1\ngen.39-1")
    page.get_by_role("button", name="Run study").click()

    expect(page.locator("#severities tbody tr").first).to_contain_text("gen.39-1", timeout=120_000)
    expect_answer(page, "the grid collapses after gen.39-1")
    api = server.api("sev", "Severity")
    (study,) = api.read("studies/")["results"]
    left = {row["contingency"]: float(row["margin_mw"]) for row in api.table(study, "margins")}
    expect(page.locator("#severities td b")).to_have_text([f"{left[n]:,.0f}" for n in ("gen.39-1", "branch.21-22-1")])
    expect(page.get_by_role("columnheader", name="Perceptron")).to_be_hidden()
    open_fold(page, "How it was tested")
    for contingency in "gen.39-1", "branch.21-22-1":
        page.get_by_label("Show contingency").select_option(contingency)
        expect(page.locator("[data-figure][aria-busy=false] .plot-container")).to_have_count(5, timeout=30_000)
    expect(page.locator("#tree")).to_contain_text("All states")

    page.goto(f"{server.url}/models/{server.api('sev', 'Severity').read('models/')['results'][0]['id']}/assess/")
    page.get_by_role("link", name="Fill in the base case").click()
    page.get_by_role("button", name="Assess", exact=True).click()
    expect(page.locator(".verdict")).to_contain_text("Insecure")
    expect(page.locator(".verdict")).to_contain_text("MW past collapse after the worst outage, gen.39-1")
    expect(page.locator(".ranking tbody tr")).to_contain_text(["gen.39-1", "branch.21-22-1"])
    expect(page.locator(".ranking tbody tr").first).to_contain_text("Collapse")
