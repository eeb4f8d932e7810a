import io

import numpy as np
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command

from studies.jobs.runner import Runner
from studies.people.accounts import ensure_member
from tests.cases import case_path, case_text, reference

OVERLOADED = case_text([(1, 3, 0, 0), (2, 1, 400, 0)], [(1, 0, 0, 0, 0)], [(1, 2, 0, 0.2)])


def test_power_flow_table_matches_matpower(ada):
    study, expected = (
        ada.run("power_flow", ada.upload("case39"), q_limits=False),
        reference("power_flows")["cases"]["case39"],
    )
    rows = ada.table(study, "buses")
    assert list(rows[0])[:3] == ["bus", "vm_pu", "va_deg"]
    assert [float(row["vm_pu"]) for row in rows] == pytest.approx(expected["vm_pu"], abs=1e-7)
    assert (study["status"], study["progress"], study["model"], study["sample_set"]) == ("succeeded", 1, None, None)
    assert study["cpu_seconds"] > 0


@pytest.mark.parametrize(
    ("choice", "count"), [("none", 1), ("branches", 47), ("n-1", 57), (["gen.30-1", "gen.30-1"], 2)]
)
def test_margins_table_is_ranked_and_has_the_intact_row(ada, choice, count):
    rows = ada.table(
        ada.run("pv_margins", ada.upload("case39"), contingencies=choice, assumptions="textbook"), "margins"
    )
    assert (len(rows), list(rows[0])[:4]) == (count, ["contingency", "p_max_mw", "margin_pct", "end"])
    (intact,) = (row for row in rows if row["contingency"] == "intact")
    assert float(intact["p_max_mw"]) == pytest.approx(8125.381, abs=0.01)  # lightsim2grid, in fine steps
    assert (np.diff([float(row["margin_pct"]) for row in rows]) >= 0).all()


def test_a_failed_curve_stays_in_its_row(ada):
    study = ada.run("pv_margins", ada.upload("case33bw"))
    failed = {row["contingency"]: row["end"] for row in ada.table(study, "margins") if not row["p_max_mw"]}
    assert (study["status"], failed) == ("succeeded", {"branch.1-2-1": "no-load", "gen.1-1": "no-generation"})


def test_a_case_that_does_not_solve_is_explained_and_has_a_negative_margin(ada):
    network = ada.upload(OVERLOADED)
    assert "collapses around bus.2" in network["warnings"][0]
    study = ada.run("power_flow", network)
    assert (study["status"], study["error"]) == ("failed", network["warnings"][0])
    (row,) = ada.table(ada.run("pv_margins", network, contingencies="none"), "margins")
    assert float(row["margin_pct"]) == pytest.approx(-60)


def test_a_truncated_upload_fails_with_its_cause_and_cannot_be_studied(ada):
    network = ada.upload(case_path("case118").read_bytes()[:9000])
    assert network["status"] == "failed"
    assert "cut short" in network["error"]
    response = ada.start("power_flow", network)
    assert (response.status_code, "cut short" in response.json()["detail"]) == (400, True)


def test_a_study_waits_for_its_network(ada):
    network = ada.post(
        "/api/v1/networks/", {"file": SimpleUploadedFile("CASE9.M", case_path("case9").read_bytes())}
    ).json()
    assert (network["status"], network["name"]) == ("queued", "CASE9")
    assert ada.run("power_flow", network)["status"] == "succeeded"


@pytest.mark.parametrize(
    ("kind", "parameters", "named"),
    [
        ("power_flow", {"q_limit": False}, "q_limit"),
        ("pv_margins", {"contingencies": "all"}, "n-1"),
        ("pv_margins", {"contingencies": ["branch.1-3-1"]}, "branch.1-3-1"),
        ("voltage_rules", {"preset": ["published"]}, "preset"),
        ("voltage_rules", {"max_rules": 0}, "max_rules"),
        ("weather", {}, "kind"),
    ],
)
def test_bad_parameters_are_named(ada, kind, parameters, named):
    response = ada.start(kind, ada.upload(), **parameters)
    assert (response.status_code, named in response.text) == (400, True)


@pytest.mark.parametrize(
    "body", [b"{", b"[]", b"[" * 100_000, b'{"kind": "power_flow", "network": 1e99}'], ids=range(4)
)
def test_malformed_bodies_are_refused(ada, body):
    assert ada.post("/api/v1/studies/", body, content_type="application/json").status_code == 400


def test_bodies_past_the_limits_are_refused(ada, settings):
    settings.MAX_UPLOAD_BYTES = settings.DATA_UPLOAD_MAX_MEMORY_SIZE = 1000
    assert "over the limit" in ada.post("/api/v1/networks/", {"file": SimpleUploadedFile("a.m", b"%" * 1001)}).text
    assert ada.send("studies/", {"name": "x" * 1001}).status_code == 413


def test_a_caller_in_two_teams_says_which(ada):
    ensure_member("ada", "South", "planner")
    response = ada.post("/api/v1/networks/", {"file": SimpleUploadedFile("a.m", OVERLOADED.encode())})
    assert (response.status_code, "North, South" in response.text) == (400, True)
    assert ada.upload(team="South")["team"] == "South"


def test_a_queued_study_can_be_cancelled(ada):
    study = ada.start("pv_margins", ada.upload()).json()
    assert ada.send(f"studies/{study['id']}/cancel/").json()["status"] == "cancelled"
    assert not Runner().run_one()


def test_a_network_outlives_its_studies(ada):
    network = ada.upload()
    study = ada.run("power_flow", network)
    assert ada.delete(f"/api/v1/networks/{network['id']}/").status_code == 400
    assert ada.delete(f"/api/v1/studies/{study['id']}/").status_code == 204
    assert ada.delete(f"/api/v1/networks/{network['id']}/").status_code == 204
    assert ada.read("networks/")["count"] == 0


def test_names_stay_text_in_downloads_and_pages(ada):
    network = ada.upload(OVERLOADED + "mpc.bus_name = {'=1+1'; '<script>x</script>'};", name="<b>grid</b>")
    assert ada.csv(f"networks/{network['id']}/tables/buses.csv")[0]["name"] == "'=1+1"
    pages = [ada.get(f"/networks/{network['id']}/{page}").text for page in ("", "tables/buses/")]
    # Beside its traces, the diagram has the names as they are, to search. A browser test sees how it draws those.
    traces = str(ada.get(f"/networks/{network['id']}/diagram.json").json()["data"])
    for text in (*pages, traces):
        assert "&lt;" in text
        assert "<script>x" not in text
        assert "<b>grid" not in text


def test_the_schema_is_valid_and_the_migrations_are_current(db):
    schema = io.StringIO()
    call_command("spectacular", "--validate", "--fail-on-warn", stdout=schema)
    assert "points_per_band" in schema.getvalue()
    call_command("makemigrations", "--check", "--dry-run", verbosity=0)
