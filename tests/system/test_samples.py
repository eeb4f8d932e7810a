"""From a planner's own table to the samples behind a rule, in a real browser."""

import re

from playwright.sync_api import expect

from tests.planner_tables import saved, study_results


def test_from_a_table_to_the_samples_of_a_rule(server, page):
    server.api("sal", "Samples")
    page.goto(server.gridlore("link", "sal", "--url", server.url).strip())
    page.get_by_role("link", name="Samples", exact=True).first.click()
    page.get_by_role("link", name="Upload samples").click()
    content = b"Winter study\n" + saved(study_results(), "csv", sep=";", decimal=",", encoding="cp1252")
    page.get_by_label("Table").set_input_files({"name": "winter.csv", "mimeType": "text/csv", "buffer": content})
    page.get_by_role("button", name="Preview").click()
    expect(page.get_by_label("Band edges")).to_be_hidden()
    page.get_by_label("Label", exact=True).select_option("margin")
    page.get_by_label("Group", exact=True).select_option("curve")
    page.get_by_label("Band edges").fill("1 5")
    page.get_by_role("button", name="Read the table").click()
    expect(page.get_by_text("It is the label in another form.")).to_be_visible(timeout=60_000)
    page.get_by_label("Attribute", exact=True).select_option(label="season")
    expect(page.locator("#distribution")).to_contain_text("Frühling")
    expect(page.locator("#scatter .scatterlayer .point")).to_have_count(600)

    page.get_by_role("link", name="Train a model").click()
    page.get_by_label("Most rules").fill("12")
    page.get_by_role("button", name="Run study").click()
    panel, tree = page.locator("#node-panel"), page.locator("#tree .figure")
    expect(tree).to_contain_text("All samples", timeout=60_000)
    tree.click(position={"x": tree.locator(".main-svg").first.bounding_box()["width"] - 300, "y": 43})
    expect(panel).to_contain_text("600 of 600 samples")
    expect(panel.locator(".split .barlayer")).to_have_count(1)
    page.keyboard.press("Escape")
    rule = page.locator("#table-rules tbody tr").first
    rule.get_by_role("button").click()
    support = rule.locator(".column-support").inner_text()
    expect(panel).to_contain_text(re.compile(rf"Rule \d+: emergency\s+{support} of 600 samples"))
    expect(panel.locator("#table-samples")).to_contain_text("Bus 4 voltage")
