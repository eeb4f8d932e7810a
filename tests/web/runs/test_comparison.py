import io

import openpyxl
import pytest

from tests.cases import case_text

TEXTBOOK = {"assumptions": "textbook", "q_limits": False}


def two_bus(caller, lines, load_mw=50):
    """Lossless lines of 0.5 pu to a load at unity power factor: each carries 100 MW at the nose."""
    buses, units = [(1, 3, 0, 0), (2, 1, load_mw, 0)], [(1, load_mw, 999, -999, 999)]
    return caller.upload(case_text(buses, units, [(1, 2, 0, 0.5)] * lines))


def compare(caller, before, after):
    return caller.read(f"studies/{before['id']}/compare/{after['id']}/")


def test_a_reinforcement_adds_the_analytic_margin(ada):
    before, after = (ada.run("pv_margins", two_bus(ada, lines), **TEXTBOOK) for lines in (2, 3))
    found = compare(ada, before, after)
    rows = {row["contingency"]: row for row in found["rows"]}
    assert (found["differences"], found["warnings"], found["rows"][0]["contingency"]) == ([], [], "intact")
    assert {name: row["outcome"] for name, row in rows.items()} == {
        "intact": "better",
        "branch.1-2-1": "better",
        "branch.1-2-2": "better",
        "branch.1-2-3": "only after",
        "gen.1-1": "no margin",
    }
    assert [rows["branch.1-2-1"][column] for column in ("change_mw", "change_pct")] == pytest.approx([100, 25], 1e-4)
    swapped = compare(ada, after, before)["counts"]
    assert (found["counts"]["better"], swapped["worse"], swapped["only_before"]) == (2, 2, 1)

    address = f"studies/{before['id']}/compare/{after['id']}/"
    assert float(ada.csv(f"{address}margins.csv")[0]["after_p_max_mw"]) == pytest.approx(300, 1e-4)
    assert "250.0 MW<small>83.3%; was 75.0%; +100.0 MW" in ada.get(f"/{address}").text
    assert "only after" in ada.get(f"/{address}margins/?q=only").text
    assert ada.get(f"/{address}changes.json").json()["data"][0]["y"][1] == pytest.approx(25, 1e-4)
    assert ada.get(f"/{address}worst.json").json()["data"][1]["x"][0] == pytest.approx(100 * 5 / 6, 1e-4)
    assert f"/{address}" in ada.get(f"/studies/{after['id']}/compare/").text


def test_all_else_that_differs_is_called_out(ada):
    lists = ([{"name": "A", "elements": [name]}] for name in ("branch.1-2-1", "branch.1-2-2"))
    before = ada.run("pv_margins", two_bus(ada, 2), contingencies=next(lists), **TEXTBOOK)
    after = ada.run("pv_margins", two_bus(ada, 2, 60), contingencies=next(lists), assumptions="textbook")
    found = compare(ada, before, after)
    assert found["differences"] == [{"parameter": "q_limits", "before": "No", "after": "Yes"}]
    assert found["warnings"] == [
        "Today's load differs: 50.0 MW before and 60.0 MW after.",
        "These outages have the same name but remove other elements: A.",
    ]
    assert "settings differ" in ada.get(f"/studies/{before['id']}/compare/{after['id']}/").text


def test_only_finished_margins_are_compared(ada):
    network = two_bus(ada, 2)
    done, flow = ada.run("pv_margins", network), ada.run("power_flow", network)
    waiting = ada.start("pv_margins", network).json()
    for other, cause in ((flow, "is not a P-V study"), (waiting, "is queued")):
        address = f"studies/{done['id']}/compare/{other['id']}/"
        assert cause in ada.get(f"/api/v1/{address}").json()["detail"]
        assert cause in ada.get(f"/{address}", follow=True).text
    assert ada.get(f"/api/v1/studies/{waiting['id']}/workbook.xlsx").status_code == 400


def test_the_workbook_holds_the_settings_and_every_table(ada):
    outage = {"name": "=1+1", "elements": ["branch.1-2-1"]}
    study = ada.run("pv_margins", two_bus(ada, 2), contingencies=[outage], **TEXTBOOK)
    book = openpyxl.load_workbook(io.BytesIO(ada.get(f"/api/v1/studies/{study['id']}/workbook.xlsx").content))
    of_the_curves = ["weakest buses", "weak buses and Q-V margins"]
    assert book.sheetnames == ["settings", *study["tables"], "listed outages", *of_the_curves]
    assert {name: value for _, value, name in book["settings"].values}["q_limits"] == "No"
    header, *rows = book["margins"].values
    assert list(header) == list(ada.table(study, "margins")[0])
    assert {row[0]: row[header.index("p_max_mw")] for row in rows} == pytest.approx({"=1+1": 100, "intact": 200}, 1e-4)
    assert book["margins"]["A2"].data_type == "s"
