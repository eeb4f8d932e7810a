"""Units' minimum outputs and costs, as each format gives them."""

import io
import json
from zipfile import ZipFile

import numpy as np
import pandapower as pp
import pandapower.networks
import pytest
from scipy.io import savemat

from engine.grid.examples import example_network
from engine.grid.formats.matlab import read_fields
from engine.grid.formats.matpower import FIELDS
from engine.grid.formats.writers import WRITERS
from tests.cases import case, case_text, shared_case
from tests.formats import read

UNITS = [(1, 40, 99, -99, 200), (2, 30, 50, -50, 100)]
SMALL = case_text([(1, 3, 0, 0), (2, 2, 70, 5)], UNITS, [(1, 2, 0.01, 0.1)]).replace("1 100 0\n", "1 100 20\n")
# 0.01 × 200 + 10 on average up to 200 MW; and 30 MW at 20, then 50 MW at 36.
COSTS = "mpc.gencost = [2 0 0 3 0.01 10 500 0 0 0; 1 0 0 3 0 0 50 1000 100 2800];\n"


def units_of(name, content):
    return read(name, content).network.generators


def test_matpower_costs_are_means_between_the_limits():
    saved = io.BytesIO()
    savemat(saved, {"mpc": read_fields(SMALL + COSTS, FIELDS)})
    for found in (read("case.m", SMALL + COSTS), read("case.mat", saved.getvalue())):
        assert found.network.generators.p_min_mw.tolist() == [0, 20]
        assert found.network.generators.cost_per_mwh == pytest.approx([12, 30])
        assert found.ignored == found.warnings == []


def test_prices_of_mvar_are_passed_over_and_rescaled_costs_are_followed():
    text = SMALL + "mpc.gencost = [2 0 0 2 7 0; 2 0 0 2 9 0; 2 0 0 2 1 0; 2 0 0 2 1 0];\n"
    assert units_of("case.m", text + "mpc.gencost(:, COST) = mpc.gencost(:, COST) * 2;").cost_per_mwh.tolist() == [
        14,
        18,
    ]


@pytest.mark.parametrize(
    "gencost",
    [
        "[2 0 0 2 1 0]",
        "[2 0 0 2 1 0; 2 0 0]",
        "[2 0 0 9 1 0; 3 0 0 2 1 0]",
        "[2 0 0 NaN 1 0; 2 0 0 2 Inf 0]",
        "[1 0 0 2 50 1 0 0; 1 0 0 1 0 0 0 0]",
        "[2 0 0 2 x 0; 2 0 0 2 1 0]",
        "[2 0 0 2 1 0; 2 0 0 2 1 0]; mpc.gencost(:, 5) = rand(2, 1)",
        "costs_of(mpc)",
        "{'cheap', 'dear'}",
        "7",
    ],
)
def test_a_malformed_gencost_is_left_out_with_a_warning(gencost):
    found = read("case.m", f"{SMALL}mpc.gencost = {gencost};\n")
    assert np.isnan(found.network.generators.cost_per_mwh).all()
    assert "mpc.gencost cannot be read" in found.warnings[0]


def test_a_gen_table_may_lack_its_minimums():
    short = SMALL.replace("1 200 0;", "1 200;").replace("1 100 20\n", "1 100\n")
    assert units_of("case.m", short).p_min_mw.tolist() == [0, 0]


def test_pandapower_costs_agree_with_matpowers(tmp_path):
    net = pandapower.networks.case9()
    assert units_of("net.json", pp.to_json(net)).cost_per_mwh == pytest.approx(case("case9").generators.cost_per_mwh)
    net.poly_cost = net.poly_cost.iloc[:2]
    pp.create_pwl_cost(net, 1, "gen", [[10, 140, 20], [140, 270, 40]])
    pp.create_poly_cost(net, 0, "load", 99)
    pp.to_excel(net, str(tmp_path / "net.xlsx"))
    for units in (units_of("net.json", pp.to_json(net)), units_of("net.xlsx", (tmp_path / "net.xlsx").read_bytes())):
        assert units.p_min_mw.tolist() == [10, 10, 10]
        assert units.cost_per_mwh[2] == pytest.approx(30)


def test_a_pandapower_cost_that_cannot_be_read_is_named():
    saved = json.loads(pp.to_json(pandapower.networks.case9()))
    table = json.loads(saved["_object"]["poly_cost"]["_object"])
    table["data"][1][table["columns"].index("cp1_eur_per_mw")] = "cheap"
    saved["_object"]["poly_cost"]["_object"] = json.dumps(table)
    found = read("net.json", json.dumps(saved))
    assert np.isnan(found.network.generators.cost_per_mwh).tolist() == [False, True, False]
    assert "These costs cannot be read, and are left out: poly_cost 1." in found.warnings


def by_name(network, column):
    return dict(zip(network.generator_names, getattr(network.generators, column), strict=True))


def test_the_example_has_the_costs_of_matpowers_case():
    for column in ("p_min_mw", "cost_per_mwh"):
        assert by_name(example_network("case118"), column) == pytest.approx(by_name(case("case118"), column))


@pytest.mark.parametrize("extension", ["m", "json", "raw"])
def test_downloads_keep_what_their_format_can_hold(extension):
    network = case("case24_ieee_rts")
    again = read(f"case.{extension}", WRITERS[extension](network)).network
    assert network.generators.p_min_mw.max() == 140
    assert by_name(again, "p_min_mw") == pytest.approx(by_name(network, "p_min_mw"))
    if extension != "raw":
        assert by_name(again, "cost_per_mwh") == pytest.approx(by_name(network, "cost_per_mwh"))


@pytest.mark.parametrize(("written", "cost"), [("31.5", 31.5), ("n/a", np.nan)])
def test_cgmes_gives_the_generating_units_minimum_and_cost(written, cost):
    tag = b"cim:GeneratingUnit.variableCost"
    before = b"</cim:GeneratingUnit.minOperatingP>"
    saved = io.BytesIO()
    with ZipFile(shared_case("cgmes/microgrid_2_be.zip")) as source, ZipFile(saved, "w") as priced:
        for name in source.namelist():
            text = source.read(name).replace(before, b"%b<%b>%b</%b>" % (before, tag, written.encode(), tag))
            priced.writestr(name, text)
    units = units_of("grid.zip", saved.getvalue())
    assert units.p_min_mw[:2].tolist() == [50, 50]
    assert units.cost_per_mwh[:2] == pytest.approx([cost, cost], nan_ok=True)


def test_the_report_of_a_raw_file_does_not_call_its_minimum_outputs_unused():
    found = read("case.raw", WRITERS["raw"](case("case24_ieee_rts")))
    assert found.network.generators.p_min_mw.max() == 140
    assert [note for note in found.ignored if "Pmin" in note] == []
