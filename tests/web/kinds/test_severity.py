import io
import json

import numpy as np
import pytest
import xlsxwriter
from django.core.files.uploadedfile import SimpleUploadedFile

from engine.voltage.severity.settings import SeveritySettings
from engine.voltage.severity.workflow import ContingencySeverity
from engine.workflow import local
from studies.jobs.runner import Runner
from studies.models import Study
from studies.registry.services import register
from studies.runs.base_case import base_case_snapshot
from tests.cases import case
from tests.web.audits import audit

SMALL = {"states": 300, "worst": 2, "assumptions": "textbook"}
SCATTERS = [f"{part}_scatter_pct" for part in ("load", "area", "reactive", "dispatch", "shunt")]
EVERYDAY = ["setpoint_scatter_pu", "unit_outage_pct", "merit_order_pct"]


def assess(caller, model, snapshot):
    return caller.send(f"models/{model}/assess/", {"snapshots": [snapshot]}).json()["results"][0]


def test_a_model_ranks_contingencies_in_every_place_where_models_are_used(ada):
    network = ada.upload("case14")
    study = ada.run("severity", network, **SMALL | {"states": 600})
    record, model = Study.objects.get(pk=study["id"]), ada.read(f"models/{study['model']}/")
    computed = {row["contingency"]: float(row["margin_mw"]) for row in ada.table(study, "margins")}
    snapshot = base_case_snapshot(record, model["measurements"])

    result, given = (assess(ada, model["id"], snapshot | more) for more in ({}, {"margin_mw": computed["intact"]}))
    assert list(result["margins_mw"]) == list(computed)[:2]
    for answer in result, given:
        assert answer["margins_mw"] == pytest.approx({name: computed[name] for name in list(computed)[:2]}, abs=3)
        assert answer["threshold_mw"] == 13
        assert answer["label"] == ("insecure" if min(computed.values()) < 13 else "secure")
    assert (result["margin_before"]["given"], given["margin_before"]["given"]) == (False, True)
    assert ada.get(f"/models/{model['id']}/assess/?base-case").context["typed"]["margin_mw"] == ""
    figures = model["validation"]["unseen_states"]
    assert figures["error_sd_mw"] < figures["severity_sd_mw"]
    tested = [row for row in ada.table(study, "estimates") if row["contingency"] == figures["worst_contingency"]]
    errors = [float(row["estimate_mw"]) - float(row["after_mw"]) for row in tested if row["estimate_mw"]]
    assert np.std(errors) == pytest.approx(figures["error_sd_mw"], rel=1e-3)

    version = register(user=ada.user, model=record.model, name="after")
    exported = ada.get(f"/api/v1/models/{model['id']}/model.json").content
    imported = ada.post("/api/v1/versions/import/", {"file": SimpleUploadedFile("m.json", exported), "name": "copy"})
    assert assess(ada, imported.json()["model"], snapshot) == result
    assert b"Regression tree" in ada.get(f"/models/{imported.json()['model']}/").content

    version.registered.production = version
    version.registered.save()
    monitor = ada.send("monitors/", {"name": "Desk", "model": "after@production"}).json()
    values = snapshot | {"margin_mw": computed["intact"]}
    ada.send(f"monitors/{monitor['id']}/snapshots/", {"snapshots": [{"time": "2020-01-01T00:00Z", "values": values}]})
    assert ada.read(f"monitors/{monitor['id']}/")["latest"]["result"]["ranking"] == given["ranking"]
    for page in "", "history/":
        assert "Contingencies, the worst first" in ada.get(f"/monitors/{monitor['id']}/{page}").text

    assert audit(ada, model["id"], states=200)["accuracy"] == pytest.approx(figures["accuracy"], abs=0.05)


def test_a_job_and_a_local_run_give_the_same_model(ada):
    options = SMALL | {"seed": 3, "prior_outage_pct": 20}
    study = ada.run("severity", ada.upload("case14"), **options)
    stored = Study.objects.get(pk=study["id"]).model
    result = local.run(ContingencySeverity(case("case14"), SeveritySettings.of(**options)), progress=False)
    assert json.loads(json.dumps(result.predictor.to_json())) == stored.definition
    assert result.validation["unseen_states"]["accuracy"] == stored.validation["unseen_states"]["accuracy"]
    assert result.info.basis == stored.basis
    assert json.loads(json.dumps(result.info.limits.to_json())) == stored.limits
    assert result.tables["estimates"]["after_mw"].tolist() == [
        float(row["after_mw"]) for row in ada.table(study, "estimates")
    ]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"contingencies": ["gen.2-7"]}, "no element “gen.2-7”. Nearest: gen.2-1"),
        ({"contingencies": "none"}, "at least one contingency"),
        ({"contingencies": []}, "at least one contingency"),
        ({"load_low_pct": 130}, "above the upper end of the range, 120%"),
        ({"renewables": ["gen.5-1"]}, "no unit “gen.5-1”"),
        ({"prior_outages": ["gen.2-1"], "prior_outage_pct": 0}, "share of states with one is 0%"),
        ({"profile": "hour,area.7\n1,100"}, "no “area.7”"),
    ],
)
def test_unusable_parameters_are_refused_with_their_cause(ada, parameters, message):
    response = ada.start("severity", ada.upload("case14"), **parameters)
    assert response.status_code == 400
    assert message in str(response.json())


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"prior_outages": ["gen.3-1"], "prior_outage_pct": 100}, "gen.3-1 is relevant in only 0 of 100 states"),
        (dict.fromkeys(SCATTERS + EVERYDAY, 0) | {"load_low_pct": 120}, "Every state has the same margin"),
        ({"load_low_pct": 300, "load_high_pct": 400}, "Only 0 of 100 states have a solution"),
    ],
)
def test_too_few_states_fail_the_study_with_their_cause(ada, parameters, message):
    options = SMALL | {"states": 100, "contingencies": ["gen.3-1"]} | parameters
    study = ada.run("severity", ada.upload("case14"), **options)
    assert study["status"] == "failed"
    assert message in study["error"]


def test_a_profile_on_the_form_sets_the_states_and_is_kept_for_the_next_study(ada):
    workbook = io.BytesIO()
    with xlsxwriter.Workbook(workbook) as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate([["Winter"], ["Hour", "Total"], *([hour, 130.5 + hour] for hour in range(24))]):
            sheet.write_row(row, 0, cells)
    url = f"/networks/{ada.upload('case14')['id']}/new-study/severity/"
    form = SMALL | {"states": 120, "worst": 1} | dict.fromkeys(EVERYDAY, 0)

    refused = ada.post(url, form | {"profile_file": SimpleUploadedFile("empty.csv", b"\n")})
    assert "empty.csv is empty" in refused.text
    assert ada.post(url, form | {"profile_file": SimpleUploadedFile("w.xlsx", workbook.getvalue())}).status_code == 302
    Runner().work()
    study = Study.objects.get()
    (nose_mw,) = (row["p_max_mw"] for row in ada.table(vars(study), "margins") if row["contingency"] == "intact")
    margins = [float(row["before_mw"]) for row in ada.table(vars(study), "estimates")]
    assert float(nose_mw) - np.mean(margins) == pytest.approx(142, abs=5)
    assert "Keep the one given before: a table of 26 lines" in ada.get(f"{url}?like={study.pk}").text


def test_a_perfect_score_on_states_that_are_all_insecure_gets_a_warning(ada):
    study = ada.run("severity", ada.upload("case14"), **SMALL, threshold_mw=1000)
    assert "calling every state insecure would score about as well" in ada.get(f"/studies/{study['id']}/").text
    (bars,) = ada.get(f"/models/{study['model']}/figures/importance.json").json()["data"]
    assert max(len(line) for label in bars["y"] for line in label.split("<br>")) <= 22
