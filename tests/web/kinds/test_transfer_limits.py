import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from studies.models import Study
from studies.runs.base_case import base_case_snapshot
from tests.web.audits import audit

SMALL = {
    "sink": ["bus.5", "bus.7"],
    "contingencies": ["branch.4-5-1", "branch.5-6-1", "branch.7-8-1", "branch.8-9-1"],
    "states": 500,
    "risk_pct": 4,
    "prior_outage_pct": 0,
}


def assess(caller, model, snapshot):
    return caller.send(f"models/{model}/assess/", {"snapshots": [snapshot]}).json()["results"][0]


def test_a_limit_is_applied_as_its_tables_show_it_and_is_a_model_like_any_other(ada):
    study = ada.run("transfer_limits", ada.upload("case9"), **SMALL)
    record, model = Study.objects.get(pk=study["id"]), ada.read(f"models/{study['model']}/")
    snapshot = base_case_snapshot(record, model["measurements"])
    result = assess(ada, model["id"], snapshot)

    terms = {"constant": 1}
    for row in ada.table(study, "terms"):
        terms[row["term"]] = terms.get(row["term"], 0) + float(row["weight"]) * snapshot[row["measurement"]]
    limits = {}
    for row in ada.table(study, "equations"):
        limits[row["contingency"]] = limits.get(row["contingency"], 0) + float(row["coefficient"]) * terms[row["term"]]
    facts = record.job.facts
    assert result["limit_mw"] == pytest.approx(min(limits.values()), abs=0.01)
    assert result["flow_mw"] == pytest.approx(facts["today"]["flow_mw"], abs=0.01)
    assert result["binding"] == min(limits, key=limits.get) == facts["today"]["binding"]
    assert 0.9 * facts["today"]["limit_mw"] < result["limit_mw"] < facts["today"]["limit_mw"]
    assert (result["label"], result["warnings"], model["rule_count"]) == ("secure", [], len(limits))
    assert "Freed" in ada.get(f"/studies/{study['id']}/").text
    nomogram = ada.get(f"/studies/{study['id']}/figures/nomogram.json").json()["data"][0]
    assert nomogram["contours"]["labelformat"] == ",~f", "lines half a MW apart need their decimals"

    exported = ada.get(f"/api/v1/models/{model['id']}/model.json").content
    imported = ada.post("/api/v1/versions/import/", {"file": SimpleUploadedFile("m.json", exported), "name": "copy"})
    assert assess(ada, imported.json()["model"], snapshot) == result

    stated = model["validation"]["unseen_states"]["accuracy"]
    assert audit(ada, model["id"], states=300)["accuracy"] == pytest.approx(stated, abs=0.05)


def test_bad_parameters_are_refused_by_name(ada):
    network = ada.upload("case9")
    for changed, words in [
        ({"sink": []}, "Name the pocket"),
        ({"sink": ["area.1"]}, "No branch joins the sink"),
        ({"causes": ["frequency"]}, "is no cause"),
        ({"terms": ["bus.5.vm_pu"]}, "circular"),
        ({"terms": ["bus.5.load_mw"]}, "circular"),
        ({"risk_pct": 0.1}, "cannot be told"),
    ]:
        refused = ada.start("transfer_limits", network, **SMALL | changed)
        assert (refused.status_code, words in refused.text) == (400, True), refused.text
