"""A case as a model's input."""

import io
from dataclasses import replace
from zipfile import ZipFile

import pandapower
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from studies.models import Job, TrainedModel
from tests.cases import case, case_path, shared_case
from tests.engine.test_exchange_formats import UCTE
from tests.formats import zipped
from tests.series_files import without, written
from tests.web.audits import trained_on_upload
from tests.web.cases.conftest import RULES, as_upload, loaded
from tests.web.conftest import Caller
from tests.web.monitors.conftest import put_in_production, small_model


def assess(caller, model, *files):
    return caller.post(f"/api/v1/models/{model}/assess/", {"file": list(files)})


def result_of(caller, model, *files):
    response = assess(caller, model, *files)
    assert response.status_code == 200, response.text
    (result,) = response.json()["results"]
    return result


def decision(result):
    return [result["label"], result["rule"], [pytest.approx(each["value"], abs=2e-3) for each in result["conditions"]]]


def snapshot_of(caller, network):
    snapshot = {}
    for table, element, quantities in (
        ("buses", "bus.{bus}", ("vm_pu", "va_deg")),
        ("branches", "{branch}", ("p_mw", "q_mvar")),
        ("generators", "{generator}", ("p_mw", "q_mvar")),
    ):
        for row in caller.csv(f"networks/{network['id']}/tables/{table}.csv"):
            snapshot |= {f"{element.format(**row)}.{quantity}": float(row[quantity]) for quantity in quantities}
            if "in_service" in row:
                snapshot[f"{element.format(**row)}.status"] = int(row["in_service"] == "true")
    return snapshot


def test_a_case_in_any_format_gets_the_answer_of_its_own_power_flow(ada):
    model = ada.run("voltage_rules", ada.upload(), **RULES)["model"]
    stressed = loaded(without(case("case14"), "branch.2-3-1"), 1.28)
    snapshot = snapshot_of(ada, ada.upload(written(stressed, "m")))
    (expected,) = ada.send(f"models/{model}/assess/", {"snapshots": [snapshot]}).json()["results"]
    assert expected["label"] in "AE"
    workbook = io.BytesIO()
    pandapower.to_excel(pandapower.from_json_string(written(stressed, "json").decode()), workbook)
    files = [as_upload(stressed, extension) for extension in ("raw", "m", "json")]
    files += [SimpleUploadedFile("now.zip", zipped({"now.raw": written(stressed)}))]
    files += [SimpleUploadedFile("now.xlsx", workbook.getvalue())]
    jobs = Job.objects.count()
    for file in files:
        result = result_of(ada, model, file)
        assert decision(result) == decision(expected), file.name
        assert [each["element"] for each in result["violations"]] == [v["element"] for v in expected["violations"]]
        assert result["checked"]["status"] == 25
    assert Job.objects.count() == jobs

    page = ada.post(f"/models/{model}/assess/", {"case": as_upload(stressed)})
    assert page.context["verdict"]["label"] == expected["label"]
    assert "power flow of now.raw" in page.text

    other = SimpleUploadedFile("other.m", case_path("case39").read_bytes())
    assert "another grid" in assess(ada, model, other).json()["detail"]
    assert "does not solve" in assess(ada, model, as_upload(loaded(stressed, 3))).json()["detail"]
    assert "another grid" in assess(ada, model, SimpleUploadedFile("a.uct", UCTE.encode())).json()["detail"]
    assert Job.objects.count() == jobs
    assert (
        ada.post(f"/models/{model}/assess/", {"case": SimpleUploadedFile("a.zip", b"x")}, follow=True).status_code
        == 400
    )

    lines = case("case14").branches
    longer = replace(lines, impedance_pu=lines.impedance_pu * ([1.1] + [1] * 19))
    result = result_of(ada, model, as_upload(replace(case("case14"), branches=longer)))
    assert result["warnings"][-1] == "The case has other impedances than the model's network: branch.1-2-1."


def test_a_case_that_only_a_worker_can_read_is_assessed(ada):
    network = ada.upload(UCTE, "grid.uct")
    model = ada.run("voltage_rules", network, **RULES)["model"]
    (expected,) = ada.send(f"models/{model}/assess/", {"snapshots": [snapshot_of(ada, network)]}).json()["results"]
    assert decision(result_of(ada, model, SimpleUploadedFile("now.uct", UCTE.encode()))) == decision(expected)


def test_a_cgmes_case_is_assessed_from_its_parts_though_its_angles_are_all_alike(ada):
    content = shared_case("cgmes/minigrid_2.zip").read_bytes()
    model = ada.run("voltage_rules", ada.upload(content, "grid.zip"), **RULES | {"load_patterns": 4})["model"]
    archive = ZipFile(io.BytesIO(content))
    result = result_of(ada, model, *(SimpleUploadedFile(name, archive.read(name)) for name in archive.namelist()))
    assert result["label"] == "N", result["warnings"]


def test_a_severity_model_is_given_the_margin_before(ada):
    network = ada.upload()
    model = ada.run("severity", network, contingencies=["branch.2-3-1"], states=150, assumptions="textbook")["model"]
    margins = ada.table(ada.run("pv_margins", network, contingencies="none", assumptions="textbook"), "margins")
    before = result_of(ada, model, as_upload(case("case14")))["margin_before"]
    assert before["given"]
    assert before["margin_mw"] == pytest.approx(float(margins[0]["margin_mw"]), abs=0.1)


def test_a_model_with_no_network_here_goes_by_names_also_for_another_team(ada):
    version = put_in_production(ada, small_model(ada))
    for record in version.model, version.registered:
        record.published = True
        record.save()
    eve = Caller("eve", "South", "viewer")
    answer = eve.post("/api/v1/assess/", {"model": "North/volts@1", "file": as_upload(case("case14"), "json")}).json()
    assert answer["results"][0]["checked"]["voltage"] > 0
    assert "only the names" in answer["warnings"][0]
    assert "another grid" in assess(ada, version.model_id, SimpleUploadedFile("a.uct", UCTE.encode())).json()["detail"]


def test_another_teams_model_tells_nothing_of_its_networks_impedances(ada):
    model = ada.run("voltage_rules", ada.upload(), **RULES)["model"]
    TrainedModel.objects.update(published=True)
    network = case("case14")
    impedance = network.branches.impedance_pu.copy()
    impedance[4] *= 1.1
    probe = replace(network, branches=replace(network.branches, impedance_pu=impedance))
    own, foreign = (assess(caller, model, as_upload(probe)) for caller in (ada, Caller("eve", "South")))
    assert "impedance" in own.text
    assert (foreign.status_code, "impedance" in foreign.text) == (200, False)


def test_a_model_that_needs_more_than_a_power_flow_says_so(ada):
    model = trained_on_upload(ada)[0]
    assert "a power flow does not give kind, flow" in assess(ada, model, as_upload(case("case14"))).json()["detail"]
    assert "Assess the case" not in ada.get(f"/models/{model}/assess/").text


def test_a_caller_does_not_wait_for_a_worker_for_ever(ada, monkeypatch):
    monkeypatch.setattr("studies.jobs.answers._PATIENCE_S", 0)
    assert assess(ada, small_model(ada).pk, SimpleUploadedFile("a.uct", UCTE.encode())).status_code == 503
    assert not Job.objects.exists()
