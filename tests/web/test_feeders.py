import io
import sys
from types import SimpleNamespace

import numpy as np
import pyarrow.parquet as pq
import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from engine.errors import InputError
from engine.feeder.dss import sandbox
from engine.feeder.examples import example_files
from engine.feeder.reader import read_feeder
from studies.core import files
from studies.core.tables import read_table
from studies.models import Job, Network, Study
from studies.networks.services import add_examples
from tests.cases import reference
from tests.formats import zipped
from tests.opendss import Reference, ieee_files, with_generation


def send(caller, files):
    return caller.post("/api/v1/networks/", {"file": [SimpleUploadedFile(*item) for item in files.items()]})


def upload(caller, files):
    return caller.finish("networks", send(caller, files))


@pytest.fixture
def feeder(ada):
    return upload(ada, example_files())


def meter_currents(caller, network, **parameters):
    study = caller.run(
        "fault_sweep", network, meter="head", buses=["d"], types=["AG"], resistances_ohm=[1], **parameters
    )
    (row,) = caller.table(study, "faults")
    return study, [float(row[f"i{phase}_a"]) for phase in "abc"]


@pytest.mark.parametrize("format_version", [1, 2])
def test_a_generator_feeds_a_sweeps_faults_whichever_format_its_feeder_was_stored_in(ada, format_version):
    script = with_generation("Generator.g bus1=c kw=1500 pf=0.9")
    network = upload(ada, script)
    if format_version == 1:
        record = Network.objects.get(pk=network["id"])
        arrays = files.read(record.file, lambda file: dict(np.load(file)))
        kept = {name: array for name, array in arrays.items() if not name.startswith(("machines.", "loads.balanced"))}
        np.savez(old := io.BytesIO(), **kept | {"format_version": 1})
        record.file = files.store_upload(record.team, SimpleUploadedFile("feeder.npz", old.getvalue()))["file"]
        record.save()
    dss = Reference(script)
    passive = abs(dss.fault("AG", 1, meter="head", bus="d").meter_a[0])
    dss = Reference(script)
    dss.start_machines()
    rotating = abs(dss.fault("AG", 1, meter="head", bus="d").meter_a[0])
    study, currents = meter_currents(ada, network)
    assert currents == pytest.approx(rotating, rel=1e-3)
    assert currents != pytest.approx(passive, rel=0.05)
    assert "feed faults as rotating machines" in ada.get(study["page"]).text
    assert meter_currents(ada, network, generators="snapshot")[1] == pytest.approx(passive, rel=1e-3)


LOPSIDED = b"""New Circuit.c basekv=12.47 bus1=a r1=0.1 x1=1 r0=0.1 x0=1
New Line.head a b length=1 units=km
New Load.heavy bus1=b.1 phases=1 kv=7.2 kw=3000
New Load.light bus1=b.3 phases=1 kv=7.2 kw=100
New Transformer.pole phases=1 buses=[b.3 s.1] kvs=[7.2 0.24] kvas=[50 50] xhl=2
New Line.drop s.1 t.1 phases=1 length=0.01 units=km
"""


@pytest.mark.parametrize(("bus", "kind", "phase"), [("b", "BG", 1), ("t", "AG", 2)])
def test_the_least_current_is_in_a_faulted_phase(ada, bus, kind, phase):
    network = upload(ada, {"c.dss": LOPSIDED})
    study = ada.run("fault_sweep", network, meter="head", buses=[bus], types=[kind], resistances_ohm=[0.5, 40])
    currents = abs(Reference({"c.dss": LOPSIDED}).fault(kind, 40, meter="head", bus=bus).meter_a[0])
    assert currents[phase] < currents[0] / 2
    assert float(ada.table(study, "buses")[0]["least_a"]) == pytest.approx(currents[phase], rel=1e-3)
    assert f"Least current at the meter</dt><dd>{currents[phase]:,.0f} A" in ada.get(study["page"]).text
    assert f"[{currents[phase]:.1f}]" in ada.get(f"{study['page']}figures/profile.json?resistance=1").text


def test_a_sweep_stored_without_the_faulted_phases_current_still_shows_it(ada):
    study = ada.run("fault_sweep", upload(ada, {"c.dss": LOPSIDED}), meter="head", buses=["b"])
    job = Study.objects.get(pk=study["id"]).job
    shown = f"Least current at the meter</dt><dd>{job.facts['least']['amperes']:,.0f} A"
    right = {name: ada.table(study, name) for name in ("faults", "buses")}
    stored = {
        "faults": read_table(job, "faults").drop_columns("faulted_phase_a"),
        "buses": read_table(job, "buses").drop_columns("least_a").append_column("least_a", [[job.facts["load_a"]]]),
    }
    del job.facts["of_faulted_phases"]
    job.facts["least"]["amperes"] = job.facts["load_a"]
    for name, table in stored.items():
        pq.write_table(table, file := io.BytesIO())
        job.tables[name] = default_storage.save(job.tables[name], ContentFile(file.getvalue()))
    job.save()
    assert {name: ada.table(study, name) for name in stored} == right
    assert shown in ada.get(study["page"]).text
    assert ada.get(f"{study['page']}figures/map.json").json()["data"]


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
    assert "tie closed, sw17 open" in ada.get(page).text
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
