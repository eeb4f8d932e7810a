"""What the estimate, the form and a study say where defaults follow from the size of the grid."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from engine.voltage import large_grids
from studies.models import Study
from tests.cases import case_path

POCKET = {"sink": ["bus.4", "bus.7", "bus.8"]}


@pytest.fixture
def case39_is_large(monkeypatch):
    monkeypatch.setattr(large_grids, "LARGE_BUSES", 1)
    monkeypatch.setattr(large_grids, "_USUAL_OUTAGES", (20, 20))


def estimate(ada, kind, network, **parameters):
    return ada.send("studies/estimate/", {"kind": kind, "network": network["id"], "parameters": parameters}).json()


def test_the_values_that_are_chosen_are_shown_and_kept(ada, case39_is_large):
    network = ada.upload("case39")
    chosen = estimate(ada, "transfer_limits", network, **POCKET)["chosen"]
    assert chosen == {"max_outages": 20, "states": 569}
    shown = ada.post(f"/networks/{network['id']}/new-study/transfer_limits/?estimate", {"sink": "bus.4"}).text
    assert "Chosen for this grid: Most outages <b>20</b>, States <b>569</b>." in shown
    assert chosen.items() <= ada.start("transfer_limits", network, **POCKET).json()["parameters"].items()
    assert estimate(ada, "transfer_limits", network, **POCKET, states=900, max_outages=100)["chosen"] == {}


def test_a_study_that_waited_for_its_network_keeps_them_too_and_says_what_it_left_out(ada, case39_is_large):
    file = SimpleUploadedFile("case.m", case_path("case39").read_bytes())
    study = ada.run("transfer_limits", ada.post("/api/v1/networks/", {"file": file}).json(), **POCKET, risk_pct=10)
    assert (study["parameters"]["max_outages"], study["parameters"]["states"]) == (20, 256)
    assert "The limit holds only after those that were kept." in ada.get(study["page"]).text
    assert "which matter less in the case, are not covered" in Study.objects.get().model.basis


@pytest.mark.parametrize(
    ("kind", "parameters", "field", "label"),
    [
        ("voltage_rules", {"load_patterns": 5000}, "load_patterns", "Load patterns"),
        ("transfer_limits", {"sink": "bus.4", "states": 50_000}, "states", "States"),
    ],
)
def test_what_cannot_fit_is_refused_before_any_work(ada, monkeypatch, kind, parameters, field, label):
    monkeypatch.setattr("engine.voltage.transfer.workflow.MAX_VALUES", 1_000_000)
    network = ada.upload("case39")
    refusal = estimate(ada, kind, network, **parameters)["refusal"]
    assert f"Lower `{field}`" in refusal
    assert f"Lower “{label}”" in ada.post(f"/networks/{network['id']}/new-study/{kind}/?estimate", parameters).text
    started = ada.start(kind, network, **parameters)
    assert (started.status_code, started.json()["detail"]) == (400, refusal)
    assert not Study.objects.exists()
