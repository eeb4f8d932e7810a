"""A refused form keeps what was typed and chosen, and says why in its own words."""

from playwright.sync_api import expect

from tests.cases import case_path
from tests.every_kind import DYR, created
from tests.system.test_run_again import run_study, signed_in


def file(name, text):
    return {"name": name, "mimeType": "text/plain", "buffer": text.encode()}


def chosen(page, label):
    return page.get_by_label(label, exact=True).evaluate("input => [...input.files].map((file) => file.name)")


def test_a_simulation_keeps_its_events_and_speaks_in_the_forms_words(server, page):
    api = signed_in(server, page, "words")
    network = api.upload(case_path("case39"))
    unknown = {"file": ("plant.dyr", f"{DYR}30 'ESST9Z' 1 0.1 200 /\n".encode())}
    created(api, "dynamic-data/", data={"network": network["id"]}, files=unknown)
    page.goto(f"{network['page']}new-study/simulation/")
    page.get_by_label("In place of ESST9Z").select_option("ESST9Z=omit")
    events = page.locator("#events")
    events.get_by_label("Where").fill("bus.16")
    events.get_by_label("Lasts (s)").fill("0.05")
    page.get_by_label("Curves to keep").fill("bus.16.vm_pu")
    page.get_by_label("Simulated time (s)").fill("2")
    page.get_by_label("Damping", exact=True).uncheck()
    page.get_by_role("button", name="Run study").click()
    expect(page.get_by_role("alert")).to_contain_text("Event 1: It needs a time, from 0 to a million seconds.")
    expect(events.get_by_label("Where")).to_have_value("bus.16")
    events.get_by_label("Time (s)").fill("1")
    first = api.finished(f"studies/{run_study(api, page)['id']}/")
    assert first["parameters"]["events"] == [{"time_s": 1, "fault": "bus.16", "duration_s": 0.05}]
    assert first["parameters"]["channels"] == ["bus.16.vm_pu"]
    page.goto(first["page"])
    for words in ("Dynamic dataplant.dyr", "In place of ESST9Z: No exciter.", "Reactive limitsYes", "Synchronism, "):
        expect(page.locator("#settings")).to_contain_text(words)

    changed = first["parameters"] | {"q_limits": False, "substitutes": ["ESST9Z=SEXS"]}
    second = api.run("simulation", network, **changed)
    page.goto(f"{first['page']}compare/{second['id']}/")
    expect(page.locator("#differences")).to_contain_text("Reactive limitsYesNo")
    expect(page.locator("#differences")).to_contain_text("A typical simple exciter")

    page.goto(f"{network['page']}new-study/transfer_limits/")
    page.get_by_label("Flow into").fill("bus.4")
    page.get_by_label("Transient instability", exact=True).check()
    page.get_by_role("button", name="Run study").click()
    expect(page.get_by_role("alert")).to_contain_text("choose “A typical simple exciter” or “No exciter”")
    expect(page.get_by_role("alert")).not_to_contain_text("=")


def test_the_forms_for_lists_series_dynamic_data_and_variants_lose_nothing(server, page):
    api = signed_in(server, page, "uploads")
    network = api.upload(case_path("case39"))
    alert = page.get_by_role("alert")

    page.goto(network["page"])
    page.get_by_label("DYR file", exact=True).set_input_files(file("machines.dyr", "nothing"))
    page.get_by_label("Sequence file (optional)").set_input_files(file("grid.seq", "0\nQ\n"))
    page.get_by_role("button", name="Add DYR file").click()
    expect(alert).to_contain_text("machines.dyr")
    assert chosen(page, "Sequence file (optional)") == ["grid.seq"]
    page.get_by_label("DYR file", exact=True).set_input_files(file("machines.dyr", DYR))
    page.get_by_label("Sequence file (optional)").set_input_files([])
    page.get_by_role("button", name="Add DYR file").click()
    expect(page.get_by_text("Added “machines.dyr”")).to_be_visible()

    page.get_by_role("link", name="Upload a series").click()
    page.get_by_label("File", exact=True).set_input_files(file("hour.raw", "0"))
    page.get_by_label("Name", exact=True).fill("Summer")
    page.get_by_role("button", name="Upload").click()
    expect(alert).to_contain_text("hour.raw is one case")
    page.get_by_label("File", exact=True).set_input_files(file("hours.csv", "total pu\n0.9\n1\n"))
    page.get_by_role("button", name="Upload").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Summer")

    new_list = f"{network['page']}new-list/"
    page.goto(f"{new_list}?by=names")
    page.get_by_label("Outages, one a line").fill("gen.30-1\ngen.99-1")
    page.get_by_label("Name", exact=True).fill("Units")
    page.get_by_role("button", name="Save list").click()
    expect(alert).to_contain_text("gen.99-1")
    expect(page.get_by_label("Outages, one a line")).to_have_value("gen.30-1\ngen.99-1")
    expect(page.get_by_label("Name", exact=True)).to_have_value("Units")
    page.goto(f"{new_list}?by=file")
    page.get_by_label("Files").set_input_files(file("units.csv", "contingency,element\nA,gen.30-1\nB,gen.99-1\n"))
    page.get_by_role("button", name="Save list").click()
    expect(alert).to_contain_text("gen.99-1")
    page.get_by_label("Leave out the outages").check()
    page.get_by_role("button", name="Save list").dblclick()
    expect(page.get_by_role("heading", level=1)).to_have_text("units.csv")
    assert api.read("contingency-lists/")["count"] == 1

    page.goto(f"{network['page']}new-variant/")
    page.get_by_text("Add an SVC").click()
    typed = {"Bus that it holds": "4", "Most (Mvar)": "-50", "Element": "30-1", "New value": "200", "Name": "SVC"}
    for label, text in typed.items():
        page.get_by_label(label, exact=True).first.fill(text)
    page.get_by_label("What to change").first.select_option("gen.p_mw")
    page.get_by_role("button", name="Make the variant").click()
    expect(alert).to_have_text("gen.4-SVC needs its most Mvar above its least, which is 0 if not given.")
    assert {label: page.get_by_label(label, exact=True).first.input_value() for label in typed} == typed
    expect(page.get_by_label("What to change").first).to_have_value("gen.p_mw")
