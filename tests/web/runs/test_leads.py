"""The sentence that a page leads with says what it leaves out, where that may be worse."""

import html
import re

from studies.models import Job, Study
from tests.cases import two_corridors
from tests.planner_tables import study_results
from tests.web.runs.test_comparison import TEXTBOOK
from tests.web.uploads import run_on, upload_samples

# With the second unit as the source, its loss leaves a curve that cannot be traced.
SOURCE_LOST = {"sink": ["bus.2"], "source": ["bus.3"], "contingencies": ["branch.1-2-1", "gen.3-1"], **TEXTBOOK}


def lead(caller, address):
    first = re.search(r'<p class="answer">(.*?)</p>', caller.get(address).text, re.DOTALL)[1]
    return " ".join(html.unescape(re.sub("<[^>]*>", "", first)).split())


def test_a_limit_against_collapse_names_the_limit_that_comes_before_it(ada):
    network = ada.upload("case39")
    study = ada.run("pv_margins", network, sink=["area.3"], contingencies=["branch.21-22-1"])
    overload = "But overload at branch.23-24-1 after branch.21-22-1 comes first, with any load in the sink."
    assert lead(ada, study["page"]).endswith(overload)
    study = ada.run("pv_margins", network, sink=["bus.4", "bus.7", "bus.8"], contingencies=["branch.10-13-1"])
    assert re.search(r"MW below that\. But .* comes first, at [\d,]+ MW, which today's flow", lead(ada, study["page"]))


def test_a_limit_names_the_outages_that_it_does_not_cover(ada):
    outages = ["branch.1-2-1", "branch.1-3-1"]
    study = ada.run("pv_margins", ada.upload(two_corridors()), sink=["bus.3"], contingencies=outages, **TEXTBOOK)
    assert "The limit leaves out 1 outage that no load in the sink survives." in lead(ada, study["page"])


def test_a_comparison_names_the_outages_that_have_no_margin(ada):
    networks = (ada.upload(two_corridors(lines, 50, second_unit=True)) for lines in (2, 3))
    before, after = (ada.run("pv_margins", network, **SOURCE_LOST) for network in networks)
    said = lead(ada, f"/studies/{before['id']}/compare/{after['id']}/")
    assert said.endswith("That leaves out gen.3-1, for which a study found no margin, and which may be worse.")


def test_a_severity_model_names_the_outages_that_have_no_margin(ada):
    network = ada.upload(two_corridors(3, 50, second_unit=True))
    study = ada.run("severity", network, states=500, **SOURCE_LOST | {"contingencies": "n-1"})
    assert study["status"] == "succeeded", study["error"]
    assert "No margin was found for gen.3-1, which may be worse." in lead(ada, f"/models/{study['model']}/")


def test_rules_count_every_unsafe_class_that_was_called_safe(ada):
    """Only the safe class is named, so the last one need not be the gravest."""
    table = study_results(240)
    table["state"] = table["state"].map({"normal": "Gut", "alert": "Knapp", "emergency": "Kritisch"})
    study = run_on(ada, upload_samples(ada, table, safe_class="Gut"), folds=2, max_rules=4)
    model = Study.objects.get(pk=study["id"]).model
    _, middle, last = model.validation[model.schemes[0]]["confusion"]
    counts = re.findall(r"Of the (\d+) that were “\w+”, (\w+) w", lead(ada, study["page"]))
    assert counts == [(str(sum(row)), str(row[0] or "none")) for row in (last, middle)]


def test_a_clearing_time_that_could_not_be_judged_is_not_called_a_failure(ada):
    study = ada.run("clearing_times", ada.upload("case39"), buses=["bus.29"], dynamic_data="new_england")
    job = Study.objects.get(pk=study["id"]).job
    unjudged = job.facts | {"end": "damping not judged", "first_lost": ""}
    Job.objects.filter(pk=job.pk).update(facts=unjudged | {"shortest_s": 0})
    assert lead(ada, study["page"]) == "The fault bus.29 could not be judged, however soon it is cleared."
    Job.objects.filter(pk=job.pk).update(facts=unjudged | {"shortest_s": 0.1})
    assert lead(ada, study["page"]).startswith("The fault bus.29 may last 100.0 ms. A longer one could not be judged")
