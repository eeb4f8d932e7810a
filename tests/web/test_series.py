"""Series, from the upload to the studies and audits that use them."""

import pytest
from django.urls import reverse

import engine
from studies.core import quotas
from studies.teams.models import Team
from tests.cases import case
from tests.series_files import cases_zip, hourly_cases, without, written
from tests.web.audits import audit
from tests.web.conftest import SMALL_RULES
from tests.web.series import send_series, upload_series

OUTAGES = ["branch.2-3-1", "branch.6-13-1"]
SEVERITY = {"contingencies": OUTAGES, "states": 300, "assumptions": "textbook"}


def days_of_cases(first_day, days):
    return cases_zip(hourly_cases(case("case14"), 4 * days, first_day), first_day), f"from-{first_day}.zip"


def test_a_model_learns_around_a_series_and_is_audited_on_the_days_that_it_has_not_seen(ada):
    network = ada.upload()
    before = quotas.stored_bytes(Team.objects.get())
    # The study waits for the series to be read.
    sent = send_series(ada, network, *days_of_cases(0, 10)).json()
    study = ada.run("severity", network, series=sent["id"], **SEVERITY)
    assert study["status"] == "succeeded", study["error"]
    series = ada.read(f"series/{sent['id']}/")
    assert (series["summary"]["hours"], series["summary"]["days"], series["warnings"]) == (40, 10, [])
    assert study["parameters"]["series"] == {key: series[key] for key in ("id", "name", "sha256")}
    assert "The series “from-0”" in ada.get(study["page"]).text
    again = ada.get(reverse("study-new", args=[network["id"], "severity"]), {"like": study["id"]}).text
    assert f'<option value="{series["id"]}" selected>from-0 (40 hours)' in again

    later = upload_series(ada, network, *days_of_cases(7, 9))
    found = audit(ada, study["model"], series=later["id"])
    texts = [finding["text"] for finding in found["findings"]]
    assert "The model learned around 3 of the series' 9 days. It was audited on the other 6." in texts
    assert (found["name"], found["states"], found["groups"]) == ("from-7", 24, 6)
    own = audit(ada, study["model"], series=series["id"])
    assert own["verdict"] != "passed"
    assert any("all of the series' 10 days" in finding["text"] for finding in own["findings"])
    assert audit(ada, study["model"], states=100)["name"] == network["name"]

    assert "still has studies" in ada.delete(f"/api/v1/series/{series['id']}/").json()["detail"]
    for each in ada.read("studies/")["results"]:
        assert ada.delete(f"/api/v1/studies/{each['id']}/").status_code == 204
    assert "series “from-0”" in ada.delete(f"/api/v1/networks/{network['id']}/").json()["detail"]
    assert quotas.stored_bytes(Team.objects.get()) > before
    assert [ada.delete(f"/api/v1/series/{each['id']}/").status_code for each in (series, later)] == [204, 204]
    assert quotas.stored_bytes(Team.objects.get()) == before


def test_a_long_profile_is_stored_once_as_a_series(ada):
    network = ada.upload()
    text = "hour,total\n" + "".join(f"{hour},{200 + hour % 60}\n" for hour in range(3000))
    first, second = (ada.start("severity", network, profile=text, **SEVERITY) for _ in range(2))
    assert ada.send(f"studies/{second.json()['id']}/cancel/").status_code == 200
    study = ada.finish("studies", first)
    assert (study["status"], study["parameters"]["profile"]) == ("succeeded", "")
    (series,) = ada.read("series/")["results"]
    assert (series["id"], series["summary"]["heaviest_mw"]) == (study["parameters"]["series"]["id"], pytest.approx(259))
    assert "not both" in ada.start("severity", network, profile=text, series=series["id"]).text


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (b"gen.99-1.status\n1\n", "a.csv", "no “gen.99-1”"),
        (b"not a zip", "a.zip", "damaged"),
        (cases_zip([case("case39")]), "a.zip", "se_20300101_0000.raw: It is a case of another grid"),
    ],
    ids=["unit", "damaged", "grid"],
)
def test_a_series_that_cannot_be_read_says_why(ada, content, name, message):
    network = ada.upload()
    series = upload_series(ada, network, content, name)
    assert (series["status"], series["summary"]) == ("failed", None)
    assert message in ada.get(series["page"]).text
    assert message in ada.start("severity", network, series=series["id"]).json()["detail"]


@pytest.mark.parametrize(
    ("kind", "parameters"),
    [("severity", SEVERITY), ("voltage_rules", SMALL_RULES | {"contingencies": OUTAGES, "load_patterns": 8})],
)
def test_an_element_that_is_out_already_does_not_fail_an_audit(ada, kind, parameters):
    network = ada.upload()
    model = ada.run(kind, network, **parameters, prior_outages=OUTAGES, prior_outage_pct=30)["model"]
    weaker = without(case("case14"), *OUTAGES)
    assert audit(ada, model, network=ada.upload(written(weaker), "weaker.raw")["id"], states=100)["states"] > 50
    series = upload_series(ada, network, cases_zip(hourly_cases(weaker, 20)), "hours.zip")
    found = audit(ada, model, series=series["id"])
    unsolved = [int(each["text"].split()[0]) for each in found["findings"] if "no solution" in each["text"]]
    assert found["states"] + sum(unsolved) == 20
    days = {row["situation"]: row["states"] for row in ada.table({"id": found["study"]}, "situations")}
    assert (sorted(days), max(days.values())) == ([f"2030-01-0{day}" for day in range(1, 6)], "4")


def test_transient_rules_learn_around_a_series_and_are_audited_on_one(ada):
    network = ada.upload("case39")
    first, later = (
        upload_series(ada, network, cases_zip(hourly_cases(case("case39"), 20, day), day), "hours.zip")
        for day in (0, 9)
    )
    small = {"samples": 300, "ants": 40, "compare": False, "missed_cost": 3, "dynamic_data": "new_england"}
    study = ada.run("transient_rules", network, series=first["id"], **small)
    assert study["status"] == "succeeded", study["error"]
    found = audit(ada, study["model"], series=later["id"])
    assert (found["groups"], found["states"] > 60) == (5, True)
    assert "The model learned around none of the series' 5 days." in [each["text"] for each in found["findings"]]


def test_a_model_from_a_notebook_finds_its_series_by_the_files_hash(ada, tmp_path):
    content, name = days_of_cases(0, 10)
    (tmp_path / name).write_bytes(content)
    hours = engine.read_series(case("case14"), tmp_path / name)
    engine.severity(case("case14"), series=hours, progress=False, **SEVERITY).model.save(tmp_path / "model.json")
    with (tmp_path / "model.json").open("rb") as file:
        model = ada.post("/api/v1/versions/import/", {"file": file}).json()["model"]
    network = ada.upload()
    assert "Upload the same file again" in ada.send(f"models/{model}/audit/", {"network": network["id"]}).text
    series = upload_series(ada, network, content, name)
    assert any("all of the series'" in each["text"] for each in audit(ada, model, series=series["id"])["findings"])
