"""Importing real cases: the report, the tables, the diagram and the downloads."""

import json

import pytest

from studies.jobs.runner import Runner
from tests.formats import RAW_FILES, small_raw, zipped


def test_the_report_has_counts_totals_and_the_distance_from_the_stored_voltages(ada):
    network = ada.upload(zipped({"a/KUNDUR.RAW": RAW_FILES["kundur"].read_bytes(), "a/kundur.dyr": "/"}), "kundur.zip")
    report = network["report"]
    counts = {row["element"]: row["in_service"] for row in report["counts"]}
    assert (report["format"], counts["Buses"], counts["Two-winding transformers"], counts["Areas"]) == (
        "PSS/E RAW 32",
        10,
        4,
        2,
    )
    assert report["totals"]["generation_mw"] == pytest.approx(2734 + report["totals"]["loss_mw"])
    assert report["stored_voltages"]["largest_vm_pu"] < 1e-5
    assert report["ignored"][0].startswith("Owners' names")
    page = ada.get(f"/networks/{network['id']}/").text
    assert "0.00001 pu" in page
    assert "not read: kundur.zip/a/kundur.dyr" not in page
    assert "kundur.zip/a/kundur.dyr" in ada.get(f"/networks/{network['id']}/dynamics/").text


def test_names_areas_and_zones_reach_the_tables_and_the_diagram(ada):
    network = ada.upload(small_raw(("WEST", "<b>WEST")), "small.raw")
    assert network["report"]["stored_voltages"] is None
    buses, branches, units = (
        ada.csv(f"networks/{network['id']}/tables/{name}.csv") for name in ("buses", "branches", "generators")
    )
    assert (buses[1]["area_name"], buses[1]["zone_name"], buses[5]["type"]) == ("SOUTH", "COAST", "star point")
    assert [branches[2][name] for name in ("name", "from_name", "to_kv", "area")] == [
        "GSU",
        "PLANT",
        "230",
        "1 NORTH – 2 SOUTH",
    ]
    assert [units[1][name] for name in ("bus_name", "base_kv", "area")] == ["HYDRO", "110", "1 NORTH"]
    hover = ada.get(f"/networks/{network['id']}/diagram.json").json()["data"][1]["customdata"]
    assert "Bus 2 &lt;b&gt;WEST<br>230 kV · area 2 SOUTH · zone 3 COAST" in hover


def test_a_file_that_is_cut_short_fails_with_the_cause(ada):
    network = ada.upload(small_raw()[:400], "small.raw")
    assert (network["status"], network["report"]) == ("failed", None)
    assert "cut short" in network["error"]
    assert ada.get(f"/api/v1/networks/{network['id']}/case.m").status_code == 400


def test_a_network_downloads_in_each_format_that_can_hold_it(ada):
    network = ada.upload(small_raw(), "2030 peak.raw")
    response = ada.get(f"/api/v1/networks/{network['id']}/case.raw")
    assert response["Content-Disposition"] == 'attachment; filename="case_2030_peak.raw"'
    assert ada.upload(response.content, "again.raw")["report"]["totals"] == pytest.approx(network["report"]["totals"])
    assert "line reactors" in ada.get(f"/api/v1/networks/{network['id']}/case.m").text
    assert "line reactors" in ada.get(f"/networks/{network['id']}/?download=m", follow=True).text
    assert ada.get(f"/api/v1/networks/{network['id']}/case.sav").status_code == 404


def test_a_case_of_ten_thousand_buses_uploads_and_draws(ada):
    network = ada.upload("case_ACTIVSg10k")
    assert network["report"]["stored_voltages"]["largest_vm_pu"] < 1e-4
    address = f"/networks/{network['id']}/diagram.json"
    assert ada.get(address, headers={"Prefer": "respond-async"}).status_code == 202
    Runner().work()
    diagram = json.loads(ada.get(address).getvalue())
    lines, markers = diagram["data"]
    assert (len(lines["x"]), len(markers["x"])) == (3 * 12_706, 10_000)
    buses, between = diagram["places"]["buses"], diagram["places"]["between"]
    assert (buses["x"], buses["y"]) == (markers["x"], markers["y"])
    for key, start, end in zip(between["key"], between["start"], between["end"], strict=True):
        assert key.startswith((f"branch.{buses['id'][start]}-{buses['id'][end]}-", f"gen.{buses['id'][start]}-"))
    assert "NEAH BAY 1" in ada.get(f"/networks/{network['id']}/tables/branches/?q=neah").text
