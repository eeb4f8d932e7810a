import numpy as np
import pytest

import engine
from engine.errors import InputError
from engine.grid.contingencies import list_contingencies
from engine.grid.formats.writers import WRITERS
from engine.grid.voltage_control import without_links
from engine.powerflow.scenario import Stress
from engine.powerflow.solver import Solver
from engine.variants import make_variant, with_solved_voltages
from engine.voltage.margins import margins
from tests.cases import case, parse
from tests.edited_cases import Edited
from tests.formats import read, small_raw

# Each change, and the same edit of case39's file.
EDITS = {
    "line": ({"branch.4-3-1.status": 0}, lambda file: file.branch(3, 4, BR_STATUS=0)),
    "unit": ({"gen.30-1.status": 0}, lambda file: file.gen(30, GEN_STATUS=0)),
    "output": ({"gen.32-1.p_mw": 500}, lambda file: file.gen(32, PG=500)),
    "setpoint": ({"gen.32-1.vm_set_pu": 1.03}, lambda file: file.gen(32, VG=1.03)),
    "load": ({"bus.8.load_mw": 400, "BUS.7.load_mvar": 10}, lambda file: file.bus(8, PD=400).bus(7, QD=10)),
    "tap": ({"branch.6-31-1.tap_pu": 1.02}, lambda file: file.branch(6, 31, TAP=1.02)),
    "shift": ({"branch.12-11-1.shift_deg": 5}, lambda file: file.branch(12, 11, SHIFT=5)),
    "shunts": ({"bus.8.shunt_mvar": 90, "bus.8.added_shunt_mvar": 60}, lambda file: file.bus(8, BS=150)),
    "circuit": (
        {"branch.8-16-1.x_pu": 0.02, "branch.8-16-1.r_pu": 0.002, "branch.8-16-1.b_pu": 0.3},
        lambda file: file.new_branch(8, 16, BR_X=0.02, BR_R=0.002, BR_B=0.3),
    ),
    "replaced transformer": (
        {"branch.2-30-1.status": 0, "branch.2-30-2.x_pu": 0.01, "branch.2-30-2.tap_pu": 1.04},
        lambda file: file.branch(2, 30, BR_STATUS=0).new_branch(2, 30, BR_X=0.01, TAP=1.04),
    ),
}
WITHOUT_A_PEER = {
    "slack": (
        {"gen.31-1.status": 0, "bus.39.load_mw": 500},
        lambda file: file.gen(31, GEN_STATUS=0).bus(39, PD=500),
    ),
    "cut off": ({"branch.2-30-1.status": 0}, lambda file: file.branch(2, 30, BR_STATUS=0)),
}


def noses(network, **stress):
    rows = margins(Solver(network, stress=Stress(**stress)), list_contingencies(network, "n-1"))
    return {row.contingency: row.p_max_mw for row in rows}


def same_noses(variant, edited, **stress):
    return noses(variant, **stress) == pytest.approx(noses(edited, **stress), rel=1e-5, nan_ok=True)


def variant_of(network, changes, file_format="MATPOWER"):
    return with_solved_voltages(Solver(make_variant(network, changes, file_format).network))


@pytest.mark.parametrize("name", EDITS | WITHOUT_A_PEER)
def test_a_variant_has_the_margins_of_the_edited_file(name):
    changes, edit = (EDITS | WITHOUT_A_PEER)[name]
    variant = variant_of(case("case39"), changes)
    file = edit(Edited("case39"))
    assert same_noses(variant, parse(file.text())[0])
    assert same_noses(variant, parse(file.text())[0], ratings=True)
    if name in EDITS:
        assert noses(variant)["intact"] == pytest.approx(file.p_max_mw(), rel=3e-4)


def test_changes_that_are_undone_give_the_case_again():
    original = case("case39")
    with pytest.warns(UserWarning, match="250 MW more"):
        stopped = engine.variant(original, {"gen.30-1.status": 0, "branch.3-4-1.status": 0})
    assert same_noses(variant_of(stopped, {"gen.30-1.status": 1, "branch.3-4-1.status": 1}), original)


@pytest.mark.parametrize("bus", [5, 3], ids=["load bus", "beside units"])
def test_a_new_svc_is_that_of_a_raw_file_and_is_exported(bus):
    text = small_raw()
    svc = {f"gen.{bus}-SVC.q_max_mvar": 30, f"gen.{bus}-svc.q_min_mvar": -10, f"gen.{bus}-Svc.vm_set_pu": 1.03}
    variant = variant_of(read("a.raw", text).network, svc)
    record = f"{bus},2,0,1,1.03,1.03,0,100,' ',0,1,-10,1,30\n0 / END OF SWITCHED"
    assert same_noses(variant, read("a.raw", text.replace("0 / END OF SWITCHED", record)).network)
    assert same_noses(variant, read("a.raw", WRITERS["raw"](without_links(variant))).network)
    assert noses(variant)["intact"] > noses(variant)[f"gen.{bus}-SVC"]


def test_an_added_shunt_leaves_a_switched_one_its_range():
    text = small_raw()
    variant = variant_of(read("a.raw", text).network, {"bus.4.added_shunt_mvar": 8, "gen.3-C.status": 1})
    edited = small_raw(("4,'S',1,1.0,7.0", "4,'S',1,1.0,15.0"), ("1,0,100,99,0", "1,1,100,99,0"))
    assert same_noses(variant, read("a.raw", edited).network, shunts=True, taps=True)


def test_a_variant_lists_its_changes_and_says_which_do_nothing():
    changes = {"branch.4-3-1.STATUS": 0, "gen.31-1.p_mw": 1, "gen.30-1.status": 0, "gen.30-1.vm_set_pu": 1}
    variant = make_variant(case("case39"), changes | {"bus.8.added_shunt_mvar": 5})
    assert variant.changes[0] == ("branch.3-4-1.status", 1, 0)
    assert variant.changes[-2:] == [("gen.30-1.vm_set_pu", 1.0499, 1), ("bus.8.added_shunt_mvar", None, 5)]
    slack, setpoint, balance = variant.warnings
    assert ("gen.31-1.p_mw" in slack, "gen.30-1.vm_set_pu" in setpoint, "250 MW more" in balance) == (True,) * 3


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"branch.3-4-2.status": 1}, "no “branch.3-4-2”"),
        ({"bus.4.vm_pu": 1}, "cannot be set"),
        ({"bus.4.load_mw": np.nan}, "must be a number"),
        ({"branch.3-4-1.status": 0, "branch.4-3-1.status": 1}, "two"),
        ({"branch.4-3-1.x_pu": 0.1}, "has branch.3-4-1 already"),
        ({"branch.3-4-2.r_pu": 0.1}, "needs a reactance"),
        ({"branch.3-4-2.x_pu": 0.1, "branch.4-3-2.x_pu": 0.1}, "twice"),
        ({"branch.3-3-2.x_pu": 0.1}, "two buses"),
        ({"branch.3-99-1.x_pu": 0.1}, "no “bus.99”"),
        ({"branch.3-4.x_pu": 0.1}, "is named as"),
        ({"gen.4-2.q_max_mvar": 50}, "is named as"),
        ({"gen.4-SVC.q_max_mvar": -50}, "above its least.*q_min_mvar"),
        ({"gen.4-SVC.q_max_mvar": 50, "gen.4-SVC.vm_set_pu": 345}, "from 0.5 to 1.5"),
        ({"bus.99.added_shunt_mvar": 50}, "no “bus.99”"),
        ({"branch.6-31-1.status": 0}, "cut off from most"),
    ],
)
def test_a_change_that_cannot_be_made_is_refused_by_name(changes, cause):
    with pytest.raises(InputError, match=cause):
        make_variant(case("case39"), changes)


def test_a_curve_goes_on_past_a_corner_of_the_dispatch():
    """At 4% more load a unit reaches its rating and the voltages turn sharply. These outages cost little margin."""
    network = make_variant(case("case_RTS_GMLC"), {"gen.308-1.p_mw": 4.4, "gen.308-1.status": 1}).network
    outages = ["branch.201-202-1", "branch.201-203-1", "branch.205-210-1"]
    noses_mw = engine.pv_margins(network, contingencies=outages, progress=False)["margins"]["p_max_mw"]
    assert list(noses_mw) == pytest.approx([noses_mw.max()] * 4, rel=0.02)
