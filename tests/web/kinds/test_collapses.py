"""An outage with no solution today is the worst there is, wherever a study's results are shown."""

import io

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile

from studies.core.tables import read_parquet
from studies.models import Study
from tests.cases import two_corridors
from tests.dynamics import ANDES
from tests.web.audits import audit

TOWERS = b"""CONTINGENCY 'HASLE-RINGHALS DBL'
 OPEN BRANCH FROM BUS 3359 TO BUS 5101 CKT 1
 OPEN BRANCH FROM BUS 5101 TO BUS 3359 CKT '2'
END
CONTINGENCY 'SINGLE 3200-8500'
 DISCONNECT BRANCH FROM BUS 3200 TO BUS 8500
END
END
"""
TRANSFER = {"sink": ["bus.3"], "assumptions": "textbook", "contingencies": ["branch.1-2-1", "branch.1-3-1"]}
RULES = {"margin_basis": "worst_contingency", "load_patterns": 60, "points_per_band": 4, "trade_offs": False}


def shown(caller, study):
    """The page, the chart's bars and the workbook's first sheet."""
    bars = caller.get(f"/studies/{study['id']}/figures/margins.json").json()["data"][0]
    book = openpyxl.load_workbook(io.BytesIO(caller.get(f"/api/v1/studies/{study['id']}/workbook.xlsx").content))
    return caller.get(study["page"]).text, bars, [row[:2] for row in book["settings"].values]


def compare(caller, before, after):
    found = caller.read(f"studies/{before['id']}/compare/{after['id']}/")
    return found, {row["contingency"]: row["outcome"] for row in found["rows"]}


def store_as_release_0_1(study):
    """It had no flags, and no margin where lightening the sink found none."""
    job = Study.objects.get(pk=study["id"]).job
    table = read_parquet(job.tables["margins"])
    rows = table.to_pylist()
    for row in rows:
        if row["every_load_lightened"]:
            row.update(p_max_mw=None, margin_pct=None, margin_mw=None, end="no-solution")
    file = io.BytesIO()
    table = pa.Table.from_pylist(rows, table.schema)
    pq.write_table(table.drop_columns(["collapses_today", "every_load_lightened"]), file)
    job.tables["margins"] = default_storage.save(job.tables["margins"], ContentFile(file.getvalue()))
    mild = next(row for row in rows if row["margin_pct"])
    job.facts |= {"worst": mild["contingency"], "worst_margin_pct": mild["margin_pct"], "negative": 0, "failed": 1}
    job.save()


def test_the_double_outage_that_collapses_nordic_44_leads_everywhere(ada):
    network = ada.upload((ANDES / "nordic44/N44_BC.raw").read_bytes(), "n44.raw")
    body = {"network": network["id"], "name": "Towers", "file": SimpleUploadedFile("towers.con", TOWERS)}
    towers = {"list": ada.post("/api/v1/contingency-lists/", body).json()["id"]}
    options = {"source": ["area.22"], "sink": ["area.SE4"], "qv_buses": ["bus.8500"]}
    study = ada.run("pv_margins", network, contingencies=towers, **options)
    worst, *others = ada.table(study, "margins")
    assert (worst["contingency"], worst["collapses_today"]) == ("HASLE-RINGHALS DBL", "true")
    assert float(worst["margin_pct"]) == pytest.approx(-138.1, abs=0.05)
    assert [row["collapses_today"] for row in others] == ["false", "false"]

    page, bars, sheet = shown(ada, study)
    assert " MW<small>-138.1%: HASLE-RINGHALS DBL" in page
    assert 'collapse today</dt><dd class="bad">1<' in page
    assert (bars["y"][0], bars["text"][0]) == ("HASLE-RINGHALS DBL", "-138.1%")
    for heading in ("Result", "Log"):
        assert (heading, "The grid collapses at today's load after HASLE-RINGHALS DBL.") in sheet
    for name in ("qv_margins", "interfaces"):
        assert "HASLE-RINGHALS DBL" in [row["contingency"] for row in ada.table(study, name)]
    drawn = ada.csv(f"studies/{study['id']}/curve/pv.csv")
    assert float(drawn[-1]["load_mw"]) == pytest.approx(float(worst["p_max_mw"]))
    assert ada.get(f"/api/v1/studies/{study['id']}/critical-case.raw").status_code == 200


def test_a_study_stored_without_the_flag_shows_its_collapse(ada):
    network = ada.upload(two_corridors())
    stored, again = (ada.run("pv_margins", network, **TRANSFER) for _ in range(2))
    store_as_release_0_1(stored)
    page, bars, sheet = shown(ada, stored)
    assert "No solution<small>branch.1-2-1" in page
    assert 'collapse today</dt><dd class="bad">1<' in page
    assert (bars["y"][0], bars["text"][0], bars["x"][0] < 0) == ("branch.1-2-1", "No solution", True)
    assert ("Result", "The worst outage is branch.1-2-1, after which no solution was found.") in sheet
    assert [row["collapses_today"] for row in ada.table(stored, "margins")] == ["true", "false", "false"]
    assert compare(ada, stored, again)[1]["branch.1-2-1"] == "no margin"


@pytest.mark.parametrize("stored", [False, True])
def test_a_line_that_cures_a_collapse_makes_it_better_and_removing_it_worse(ada, stored):
    weak, strong = (ada.run("pv_margins", ada.upload(two_corridors(lines)), **TRANSFER) for lines in (2, 3))
    assert float(ada.table(weak, "margins")[0]["p_max_mw"]) == pytest.approx(170 * 100 / 150, 1e-4)
    if stored:
        store_as_release_0_1(weak)
    found, outcomes = compare(ada, weak, strong)
    assert (outcomes["branch.1-2-1"], found["cured"], found["counts"]["better"]) == ("better", ["branch.1-2-1"], 1)
    found, outcomes = compare(ada, strong, weak)
    assert (outcomes["branch.1-2-1"], found["newly_collapsing"]) == ("worse", ["branch.1-2-1"])
    address = f"/studies/{strong['id']}/compare/{weak['id']}/"
    page = ada.get(address).text
    assert ("No solution<small>was" if stored else " MW<small>-50.0%; was") in page
    assert "branch.1-2-1" in page.partition("<dt>Least margin")[0]
    assert ada.get(f"{address}worst.json").json()["data"][1]["x"][1] < 0


def test_rules_on_the_worst_contingency_call_today_an_emergency_and_a_lighter_grid_normal(ada):
    study = ada.run("voltage_rules", ada.upload(two_corridors()), **TRANSFER, **RULES)
    assert study["status"] == "succeeded", study["error"]
    assert "collapses at today" in ada.get(study["page"]).text
    rows = ada.csv(f"sample-sets/{study['sample_set']}/samples.csv")
    assert {row["label"] for row in rows} == {"N", "A", "E"}
    address = f"/models/{study['model']}/assess/"
    typed = ada.get(f"{address}?base-case").context["typed"]
    assert ada.post(address, {f"m:{name}": text for name, text in typed.items()}).context["verdict"]["label"] == "E"
    assert audit(ada, study["model"], states=300)["accuracy"] > 0.6


def test_an_outage_that_no_load_survives_leaves_no_state_normal(ada):
    study = ada.run(
        "voltage_rules", ada.upload(two_corridors()), contingencies=["gen.1-1"], **RULES | {"trade_offs": True}
    )
    assert study["status"] == "succeeded", study["error"]
    assert {row["label"] for row in ada.table(study, "rules")} == {"E"}
    assert "No state is normal" in ada.get(study["page"]).text
