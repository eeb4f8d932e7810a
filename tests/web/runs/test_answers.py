"""The sentence that a P-V study leads with, and its weak buses."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from engine.voltage.margin_table import Summary
from engine.voltage.margins import Margin
from studies.models import Study
from studies.runs import curves
from tests.cases import case_text
from tests.web.runs.test_comparison import TEXTBOOK, two_bus

INTACT = Margin("intact", margin_pct=20, margin_mw=250, end="saddle-node", weakest_bus="bus.7")


def nose(name, margin_pct, margin_mw, **more):
    return Margin(name, margin_pct=margin_pct, margin_mw=margin_mw, end="saddle-node", **more)


@pytest.mark.parametrize(
    ("outages", "words"),
    [
        ([], "In the intact grid, the sink can grow by 250.0 MW before the voltage collapses. The weakest bus there"),
        ([nose("A", -5, -40)], "After A, the voltage collapses today: the sink is 40.0 MW too high."),
        ([nose("A", -5, -40, every_load_lightened=True)], "the whole load is 40.0 MW too high"),
        ([Margin("A"), nose("B", 5, 50)], "After A, the worst of 2 outages, the grid has no solution"),
        ([nose("A", 5, 50), nose("B", 6, 30)], "In MW, the margin is least for B: 30.0 MW."),
        ([Margin("A", end="stalled"), nose("B", 5, 50)], "No margin was found for A, which may be worse."),
    ],
)
def test_the_answer_hides_no_worse_outage(outages, words):
    assert words in Summary([*outages, INTACT]).answer("the sink")


def test_the_weakest_bus_is_the_same_in_the_table_the_ranking_and_the_curves(ada):
    study = ada.run("pv_margins", ada.upload("case39"))
    path = f"studies/{study['id']}/curve"
    for row in (row for row in ada.table(study, "margins") if row["weakest_bus"]):
        asked = f"outage={row['contingency']}"
        ranked = ada.csv(f"{path}/weak_buses.csv?{asked}")
        weakness = [float(each["weakness_pct"]) for each in ranked]
        assert (ranked[0]["bus"], weakness[0]) == (row["weakest_bus"], pytest.approx(100))
        assert weakness == pytest.approx(sorted(weakness, reverse=True))
        assert float(ada.csv(f"{path}/pv.csv?{asked}")[-1]["vm_pu"]) == pytest.approx(float(ranked[0]["nose_vm_pu"]))


def test_a_weak_bus_has_the_analytic_voltage_and_reactive_margin(ada):
    """With X = 0.25 pu and P = 0.5 pu, the nose is at 1/√2 pu, and Q may reach 1/(4X) − P²X."""
    study = ada.run("pv_margins", two_bus(ada, 2), contingencies="none", **TEXTBOOK)
    (row,) = ada.csv(f"studies/{study['id']}/curve/weak_buses.csv")
    assert [float(row[name]) for name in ("nose_vm_pu", "qv_margin_mvar")] == pytest.approx([0.5**0.5, 93.75], 1e-3)


def test_a_limit_of_angle_has_no_weak_bus_and_still_a_workbook(ada):
    units = [(1, 50, 999, -999, 999), (2, 0, 999, -999, 999)]
    network = ada.upload(case_text([(1, 3, 0, 0), (2, 2, 50, 0)], units, [(1, 2, 0, 0.5)]))
    study = ada.run("pv_margins", network, contingencies="none", **TEXTBOOK)
    assert "the limit is one of angle" in ada.get(f"/studies/{study['id']}/weak-buses/").text
    assert ada.get(f"/api/v1/studies/{study['id']}/workbook.xlsx").status_code == 200


def test_all_parts_of_a_page_share_two_tracings(ada, monkeypatch):
    study = ada.run("pv_margins", ada.upload())
    traced = []
    follow = curves.follow_outage
    monkeypatch.setattr(curves, "follow_outage", lambda *given: traced.append(given) or follow(*given))
    for part in ("figures/curves.json", "figures/qv.json", "figures/weak-buses.json", "weak-buses/", "outage/"):
        assert ada.get(f"/studies/{study['id']}/{part}").status_code == 200
    assert len(traced) == 2

    stored = Study.objects.select_related("job").get(pk=study["id"])
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(curves.trace_again, [stored] * 4, ["branch.2-3-1"] * 4))
    assert (len(traced), len(set(map(id, together)))) == (3, 1)
