import sys
from types import SimpleNamespace

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from engine.errors import InputError
from engine.feeder.dss import sandbox
from engine.feeder.examples import example_files
from engine.feeder.reader import read_feeder
from studies.models import Job, Network
from studies.networks import add_examples
from tests.cases import reference
from tests.formats import zipped
from tests.opendss import ieee_files


def send(caller, files):
    return caller.post("/api/v1/networks/", {"file": [SimpleUploadedFile(*item) for item in files.items()]})


def upload(caller, files):
    return caller.finish("networks", send(caller, files))


@pytest.fixture
def feeder(ada):
    return upload(ada, example_files())


def test_a_rotating_generator_is_owned_up_to_on_the_feeder_and_in_its_sweep(ada):
    script = b"New Circuit.c bus1=a\nNew Line.head a b\nNew Generator.g bus1=b kv=115 kw=100"
    network = upload(ada, {"c.dss": script})
    assert any("no short-circuit current" in warning for warning in network["warnings"])
    assert "no short-circuit current" in ada.get(ada.run("fault_sweep", network, meter="head")["page"]).text


def test_windows_gets_a_plain_refusal(monkeypatch):
    monkeypatch.setattr(sandbox, "sys", SimpleNamespace(platform="win32"))
    with pytest.raises(InputError, match="on Windows"):
        read_feeder(example_files())


def test_a_sweep_started_on_a_zip_that_is_still_being_read_matches_the_reference(ada):
    expected = reference("faults_ieee123")["faults"]
    network = send(ada, {"f.zip": zipped({f"a/{name}": data for name, data in ieee_files("ieee123").items()})}).json()
    chosen = {"buses": [fault["bus"] for fault in expected], "resistances_ohm": sorted({f["rf_ohm"] for f in expected})}
    study = ada.run("fault_sweep", network, meter="L115", **chosen)
    rows = {(row["bus"], row["type"], float(row["rf_ohm"])): row for row in ada.table(study, "faults")}
    assert list(next(iter(rows.values())))[:6] == ["bus", "type", "rf_ohm", "ia_a", "ib_a", "ic_a"]
    for fault in expected:
        row, currents = rows[fault["bus"], fault["type"], fault["rf_ohm"]], fault["published_load_models"]["I"]
        assert [float(row[f"i{p}_a"]) for p in "abc"] == pytest.approx([currents[p][0] for p in "ABC"], rel=1e-4)


def test_the_pages_of_a_feeder_and_its_sweep(ada, feeder):
    assert (feeder["family"], feeder["warnings"], feeder["summary"]["head_line"]) == ("feeder", [], "head")
    assert feeder["report"]["stored_voltages"]["largest_vm_pu"] < 1e-6
    home = f"/networks/{feeder['id']}/"
    assert "Fault sweep" in ada.get(home).text
    assert "voltage_rules" not in ada.get(home).text + ada.get("/").text
    for colour, expected in (("", "ABC"), ("zones", "Zone n0"), ("voltage", "Below the highest bus")):
        assert expected in ada.get(f"{home}diagram.json?colour={colour}").text
    assert 'name="meter" value="head"' in ada.get(f"{home}new-study/fault_sweep/").text

    form = {"meter": "head", "source_ohm": "1, 9", "switches": ["tie=closed", "", "sw17=open"], "types": "ag, bc"}
    form |= {"resistances_ohm": "0, 10", "points_per_line": 2, "states": 2}
    page = ada.post(f"{home}new-study/fault_sweep/", form).url
    study = ada.finish("studies", ada.start("fault_sweep", feeder, **ada.read(page[1:])["parameters"]))
    assert study["parameters"]["switches"] == {"tie": "closed", "sw17": "open"}
    rows = ada.table(study, "faults")
    assert {(row["type"], row["load_state"], row["along_pct"][:2]) for row in rows} == {
        (kind, state, along) for kind in ("AG", "BC") for state in "12" for along in ("", "33", "66")
    }
    assert "tie=closed, sw17=open" in ada.get(page).text
    assert 'value="tie=closed" selected' in ada.get(f"{home}new-study/fault_sweep/?like={study['id']}").text
    assert ada.get(reverse("api:study-workbook", args=[study["id"]])).status_code == 200
    for name in ("map", "profile"):
        assert ada.get(f"{page}figures/{name}.json?type=BC&resistance=1").json()["data"]
        assert "No bus" in ada.get(f"{page}figures/{name}.json?type=ABC").json()["message"]


def test_parameters_that_do_not_suit_the_feeder_are_named(ada, feeder):
    for parameters, message in (
        ({"meter": "haed"}, "Did you mean head"),
        ({"meter": "tie"}, "is open"),
        ({"buses": ["nowhere"]}, "no bus “nowhere”"),
        ({"buses": ["n20"], "switches": {"sw17": "open"}}, "Cut off"),
        ({"switches": {"sw17": "ajar"}}, "open or closed"),
        ({"types": ["AX"]}, "Unknown: AX"),
        ({"source_ohm": [0, 0]}, "cannot be zero"),
        ({"resistances_ohm": ["nan"]}, "number"),
        ({"states": 200, "points_per_line": 20}, "the limit is 2,000,000"),
    ):
        response = ada.start("fault_sweep", feeder, **{"meter": "head"} | parameters)
        assert (response.status_code, message in response.text) == (400, True), response.text
    assert "required" in ada.start("fault_sweep", feeder).text


def test_feeders_and_grids_refuse_each_others_work(ada, feeder):
    pk, grid = feeder["id"], ada.upload()
    assert "takes a feeder" in ada.start("fault_sweep", grid, meter="head").text
    assert ada.get(f"/networks/{grid['id']}/new-study/fault_sweep/").status_code == 404
    assert ada.get(f"/networks/{pk}/new-study/pv_margins/").status_code == 404
    for response in (
        ada.start("power_flow", feeder),
        ada.get(f"/api/v1/networks/{pk}/case.m"),
        ada.get(f"/networks/{pk}/?download=m", follow=True),
        ada.get(reverse("contingency-list-new", args=[pk])),
        ada.send("contingency-lists/", {"network": pk, "name": "x", "outages": ["branch.1-2-1"]}),
    ):
        assert "is a feeder" in response.text


def test_an_ungrounded_feeder_says_so(ada):
    network = upload(ada, ieee_files("ieee37"))
    assert any("cannot be located" in warning for warning in network["warnings"])
    study = ada.run("fault_sweep", network, meter="l35", buses=["720"])
    assert "cannot be located" in ada.get(f"/studies/{study['id']}/").text


def test_a_crash_in_opendss_fails_only_that_upload(ada, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sandbox, "CHILD", (sys.executable, "-c", "import ctypes; ctypes.string_at(0)"))
        crashed = upload(ada, example_files())
    assert (crashed["status"], "OpenDSS crashed" in crashed["error"]) == ("failed", True)
    assert "OpenDSS crashed" in ada.get(f"/networks/{crashed['id']}/").text
    assert upload(ada, example_files())["status"] == "succeeded"


def test_the_example_feeder_is_offered(ada):
    add_examples()
    Job.objects.exclude(network__family="feeder").delete()
    study = ada.run("fault_sweep", {"id": Network.objects.get().pk}, meter="head", buses=["n9"], types=["ABC"])
    assert len(ada.table(study, "faults")) == 21
