import csv
import io
import json
from datetime import date

import numpy as np
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from frontend.verdicts import beside, present
from studies.assessment.services import unanswered
from tests.small_model import ALERT, EMERGENCY, NORMAL, V1, V2, Q
from tests.web.conftest import SMALL_RULES
from tests.web.monitors.conftest import put_in_production

TABLE = f"time,{V1},{V2},{Q},bus.3.vm_pu\n=1+1,0.98,1,20,1\nb,0.98,1,20,0.9\nc,0.75,1,20,1\nd,Comm Fail,1,20,1\n"


def table():
    return SimpleUploadedFile("states.csv", TABLE.encode())


def results(caller, *snapshots, model="volts@production"):
    return caller.send("assess/", {"model": model, "snapshots": snapshots}).json()["results"]


def test_by_id_by_version_and_by_alias(ada, version):
    by_id = ada.send(f"models/{version.model_id}/assess/", {"snapshots": [ALERT]}).json()
    assert by_id["results"] == results(ada, ALERT) == results(ada, ALERT, model="volts@1")
    assert (by_id["model"]["name"], by_id["results"][0]["label"]) == ("volts@1", "A")
    assert ada.send("assess/", {"model": "volts@2", "snapshots": []}).status_code == 404


def test_a_violation_stands_beside_the_class_and_spoils_the_all_clear(ada, version):
    calm, loaded = results(ada, NORMAL, NORMAL | {"branch.1-2-1.p_mw": 120, "bus.3.vm_pu": 1.1})
    assert (calm["all_clear"], loaded["all_clear"], loaded["label"], loaded["warnings"]) == (True, False, "N", [])
    assert [found["kind"] for found in loaded["violations"]] == ["thermal", "voltage"]


@pytest.mark.parametrize(
    ("dates", "warning"),
    [({"valid_until": date(2001, 1, 1)}, "expired"), ({"valid_from": date(2999, 1, 1)}, "not valid until")],
)
def test_a_model_warns_outside_its_validity(ada, dates, warning):
    put_in_production(ada, **dates)
    (result,) = results(ada, NORMAL)
    assert warning in result["warnings"][0]
    assert not result["all_clear"]


def test_nan_as_python_writes_it_is_a_missing_reading(ada, version):
    def post(body):
        return ada.post(f"/api/v1/models/{version.model_id}/assess/", body, content_type="application/json")

    snapshots = [NORMAL | {V1: float("nan")}, NORMAL | {Q: float("-inf")}, NORMAL | {"unneeded": float("nan")}]
    assert [result["label"] for result in post(json.dumps({"snapshots": snapshots})).json()["results"]] == [
        None,
        None,
        "N",
    ]
    assert {post(body).status_code for body in ('{"\\ud800": NaN}', "[" * 100_000, '{"snapshots": [NaN', "")} == {400}


def test_a_table_gives_the_same_over_rest_and_as_a_download(ada, version):
    over_rest = ada.post("/api/v1/assess/", {"model": "volts@1", "file": table()}).json()["results"]
    download = ada.post("/assess/volts@1/", {"file": table(), "download": ""}).getvalue().decode()
    rows = list(csv.DictReader(io.StringIO(download)))
    assert [row["label"] or None for row in rows] == [result["label"] for result in over_rest] == ["N", "N", "E", None]
    assert (rows[0]["time"], rows[1]["violations"]) == ("'=1+1", "bus.3: voltage 0.9, limit 0.95")
    page = ada.post("/assess/volts@1/", {"file": table()}).text
    assert (page.count("verdict clear"), page.count("verdict caution")) == (1, 1)


@pytest.mark.parametrize(
    "text",
    [
        *(f"{V1},{V2},{Q},{V1}{ending}\n0.98,1,20,bad" for ending in (" quality", " Flag", "_q", " (status)")),
        *(f"name,value,{word}\n{V1},0.98,bad\n{V2},1,bad\n{Q},20,bad" for word in ("flag", "Quality", "status")),
    ],
)
def test_quality_flags_are_not_ignored_in_silence(ada, version, text):
    flagged = SimpleUploadedFile("states.csv", text.encode())
    assert "would be ignored" in ada.post("/api/v1/assess/", {"model": "volts@1", "file": flagged}).json()["detail"]
    for box in ("pasted", "further"):
        assert "would be ignored" in ada.post("/assess/volts@1/", {box: text}).context["error"]


def test_a_flag_beside_a_json_reading_is_refused(ada, version):
    body = {"model": "volts@1", "snapshots": [NORMAL, NORMAL | {f"{V1} quality": "bad"}]}
    assert "would be ignored" in ada.send("assess/", body).json()["detail"]
    assert results(ada, NORMAL | {"alarm_flag": 1, "bus.QC.vm_pu": 1})[0]["all_clear"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("bus.3.vm_pu", value) for value in (96.6, None, True, "Comm Fail")),
        *(("branch.1-3-1.status", value) for value in (2, "true", "CLOSED")),
        ("branch.1-2-1.p_mw", "NaN"),
    ],
)
def test_a_watched_reading_that_cannot_be_used_spoils_the_all_clear(ada, version, name, value):
    (result,) = results(ada, NORMAL | {name: value})
    (warning,) = result["warnings"]
    assert (result["label"], result["all_clear"], name in warning) == ("N", False, True)


def test_a_paste_replaces_the_whole_state(ada, version):
    before = {f"m:{name}": value for name, value in NORMAL.items()} | {"further": "bus.3.vm_pu = 0.9"}
    page = ada.post("/assess/volts@1/", before | {"pasted": f"{V1} = 0.96\n{V2} = 0.97"}).context
    assert (page["verdict"]["state"], page["typed"][Q], page["further"], page["pasted"]) == ("declined", "", "", "")


def test_the_form_takes_typed_and_pasted_values(ada, version):
    url, fields = f"/models/{version.model_id}/assess/", {f"m:{name}": value for name, value in NORMAL.items()}
    assert "verdict clear" in ada.post(url, fields).text
    page = ada.post(url, fields | {f"m:{Q}": "", "further": f"{Q} = 30\nbus.3.vm_pu = 0,9\n<script> = 1"})
    assert "Normal, with 1 limit violation" in page.text
    assert "verdict clear" not in page.text
    assert "&lt;script&gt;" in page.text
    assert (page.context["typed"][Q], page.context["further"]) == ("30", "bus.3.vm_pu = 0.9")
    assert "not a plain number" in ada.post(url, fields | {f"m:{Q}": "high"}).text


def test_a_value_is_never_shown_on_the_wrong_side_of_its_threshold():
    assert [beside(value, 0.941) for value in (0.941, 0.9410004, 0.95123456)] == ["0.941", "0.9410004", "0.95123"]
    assert float(beside(np.nextafter(0.941, 1), 0.941)) > 0.941


def test_a_trained_model_knows_its_networks_limits_and_outages(ada):
    network = ada.upload("case30")
    as_in_case = {"setpoint_scatter_pu": 0, "unit_outage_pct": 0, "prior_outage_pct": 0, "dispatch_scatter_pct": 10}
    study = ada.run("voltage_rules", network, assumptions="textbook", **SMALL_RULES, **as_in_case)
    form = ada.get(f"/models/{study['model']}/assess/?base-case").context["typed"]
    branches = ada.csv(f"networks/{network['id']}/tables/branches.csv")
    flows = {f"{row['branch']}.{part}": float(row[part]) for row in branches for part in ("p_mw", "q_mvar")}
    outages = [["branch.1-2-1"], ["branch.1-2-1", "branch.2-4-1"], ["gen.2-1"]]
    snapshots = [form | flows] + [form | {f"{name}.status": 0 for name in names} for names in outages]
    base, *switched = ada.send(f"models/{study['model']}/assess/", {"snapshots": snapshots}).json()["results"]
    assert (base["label"], base["warnings"]) == ("N", [])
    assert base["confidence_interval"][0] < base["confidence"] < base["confidence_interval"][1]
    # MATPOWER's case30 loads this line to 35 MVA, over its rating of 32.
    assert [(found["element"], round(found["value"])) for found in base["violations"]] == [("branch.6-8-1", 35)]
    assert ["not trained on" in "".join(result["warnings"]) for result in switched] == [False, True, True]


def test_further_measurements_never_override_a_typed_value(ada, version):
    def assessed(further):
        typed = {f"m:{name}": value for name, value in EMERGENCY.items()}
        return ada.post(f"/models/{version.model_id}/assess/", typed | {"further": further})

    for further in (f"{V1} = 1.0", f"{V1},bus.3.vm_pu\n1.0,1\n1.0,1"):
        refused = assessed(further)
        assert (refused.status_code, f"{V1} is {EMERGENCY[V1]} in its own field" in refused.text) == (400, True)
        assert (refused.context["further"], refused.context["typed"][V1]) == (further, str(EMERGENCY[V1]))
    for further in (f"{V1} = {EMERGENCY[V1]}", f"{V1},bus.3.vm_pu\n,1"):
        assert assessed(further).context["verdict"]["state"] == "severe"
    assert [row["state"] for row in assessed("bus.3.vm_pu\n1.0\n1.01").context["rows"]] == ["severe"] * 2


@pytest.mark.parametrize(
    ("more", "answer"),
    [
        ({"second_opinion": {"margin_mw": 1200.4, "agrees": True}}, "About 1,200 MW of margin, by the second opinion"),
        ({"second_opinion": {"margin_mw": 1200.4, "agrees": False}}, ""),
        (
            {"ranking": [{"contingency": "G1", "margin_mw": -40}]},
            "About 40 MW past collapse after the worst outage, G1",
        ),
        ({"binding": "L2", "headroom_mw": -25, "limit_mw": 900}, "25 MW over the limit of 900 MW, set by L2"),
        ({"binding": "L2", "headroom_mw": 25, "limit_mw": 900, "label": None}, ""),
    ],
)
def test_a_verdict_leads_with_megawatts_only_where_the_model_stands_by_them(more, answer):
    assert present(unanswered("") | {"label": "A"} | more, "alert", "Alert", {})["answer"] == answer
