import json
from dataclasses import replace

import numpy as np
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from engine.transient.dynamics import read_dynamics
from engine.transient.faults import Fault
from engine.transient.rules.settings import TransientRulesSettings
from engine.transient.rules.workflow import TransientRules
from engine.transient.simulator import Start
from engine.transient.swings import INSTANTS
from engine.workflow import local
from studies.models import TrainedModel
from studies.runs.lineage import lineage
from tests.dynamics import ANDES, at_rest, dynamic_case, raw_case
from tests.web.audits import audit
from tests.web.conftest import Caller
from tests.web.dynamics import dyr_file, upload_kundur

SMALL = {"samples": 300, "ants": 40, "compare": False}


def snapshot(start, swing, reference_deg):
    readings = {"angle_deg": swing.angle_deg + reference_deg, "speed_pu": swing.speed_pu, "p_mw": swing.p_mw}
    return {
        f"{machine}.{quantity}.{instant}": float(values[row, column])
        for quantity, values in readings.items()
        for row, instant in enumerate(INSTANTS)
        for column, machine in enumerate(start.simulator.machine_names)
    }


def assess(caller, study, snapshots):
    return caller.send(f"models/{study['model']}/assess/", {"snapshots": snapshots}).json()["results"]


def figure(caller, study, name, **query):
    return caller.get(reverse("study-figure", args=[study["id"], name]), query)


def test_rules_after_a_fault_are_validated_assessed_drawn_and_audited(ada):
    study = ada.run("transient_rules", ada.upload("case39"), dynamic_data="new_england", **SMALL | {"samples": 900})
    assert study["status"] == "succeeded", study["error"]
    model = ada.read(f"models/{study['model']}/")
    figures = model["validation"]["unseen_states"]
    assert figures["folds"] == 5
    assert 0.2 < figures["unstable_share"] < 0.4
    assert min(figures["accuracy"], figures["unstable_recall"], figures["fidelity"]) > 0.92
    assert model["rule_count"] <= 10
    assert figures["terms_per_rule"] <= 3
    rows = ada.table(study, "swings")
    assert (
        sum(row["held_out"] == "missed" for row in rows)
        == figures["missed_instabilities"]
        == figures["confusion"][1][0]
    )
    assert all((float(row["spread_deg"]) > 360) == (row["label"] == "unstable") for row in rows)
    assert len({row["tripped"] for row in rows}) == 2
    assert all(0.9 < scheme["eta"] <= 1 for scheme in model["validation"].values())

    start = at_rest(*dynamic_case("case39"))
    swings = [start.run(Fault(seconds, bus=15)) for seconds in (0.06, 0.25)]
    assert [swing.outcome for swing in swings] == ["stable", "unstable"]
    for reference_deg in (0, 177):
        answers = assess(ada, study, [snapshot(start, swing, reference_deg) for swing in swings])
        assert [answer["label"] for answer in answers] == ["stable", "unstable"]
        # So few samples may leave the rule itself in doubt, but nothing in the readings is.
        assert all("not right often enough" in text for answer in answers for text in answer["warnings"])
    calm = snapshot(start, swings[0], 0)
    in_hertz = {name: value * (60 if "speed" in name else 1) for name, value in calm.items()}
    lacking = {name: value for name, value in calm.items() if not name.startswith("gen.38")}
    assert [answer["label"] for answer in assess(ada, study, [in_hertz, lacking])] == [None, None]
    wild = snapshot(start, swings[1], 0)
    frozen = {name: 1 if "speed" in name else value for name, value in wild.items()}
    in_radians = {name: np.radians(value) if "angle" in name else value for name, value in wild.items()}
    for answer in assess(ada, study, [frozen, in_radians]):
        assert answer["label"] != "stable"
        assert "angles and speeds disagree" in " ".join(answer["warnings"])

    assert "Missed instabilities" in ada.get(reverse("study", args=[study["id"]])).text
    for label in ("stable", "unstable"):
        row = next(row for row in rows if row["label"] == label)
        drawn = figure(ada, study, "swings", sample=row["sample"]).json()
        spread = np.ptp([trace["y"] for trace in drawn["data"]], axis=0).max()
        assert spread == pytest.approx(float(row["spread_deg"]), rel=0.01)
    for wrong in ("0", "901", "x", "²"):
        assert "from 1 to 900" in figure(ada, study, "swings", sample=wrong).json()["message"]
    assert figure(Caller("eve", "South"), study, "swings").status_code == 404
    assert audit(ada, study["model"], states=300)["accuracy"] > 0.9


def test_preventive_rules_choose_their_faults_and_read_only_flows_outputs_and_voltages(ada):
    study = ada.run("transient_rules", upload_kundur(ada, dyr_file()), mode="preventive", **SMALL | {"samples": 700})
    assert study["status"] == "succeeded", study["error"]
    assert (study["parameters"]["faults"], study["parameters"]["clearing_high_s"]) == ([], None)
    model = ada.read(f"models/{study['model']}/")
    chosen = lineage(TrainedModel.objects.get())["parameters"]
    assert len(chosen["faults"]) == 3
    assert f"{', '.join(chosen['faults'])}, cleared in {chosen['clearing_high_s']} s" in model["basis"]
    assert all(name.endswith((".p_mw", ".q_mvar", ".vm_pu")) for name in model["measurements"])
    assert model["validation"]["unseen_states"]["accuracy"] > 0.85
    # Its units hold exactly 1 pu, which from meters would look stuck.
    case = {"file": SimpleUploadedFile("now.raw", (ANDES / "kundur/kundur.raw").read_bytes())}
    (result,) = ada.post(f"/api/v1/models/{study['model']}/assess/", case).json()["results"]
    assert result["label"], result["warnings"]
    assert "your protection" in ada.get(reverse("study", args=[study["id"]])).text
    assert all(figure(ada, study, name).json()["data"] for name in ("swings", "weights"))
    assert audit(ada, study["model"], states=100)["accuracy"] > 0.8


def test_a_job_and_a_local_run_give_the_same_model(ada):
    options = SMALL | {"samples": 200, "seed": 3}
    study = ada.run("transient_rules", upload_kundur(ada, dyr_file()), **options)
    stored = TrainedModel.objects.get(pk=study["model"])
    network = raw_case("kundur/kundur.raw")
    dynamics = read_dynamics(network, ANDES / "kundur/kundur_full.dyr")
    result = local.run(TransientRules(network, dynamics, TransientRulesSettings.of(**options)), progress=False)
    assert json.loads(json.dumps(result.predictor.to_json())) == stored.definition
    assert result.validation["unseen_states"]["eta"] == stored.validation["unseen_states"]["eta"]
    assert result.info.basis == stored.basis
    assert result.summary.chosen == stored.study.job.facts["chosen"]
    assert result.tables["swings"]["held_out"].tolist() == [row["held_out"] for row in ada.table(study, "swings")]


def break_down(monkeypatch, when):
    run = Start.run

    def failing(start, fault, **options):
        swing = run(start, fault, **options)
        return replace(swing, outcome="failed") if when(fault) else swing

    monkeypatch.setattr(Start, "run", failing)


def test_a_simulation_that_breaks_down_is_never_a_label(ada, monkeypatch):
    network, parameters = upload_kundur(ada, dyr_file()), SMALL | {"clearing_high_s": 0.7, "missed_cost": 3}
    break_down(monkeypatch, lambda fault: fault.bus == 6)
    study = ada.run("transient_rules", network, **parameters)
    failed, kept = ada.table(study, "failed"), ada.table(study, "swings")
    assert len(failed) + len(kept) == 300
    assert not {row["fault"] for row in failed} & {row["fault"] for row in kept}
    assert f"{len(failed)} simulations broke down" in ada.get(reverse("study", args=[study["id"]])).text

    break_down(monkeypatch, lambda fault: fault.branch is not None)
    assert "simulations broke down" in ada.run("transient_rules", network, **parameters)["error"]


def test_what_cannot_be_learned_from_is_explained(ada):
    network = upload_kundur(ada, dyr_file())
    for parameters, words in (
        ({"faults": ["bus.99"]}, "bus.99"),
        ({"faults": ["branch.1-2-9"]}, "not a line in service"),
        ({"clearing_low_s": 0.3, "clearing_high_s": 0.2}, "longest clearing time"),
        ({"preset": "published", "samples": 200}, "3 operating states"),
    ):
        response = ada.start("transient_rules", network, **parameters)
        assert (response.status_code, words in response.text) == (400, True), response.text
    assert "DYR" in ada.start("transient_rules", ada.upload("case14")).text
    refused = ada.start("transient_rules", ada.upload("case39")).text
    assert "set `dynamic_data` to one of these" in refused
    assert "(`new_england`)" in refused
    brief = {"clearing_low_s": 0.01, "clearing_high_s": 0.01, "load_high_pct": 90, "samples": 100}
    assert "Lengthen the clearing time" in ada.run("transient_rules", network, **brief)["error"]
