import io
from importlib import import_module

import pandas as pd
import pytest
from django.apps import apps
from django.core.files.uploadedfile import SimpleUploadedFile

from studies.dynamics import reruns
from studies.jobs.runner import Runner
from studies.models import Study
from tests.dynamics import kundur_dyr
from tests.web.dynamics import KUNDUR_DYR, dyr_file, upload_kundur

TRIP = [{"time_s": 1, "open": "branch.7-8-1"}]
# One line's record, and a grounding bank that makes a single-phase fault at bus 7 far more severe.
SEQ = b"0, 33\n0\n0\n7,8,'1',0.06,0.66,0.2\n0\n0\n0\n0\n7,'1',0,-100000\n0\nQ\n"


def fault(duration_s, **more):
    return [{"time_s": 0.5, "fault": "bus.7", "duration_s": duration_s} | more]


def csv(ada, study, address):
    response = ada.get(f"/api/v1/studies/{study['id']}/{address}")
    return pd.read_csv(io.BytesIO(b"".join(response.streaming_content)))


def page(ada, study):
    return ada.get(f"/studies/{study['id']}/").text


def test_the_curves_start_from_the_power_flow_and_any_other_can_be_had_afterwards(ada):
    network = upload_kundur(ada, dyr_file())
    channels = ["bus.8.vm_pu", "gen.1-1.angle_deg", "branch.7-8-1.p_mw"]
    study = ada.run("simulation", network, events=TRIP, horizon_s=4, channels=channels)
    curves = csv(ada, study, "tables/curves.csv")
    assert list(curves) == ["time_s", *channels]
    assert (curves.time_s.iloc[0], curves.time_s.iloc[-1]) == (0, pytest.approx(4))
    solved = csv(ada, ada.run("power_flow", network), "tables/buses.csv").set_index("bus")
    assert curves["bus.8.vm_pu"][0] == pytest.approx(solved.vm_pu[8], abs=1e-5)
    flow = curves["branch.7-8-1.p_mw"]
    assert (flow[curves.time_s < 1].min() > 50, abs(flow[curves.time_s > 1]).max()) == (True, 0)
    assert "100%</b> of the running MW" in page(ada, study)

    again = csv(ada, study, "curve/curves.csv?channels=bus.8.vm_pu,gen.3-1.q_mvar")
    assert again["bus.8.vm_pu"].equals(curves["bus.8.vm_pu"])
    assert again["gen.3-1.q_mvar"].std() > 0
    figure = f"/studies/{study['id']}/figures/curves.json"
    assert len(ada.get(figure).json()["data"]) == 3
    assert "no channel" in ada.get(f"{figure}?channels=bus.8.colour").json()["message"]
    assert ada.get(f"/api/v1/studies/{study['id']}/curve/curves.csv?sequence=other").status_code == 400


def test_sequences_and_a_saved_list_are_ranked_with_the_cause_of_each_failure(ada):
    network = upload_kundur(ada, dyr_file())
    body = {"network": network["id"], "name": "Ties", "outages": ["branch.7-8-1", "gen.2-1"]}
    saved = ada.post("/api/v1/contingency-lists/", body, format="json").json()
    sequences = [{"name": "Quick", "events": fault(0.05)}, {"name": "Stuck <b>", "events": fault(1.5)}]
    settings = {"criteria": ["synchronism"], "horizon_s": 4}
    study = ada.run("simulation", network, sequences=sequences, contingencies={"list": saved["id"]}, **settings)
    ranked = csv(ada, study, "tables/sequences.csv").set_index("sequence")
    ends = {"branch.7-8-1, fault at bus.7", "branch.7-8-1, fault at bus.8", "gen.2-1, fault at bus.2"}
    assert set(ranked.index) == {"Quick", "Stuck <b>", *ends}
    worst = ranked.iloc[0]
    assert (worst.name, worst.verdict, worst.criterion, worst.place[:4]) == (
        "Stuck <b>",
        "failed",
        "synchronism",
        "gen.",
    )
    assert 0.5 < worst.time_s < 4
    assert ranked.verdict["Quick"] == "passed"
    assert ranked.lost_generation_mw["gen.2-1, fault at bus.2"] == pytest.approx(700, abs=1)
    assert csv(ada, study, "tables/curves.csv")["bus.7.vm_pu"].min() < 0.01
    assert "Stuck &lt;b&gt;" in page(ada, study)

    study = ada.run("simulation", network, contingencies=["branch.7-8-1"], outage_fault="none", **settings)
    assert csv(ada, study, "tables/curves.csv")["bus.7.vm_pu"].min() > 0.9


def test_a_single_phase_fault_uses_the_sequence_file_and_says_so(ada):
    def lowest_and_page(network):
        study = ada.run("simulation", network, events=fault(0.1, phases=1), horizon_s=1, channels=["bus.7.vm_pu"])
        return csv(ada, study, "tables/curves.csv")["bus.7.vm_pu"].min(), page(ada, study)

    network = upload_kundur(ada, dyr_file())
    typical, text = lowest_and_page(network)
    assert "typical ratios, since there is no sequence file" in text
    files = {"file": dyr_file(name="models.txt"), "sequence_file": SimpleUploadedFile("winter.seq", SEQ)}
    assert ada.post("/api/v1/dynamic-data/", {"network": network["id"], **files}).status_code == 201
    added, text = lowest_and_page(network)
    assert "the sequence data in models.zip/winter.seq" in text
    # With no zero-sequence impedance, the fault halves the positive-sequence voltage.
    assert (added == pytest.approx(0.46, abs=0.04), typical > 0.6) == (True, True)
    assert lowest_and_page(upload_kundur(ada, dyr_file(), SimpleUploadedFile("kundur.seq", SEQ)))[0] == added

    old = upload_kundur(ada, dyr_file(), SimpleUploadedFile("old.seq", b"0\n1,'1',0,0.2\n"))
    assert "version of 33 or later" in ada.start("simulation", old, events=fault(0.1, phases=1)).text
    assert ada.start("simulation", old, events=fault(0.1)).status_code == 201


def test_the_result_shows_how_far_it_moves_with_the_substitutes(ada):
    network = upload_kundur(ada, dyr_file(kundur_dyr("GENROU TGOV1", ESST2A="1 2 3")))
    study = ada.run("simulation", network, events=fault(0.1), horizon_s=3, substitutes=["ESST2A=SEXS"])
    rows = Study.objects.get().job.facts["alternatives"]
    assert [row["substitutes"] for row in rows] == [["ESST2A=SEXS"], ["ESST2A=omit"]]
    assert rows[0]["answer"] != rows[1]["answer"]
    assert "Only 0% of the running MW" in page(ada, study)


def test_bad_input_is_refused_with_its_cause(ada):
    network = upload_kundur(ada, dyr_file())
    for parameters, cause in (
        ({"events": "open it"}, "Give a list of events"),
        ({"events": [{"time_s": 1, "open": "branch.7-80-1"}]}, "Event 1"),
        ({"events": [{"time_s": 1, "trip": "gen.1-1"}]}, "trip"),
        ({"events": TRIP, "horizon_s": 0.8}, "ends at 0.8 s"),
        ({"sequences": [{"events": TRIP}]}, "needs a name"),
        ({"sequences": [{"name": "A", "events": TRIP}] * 2}, "Two sequences"),
        ({"sequences": [{"name": "A", "events": [{"time_s": 1}]}]}, "Sequence “A”"),
        ({"channels": ["bus.77.vm_pu"]}, "bus.77"),
        ({"criteria": []}, "at least one"),
        ({"nadir_hz": 61}, "nadir_hz"),
        ({"contingencies": "branches", "outage_fault_s": 2, "horizon_s": 1}, "cleared before"),
    ):
        refused = ada.start("simulation", network, **parameters)
        assert (refused.status_code, cause in str(refused.json())) == (400, True), refused.text


def test_the_form_keeps_what_was_typed_and_asks_only_about_the_chosen_file(ada):
    other = dyr_file(KUNDUR_DYR + "1 'PSS4B' 1 1 /", "other.dyr")
    network = upload_kundur(ada, dyr_file(), other)
    form = f"/networks/{network['id']}/new-study/simulation/"
    assert ["In place of PSS4B" in ada.get(f"{form}?dynamic_data=case-{n}").text for n in (1, 2)] == [False, True]
    typed = {
        "dynamic_data": "case-1",
        "events_time_s": ["1", "", "1.25"],
        "events_action": ["single_phase", "fault", "open"],
        "events_element": ["branch.7-8-1@25", "", "branch.7-8-1 + branch.7-88-2"],
        "events_x_pu": ["0.0125", "", "0.5"],
        "criteria": ["", "voltage"],
        "horizon_s": "2",
    }
    refused = ada.post(form, typed)
    assert refused.status_code == 400
    for kept in ("Event 2", 'value="branch.7-8-1 + branch.7-88-2"', 'value="0.0125"', '"single_phase" selected'):
        assert kept in refused.text
    assert ('"voltage" checked' in refused.text, '"damping" checked' in refused.text) == (True, False)
    typed["events_element"][2] = "branch.7-8-1 + branch.7-8-2"
    assert ada.post(form, typed).status_code == 302
    Runner().work()
    study = Study.objects.get()
    assert (study.job.status, study.parameters["criteria"]) == ("succeeded", ["voltage"])
    assert study.parameters["events"] == [
        {"time_s": 1, "fault": "branch.7-8-1@25", "x_pu": 0.0125, "phases": 1},
        {"time_s": 1.25, "open": "branch.7-8-1 + branch.7-8-2"},
    ]
    assert 'value="branch.7-8-1@25"' in ada.get(f"{form}?like={study.pk}").text


def test_a_stored_study_is_told_what_it_simulated(ada):
    ada.start("clearing_times", upload_kundur(ada, dyr_file()))
    new = {"keep_figures", "compensators_regulate"}
    Study.objects.update(parameters={k: v for k, v in Study.objects.get().parameters.items() if k not in new})
    import_module("studies.migrations.0008_settings_of_transient_studies").state_settings(apps, None)
    assert [Study.objects.get().parameters[name] for name in new] == [False, False]


def test_a_page_shows_the_kept_curves_and_leaves_a_long_run_to_a_worker(ada, monkeypatch):
    network = upload_kundur(ada, dyr_file())
    channels = [f"gen.{bus}-1.angle_deg" for bus in range(1, 5)]
    study = ada.run("simulation", network, events=fault(1.5), horizon_s=4, channels=channels)
    figure = f"/studies/{study['id']}/figures/curves.json"
    simulated = ada.get(f"{figure}?channels={','.join(channels)},bus.7.vm_pu").json()
    monkeypatch.setattr(reruns, "MAX_SECONDS", 0)
    kept = ada.get(figure).json()
    assert [trace["y"] for trace in kept["data"]] == [trace["y"] for trace in simulated["data"][:4]]
    assert kept["layout"]["annotations"][0]["text"] == "Fails: synchronism"
    inertia_s = [6.5, 6.5, 6.175, 6.175]
    assert abs(csv(ada, study, "tables/relative_angles.csv")[channels] @ inertia_s).max() < 1e-3
    assert list(csv(ada, study, f"curve/curves.csv?channels={channels[2]}")) == ["time_s", channels[2]]
    assert "too long for a page" in ada.get(f"{figure}?channels=bus.7.vm_pu").json()["message"]


def test_a_unit_with_no_record_is_explained_and_has_no_rotor(ada):
    network = upload_kundur(ada, dyr_file(kundur_dyr("GENROU").replace("4 'GENROU'", "44 'GENROU'")))
    assert "`NONE=omit` to make these negative loads" in ada.start("simulation", network).text
    refused = ada.start("simulation", network, substitutes=["NONE=omit"], channels=["gen.4-1.angle_deg"])
    assert (refused.status_code, "has no rotor angle" in refused.text) == (400, True)


def test_the_form_takes_many_sequences_and_hides_what_only_earlier_studies_set(ada):
    network = upload_kundur(ada, dyr_file())
    form = f"/networks/{network['id']}/new-study/simulation/"
    row = {"time_s": "1", "action": "fault", "element": "bus.7", "duration_s": "0.1", "r_pu": "", "x_pu": ""}
    typed = {f"sequences_{name}": [cell] * 200 for name, cell in row.items()}
    assert ada.post(form, typed | {"sequences_sequence": list(range(200))}).status_code == 302
    earlier = ada.start("simulation", network, keep_figures=False).json()
    asks = ['name="keep_figures"' in ada.get(address).text for address in (form, f"{form}?like={earlier['id']}")]
    assert asks == [False, True]
