"""Audits, from the click to the registry."""

import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from studies.jobs.runner import Runner
from tests.cases import case_path
from tests.planner_tables import study_results
from tests.web import uploads
from tests.web.audits import audit, trained_on_upload, upload_samples
from tests.web.conftest import SMALL_RULES, Caller


def test_a_model_of_an_upload_passes_on_like_samples_and_fails_on_changed_ones(ada):
    model, own = trained_on_upload(ada)
    version = ada.send("versions/", {"name": "flows", "model": model}).json()
    assert version["audit"] is None
    assert "another sample set" in ada.send(f"models/{model}/audit/", {}).json()["detail"]
    for same in (own, upload_samples(ada, 0)):
        assert "very samples" in ada.send(f"models/{model}/audit/", {"sample_set": same}).json()["detail"]

    like = audit(ada, model, sample_set=upload_samples(ada, 1, header="FLOW,Kind,state,day"))
    assert (like["verdict"], like["states"], like["groups"]) == ("passed", 600, 200)
    changed = audit(ada, model, sample_set=upload_samples(ada, 2, limit=0.3))
    assert changed["verdict"] == "failed"
    assert changed["accuracy"] == pytest.approx(1 - 0.2 * 2 / 3, abs=0.04)

    study = {"id": changed["study"]}
    wrong = ada.table(study, "failed_states")
    assert (
        len(wrong)
        == round(600 * (1 - changed["accuracy"]))
        == sum(int(row["wrong"]) for row in ada.table(study, "situations"))
    )
    assert all(0.3 < float(row["flow"]) < 0.51 and row["kind"] != "z" for row in wrong)
    assert "more than 2 points below" in ada.get(changed["page"]).text

    # The verdict reaches the approver, and deleting its study does not remove it.
    assert ada.delete(f"/api/v1/studies/{changed['study']}/").status_code == 204
    assert ada.send("promotions/", {"version": version["id"]}).json()["audit"] == "failed"
    assert [each["id"] for each in ada.read("versions/?audit=failed")["results"]] == [version["id"]]
    page = Caller("bob", "North", "approver").get(reverse("registered", args=[version["registered_model"]])).text
    assert "Audit failed" in page
    assert "Audit passed" in page
    assert "Samples 2" in ada.get(reverse("model", args=[model])).text


def test_an_audit_on_an_upload_has_its_angles_although_only_their_differences_are_kept(ada):
    model = uploads.run_on(ada, uploads.upload_samples(ada), folds=2)["model"]
    assert "bus.4.va_deg" in ada.read(f"models/{model}/")["measurements"]
    found = audit(ada, model, sample_set=uploads.upload_samples(ada, study_results(seed=1))["id"])
    assert found["missing"] == []
    assert found["declined"] < 0.02
    assert found["accuracy"] > 0.85


def test_repeated_samples_are_named(ada):
    model = trained_on_upload(ada)[0]
    overlapping = audit(ada, model, sample_set=upload_samples(ada, 0, rows=1200))
    assert overlapping["verdict"] == "inconclusive"
    assert "50.0% of these states are also among its training samples" in overlapping["findings"][0]["text"]


def test_a_published_models_verdict_is_shared_but_its_audits_are_not(ada):
    model, eve = trained_on_upload(ada)[0], Caller("eve", "South")
    version = ada.send("versions/", {"name": "flows", "model": model}).json()
    audit(ada, model, sample_set=upload_samples(ada, 1))
    url = f"/api/v1/registered-models/{version['registered_model']}/"
    Caller("bob", "North", "approver").patch(url, {"published": True}, format="json")
    assert eve.read(f"versions/{version['id']}/")["audit"] == "passed"
    assert eve.read("audits/")["results"] == []
    assert "Samples 1" not in eve.get(reverse("model", args=[model])).text
    theirs = upload_samples(eve, 3)
    assert eve.send(f"models/{model}/audit/", {"sample_set": theirs}).status_code == 404
    assert (
        eve.send("studies/", {"kind": "audit", "sample_set": theirs, "parameters": {"model": model}}).status_code == 404
    )
    assert ada.send(f"models/{model}/audit/", {"sample_set": theirs}).status_code == 404


def test_an_imported_model_is_audited_by_its_lineage_and_on_next_seasons_case(ada):
    study = ada.run("severity", ada.upload(), states=200, worst=1, assumptions="textbook")
    exported = ada.get(f"/api/v1/models/{study['model']}/model.json").getvalue()
    eve = Caller("eve", "South")

    def imported(content, name):
        body = {"file": SimpleUploadedFile("model.json", content), "name": name}
        return eve.post("/api/v1/versions/import/", body).json()

    version = imported(exported, "sound")
    model = version["model"]
    assert "Give a network" in eve.send(f"models/{model}/audit/", {}).json()["detail"]
    eve.upload(name="The same case")
    weaker = eve.upload(case_path("case14").read_text().replace("\t5\t6\t0\t0.25202", "\t5\t6\t0\t0.9"))

    # The same seed gives both teams the same states, and a further audit gets others.
    theirs, ours, again = (audit(*pair, states=100) for pair in ((eve, model), (ada, study["model"]), (eve, model)))
    assert theirs["name"] == "The same case"
    assert theirs["classes"] == ours["classes"] != again["classes"]
    assert theirs["accuracy"] > 0.8
    assert audit(eve, model, network=weaker["id"], states=100)["verdict"] == "failed"

    tampered = json.loads(exported)
    tampered["lineage"]["parameters"]["states"] = 10**12
    other = imported(json.dumps(tampered).encode(), "tampered")
    assert "cannot be used again: `states`" in eve.send(f"models/{other['model']}/audit/", {}).json()["detail"]
    assert eve.read(f"versions/{version['id']}/compare/{other['id']}/")["measurements_added"] == []


def test_one_click_audits_voltage_rules_on_their_own_network(ada):
    model = ada.run("voltage_rules", ada.upload(), **SMALL_RULES)["model"]
    page = ada.get(reverse("model", args=[model])).text
    assert "(its own)" in page
    assert "Compare with other learners" in page
    started = ada.post(reverse("model-audit", args=[model]), {"states": 300})
    Runner().work()
    (found,) = ada.read(f"audits/?model={model}")["results"]
    assert found["page"].endswith(started["Location"])
    assert found["groups"] < found["states"]
    assert found["accuracy"] == pytest.approx(found["stated_accuracy"], abs=0.15)
    assert [each["label"] for each in found["called_safe"]] == ["E", "A"]
