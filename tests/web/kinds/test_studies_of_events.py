"""Clearing times, transient rules and transfer limits, with events and criteria beyond a three-phase fault."""

import pytest
from django.urls import reverse

from tests.web.audits import audit
from tests.web.dynamics import dyr_file, upload_kundur

DATA = {"dynamic_data": "new_england"}
LINE = "branch.21-22-1"
STUCK = {"name": "Stuck breaker at 22", "elements": [LINE, "branch.22-23-1"]}


def finished(ada, kind, network, **parameters):
    study = ada.run(kind, network, **parameters)
    assert study["status"] == "succeeded", study["error"]
    return study


def page(ada, study):
    return ada.get(reverse("study", args=[study["id"]])).text


def figure(ada, study, name, **query):
    return ada.get(reverse("study-figure", args=[study["id"], name]), query).json()


def sequence(lasts_s):
    return [{"time_s": 0.1, "fault": f"{LINE}@100"}, {"time_s": 0.1 + lasts_s, "open": LINE}]


def test_a_line_a_contingency_and_a_sequence_have_one_clearing_time_which_a_simulation_confirms(ada):
    network = ada.upload("case39")
    faults = {"lines": [LINE], "positions_pct": ["100"], "contingencies": [LINE, STUCK], "events": sequence(0.5)}
    study = finished(ada, "clearing_times", network, **DATA, **faults)
    times = {row["event"]: float(row["cct_s"]) for row in ada.table(study, "event_clearing_times")}
    (line,) = ada.table(study, "line_clearing_times")
    seconds = float(line["cct_s"])
    assert [times["events"], times[f"{LINE}, fault at bus.22"]] == pytest.approx([seconds] * 2, abs=1e-3)
    assert "Stuck breaker at 22, fault at bus.22" in times
    assert not ada.table(study, "clearing_times")
    assert "Contingencies and sequences" in page(ada, study)
    assert "Unstable" in figure(ada, study, "longer-swings", fault="events")["layout"]["title"]["text"]
    both = [{"name": name, "events": sequence(seconds + more)} for name, more in (("less", -2e-3), ("more", 2e-3))]
    checked = finished(ada, "simulation", network, **DATA, sequences=both, criteria=["synchronism"], horizon_s=5)
    assert {row["sequence"]: row["verdict"] for row in ada.table(checked, "sequences")} == {
        "less": "passed",
        "more": "failed",
    }
    for milder in {"phases": 1}, {"reclose_s": 0.05}:
        other = finished(
            ada, "clearing_times", network, **DATA, buses=["1"], lines=[LINE], positions_pct=["100"], **milder
        )
        assert float(ada.table(other, "line_clearing_times")[0]["cct_s"]) > seconds + 0.005


def test_the_criterion_that_sets_a_clearing_time_is_named(ada):
    network = ada.upload("case39")
    study = finished(
        ada, "clearing_times", network, **DATA, buses=["16"], criteria=["synchronism", "voltage"], recovery_s=0.06
    )
    (row,) = ada.table(study, "clearing_times")
    assert (row["end"], row["criterion"], row["place"][:4]) == ("voltage failed", "voltage", "bus.")
    (plain,) = ada.table(finished(ada, "clearing_times", network, **DATA, buses=["16"]), "clearing_times")
    assert float(row["cct_s"]) < float(plain["cct_s"])
    assert plain["end"] == "synchronism lost"
    assert f"voltage failed at {row['place']}" in page(ada, study)
    for parameters, words in (
        ({"criteria": ["damping"]}, "10 s or more"),
        ({"events": [{"time_s": 1, "open": LINE}]}, "no clearing time"),
        ({"reclose_s": 0.5}, "Name some lines"),
    ):
        assert words in ada.start("clearing_times", network, **DATA, **parameters).text


def test_rules_learn_from_contingencies_and_sequences_and_are_audited_on_them(ada):
    events = {"contingencies": [LINE, "gen.32-1", "branch.28-29-1"], "events": sequence(0.05)}
    small = {"samples": 400, "compare": False, "missed_cost": 3}
    study = finished(ada, "transient_rules", ada.upload("case39"), **DATA, **events, **small)
    rows = ada.table(study, "swings")
    assert {row["fault"] for row in rows} == {*events["contingencies"], "events"}
    assert {row["clearing_s"] for row in rows if row["fault"] == "events"} == {"0.05"}
    assert all((row["end"] == "synchronism lost") == (row["label"] == "unstable") for row in rows)
    for name in "gen.32-1", "events":
        row = next(row for row in rows if row["fault"] == name)
        title = figure(ada, study, "swings", sample=row["sample"])["layout"]["title"]["text"]
        assert name in title
        assert row["label"].capitalize() in title
    assert "gen.32-1" in ada.read(f"models/{study['model']}/")["basis"]
    assert audit(ada, study["model"], states=200)["accuracy"] > 0.85


def test_both_pages_show_how_far_the_answer_moves_with_the_substitutes(ada):
    network = upload_kundur(ada, dyr_file())
    chosen = {"substitutes": ["EXDC2=SEXS"]}
    small = {"samples": 200, "compare": False, "missed_cost": 3, "clearing_high_s": 0.7}
    assert "ms for bus.7" in page(ada, finished(ada, "clearing_times", network, buses=["7"], **chosen))
    assert "of the labels change" in page(ada, finished(ada, "transient_rules", network, **small, **chosen))


def test_transient_instability_lowers_a_transfer_limit_and_its_audit_simulates_too(ada):
    network = ada.upload("case39")
    pocket = {"sink": ["bus.4", "bus.7", "bus.8"], "contingencies": [LINE], "states": 100, "risk_pct": 10}
    pocket |= {"prior_outage_pct": 0, "unit_outage_pct": 0, "dispatch_scatter_pct": 5, "assumptions": "textbook"}
    plain = finished(ada, "transfer_limits", network, **pocket)
    study = finished(ada, "transfer_limits", network, **pocket, **DATA, causes=["transient"], clearing_s=0.08)
    assert study["transfer_limit"]["cause"] == "transient"
    assert study["transfer_limit"]["limit_mw"] < plain["transfer_limit"]["limit_mw"] - 100
    assert "is modelled as given" in page(ada, study)
    assert ["Clearing time (s)" in page(ada, each) for each in (plain, study)] == [False, True]
    assert audit(ada, study["model"], states=100)["accuracy"] > 0.8
    assert "dynamic data" in ada.start("transfer_limits", network, **pocket, causes=["transient"]).text


def test_the_clearing_time_of_a_units_outage_states_the_generation_lost(ada):
    study = finished(ada, "clearing_times", upload_kundur(ada, dyr_file()), contingencies=["gen.2-1"])
    (row,) = ada.table(study, "event_clearing_times")
    assert float(row["lost_generation_mw"]) == pytest.approx(700, abs=1)


def test_rules_on_the_same_faults_leave_no_contingency_out(ada):
    listed = {"contingencies": "branches", "same_faults": True, "faults_per_state": 10}
    refused = ada.start("transient_rules", upload_kundur(ada, dyr_file()), **listed)
    assert (refused.status_code, "Raise `faults_per_state`" in refused.text) == (400, True)
