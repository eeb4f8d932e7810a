import pytest

from engine.voltage import curves
from tests.web.conftest import SMALL_RULES


def intact_row(caller, study):
    return next(row for row in caller.table(study, "margins") if row["contingency"] == "intact")


def test_ratings_are_the_default_and_the_page_says_where_capacity_ends(ada):
    study = ada.run("pv_margins", ada.upload("case39"), contingencies="none")
    row = intact_row(ada, study)
    assert study["parameters"]["assumptions"] == "ratings"
    assert float(row["p_capacity_mw"]) < 7367 < float(row["p_max_mw"]) < 8125
    assert float(row["load_mw"]) < float(row["p_overload_mw"]) < float(row["p_low_voltage_mw"]) < float(row["p_max_mw"])
    page = ada.get(f"/studies/{study['id']}/").text
    assert "The supply runs out at 7,3" in page
    assert "within their MW ratings" in page


def test_a_case_without_ratings_is_not_said_to_be_free_of_overloads(ada):
    network = ada.upload("case57")
    assert "no branch has a rating" in ada.get(f"/networks/{network['id']}/").text
    margins = ada.run("pv_margins", network, contingencies="none", sink=["bus.31"])
    page = ada.get(f"/studies/{margins['id']}/").text
    assert "Not checked<small>no branch has a rating" in page
    assert "so overloads are not checked" in page
    assert "overloads are not checked" in ada.get(f"/studies/{ada.run('power_flow', network)['id']}/").text
    rated = ada.run("power_flow", ada.upload("case9"))
    assert "no branch that has a rating is over it" in ada.get(f"/studies/{rated['id']}/").text


def test_a_curves_labels_name_its_bus_once_and_keep_off_the_axis(ada):
    study = ada.run("pv_margins", ada.upload("case57"), contingencies=["branch.35-36-1"])
    curves = ada.get(f"/studies/{study['id']}/figures/curves.json").json()
    assert curves["layout"]["yaxis"]["title"]["text"] == "Bus 35 V3 voltage (pu)"
    assert [tip["textposition"] for tip in curves["data"][1::2]] == ["bottom left", "middle right"]


def test_curves_that_end_together_share_one_label(ada):
    study = ada.run("pv_margins", ada.upload("case118"), contingencies=["branch.1-2-1"])
    intact, after = ada.get(f"/studies/{study['id']}/figures/curves.json?outage=branch.1-2-1").json()["data"][1::2]
    assert (intact["mode"], after["mode"]) == ("markers", "markers+text")
    assert after["text"] == [f"{after['x'][0]:,.0f} MW (intact: {intact['x'][0]:,.0f} MW)"]


def test_a_transfer_reports_its_interfaces_and_reactive_margins_however_it_is_chunked(ada, monkeypatch):
    network = ada.upload("case39")
    options = {"sink": ["Area.3"], "source": "area.1, area.2", "qv_buses": ["bus.15"], "contingencies": ["gen.38-1"]}
    options["interfaces"] = ["branch.14-15-1 + branch.3-18-1", "-branch.14-15-1"]
    study = ada.run("pv_margins", network, **options)
    flows = {row["interface"]: row for row in ada.table(study, "interfaces") if row["contingency"] == "intact"}
    rise = float(flows["into the sink"]["at_nose_mw"]) - float(flows["into the sink"]["today_mw"])
    assert rise == pytest.approx(float(intact_row(ada, study)["margin_mw"]), rel=0.05)
    assert float(flows["'-branch.14-15-1"]["today_mw"]) == pytest.approx(-50.3, abs=0.2)  # MATPOWER's solved case
    after, before = ada.table(study, "qv_margins")
    assert float(after["margin_mvar"]) < float(before["margin_mvar"])
    drawn = ada.csv(f"studies/{study['id']}/curve/qv.csv?outage=intact&bus=15")
    assert -float(drawn[-1]["q_mvar"]) == pytest.approx(float(before["margin_mvar"]))

    monkeypatch.setattr(curves, "_CHUNK_SECONDS", 1e-6)
    chunked = ada.run("pv_margins", network, **options)
    assert [ada.table(chunked, name) for name in study["tables"]] == [
        ada.table(study, name) for name in study["tables"]
    ]


def test_any_outages_curve_and_limit_order_can_be_read(ada):
    study = ada.run("pv_margins", ada.upload("case39"))
    worst, path = ada.table(study, "margins")[0], f"studies/{study['id']}/curve"
    assert float(ada.csv(f"{path}/pv.csv?bus=bus.8")[-1]["load_mw"]) == pytest.approx(float(worst["p_max_mw"]))
    loads = [float(row["load_mw"]) for row in ada.csv(f"{path}/reactive_limits.csv?outage=intact")]
    assert loads == sorted(loads) != []
    assert "no “bus.77”" in ada.get(f"/api/v1/{path}/pv.csv?bus=77").text


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"sink": ["area.7"]}, "no “area.7”"),
        ({"sink": ["bus.7"]}, "no load to grow"),
        ({"source": ["bus.4"]}, "No generator"),
        ({"source": ["north"]}, "not an area"),
        ({"interfaces": ["bus.1 > bus.14"]}, "No branch joins"),
    ],
)
def test_a_direction_that_cannot_work_is_refused(ada, parameters, message):
    response = ada.start("pv_margins", ada.upload(), **parameters)
    assert (response.status_code, message in response.json()["detail"]) == (400, True)


def test_voltage_rules_follow_the_same_direction(ada):
    network, direction = ada.upload(), {"sink": ["bus.9", "bus.10", "bus.14"], "pick_up": "reserve"}
    rules = ada.run("voltage_rules", network, **direction, **SMALL_RULES)
    margins = ada.run("pv_margins", network, contingencies="branches", **direction)
    assert ada.table(rules, "margins") == ada.table(margins, "margins")
    assert ada.read(f"models/{rules['model']}/")["validation"]["unseen_states"]["accuracy"] > 0.5


@pytest.mark.parametrize("extension", ["m", "raw", "json"])
def test_the_critical_case_can_be_uploaded_again_and_has_next_to_no_margin(ada, extension):
    study = ada.run("pv_margins", ada.upload("case118"), contingencies=["branch.75-118-1"], assumptions="textbook")
    worst = ada.table(study, "margins")[0]
    assert worst["outage_at"] == "SthPoint V2 – WHuntngd V2, 138 kV, area 1, zone 1"
    network = ada.upload(
        ada.get(f"/api/v1/studies/{study['id']}/critical-case.{extension}").content, f"case.{extension}"
    )
    again = intact_row(ada, ada.run("pv_margins", network, contingencies="none", assumptions="textbook"))
    assert float(again["p_max_mw"]) == pytest.approx(float(worst["p_max_mw"]), rel=1e-4)
    assert float(again["margin_pct"]) == pytest.approx(0.1, abs=0.01)
