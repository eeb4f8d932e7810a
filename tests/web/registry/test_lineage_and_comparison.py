import hashlib
import json

import numpy as np
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from studies.models import TrainedModel
from tests.cases import case_path
from tests.web.conftest import SMALL_RULES
from tests.web.registry.conftest import add_version


def trained_version(caller, network, **parameters):
    study = caller.run("voltage_rules", network, **SMALL_RULES | parameters)
    return add_version(caller, model=TrainedModel.objects.get(pk=study["model"]))


def test_lineage_is_kept_can_be_run_again_and_travels_with_the_file(ada, bob, eve):
    network = ada.upload()
    version = trained_version(ada, network, seed=7)
    lineage, study = ada.read(f"versions/{version.pk}/lineage/"), f"/api/v1/studies/{version.model.study_id}/"
    assert lineage["training"]["files"][0]["sha256"] == hashlib.sha256(case_path("case14").read_bytes()).hexdigest()
    assert (lineage["network"], lineage["training"]["parameters"]["seed"]) == (network["id"], 7)
    assert "volts@1" in ada.delete(study).json()["detail"]
    assert ada.delete(f"/api/v1/networks/{network['id']}/").status_code == 400

    started, again = (ada.send(f"versions/{version.pk}/run-again/") for _ in range(2))
    assert started.json()["id"] == again.json()["id"]
    repeat = add_version(ada, model=TrainedModel.objects.get(pk=ada.finish("studies", started)["model"]))
    assert repeat.model.definition == version.model.definition
    comparison = ada.read(f"versions/{version.pk}/compare/{repeat.pk}/")
    assert [(score["trained"], score["agreement"]) for score in comparison["scores"]] == [(["old", "new"], 1)]
    assert comparison["rules_unchanged"] == version.model.rule_count

    file = ada.read(f"models/{version.model_id}/model.json")
    upload = {"file": SimpleUploadedFile("model.json", json.dumps(file).encode())}
    imported = eve.post("/api/v1/versions/import/", upload).json()
    assert eve.read(f"models/{imported['model']}/model.json") == file
    assert eve.read(f"versions/{imported['id']}/lineage/")["training"] == lineage["training"]
    assert lineage["training"]["files"][0]["sha256"] in eve.get(f"/models/{imported['model']}/").text

    assert bob.delete(f"/api/v1/versions/{version.pk}/").status_code == 204
    assert ada.read(f"models/{version.model_id}/")["name"] == lineage["training"]["study"]
    assert ada.delete(study).status_code == 204


def test_both_versions_are_scored_on_the_same_samples(ada):
    network = ada.upload()
    old, new = (
        trained_version(ada, network, derived_attributes=False, **own) for own in ({"max_rules": 4}, {"seed": 1})
    )
    comparison = ada.read(f"versions/{old.pk}/compare/{new.pk}/")
    assert ([score["trained"] for score in comparison["scores"]], comparison["warnings"]) == ([["old"], ["new"]], [])
    for score in comparison["scores"]:
        rows = ada.csv(f"sample-sets/{score['sample_set']}/samples.csv")
        assert (score["samples"], score["left_out"]) == (len(rows), 0)
        # The samples as measurements, with the reference angle at zero, put through the assessment.
        snapshots = [{name.partition("-bus")[0]: float(row[name]) for name in row if "." in name} for row in rows]
        reference = {f"bus{name.partition('-bus')[2]}": 0 for name in rows[0] if "-bus" in name}
        for side, version in (("old", old), ("new", new)):
            body = {"snapshots": [snapshot | reference for snapshot in snapshots]}
            results = ada.send(f"models/{version.model_id}/assess/", body).json()["results"]
            right = [result["label"] == row["label"] for result, row in zip(results, rows, strict=True)]
            assert score[side]["accuracy"] == pytest.approx(np.mean(right))
    kept = comparison["rules_unchanged"] + len(comparison["rules_moved"])
    assert kept + len(comparison["rules_removed"]) == old.model.rule_count
    assert kept + len(comparison["rules_added"]) == new.model.rule_count

    other = trained_version(ada, ada.upload("case9"), margin_basis="worst_contingency", load_patterns=10)
    warnings = " ".join(ada.read(f"versions/{old.pk}/compare/{other.pk}/")["warnings"])
    assert ("different things" in warnings, "different network files" in warnings) == (True, True)
