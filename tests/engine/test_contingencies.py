from dataclasses import replace

import numpy as np
import pytest

from engine.errors import InputError
from engine.grid.contingencies import INTACT, Contingency, Outage, list_contingencies, resolve
from engine.grid.network import LINE, SWITCH, TRANSFORMER
from engine.grid.outage_filter import OutageFilter
from engine.powerflow.solver import Solver
from engine.voltage.margins import margins
from tests.cases import case, case_text, parse

BUSES = [(1, 3, 0, 0), (2, 1, 50, 10), (3, 2, 30, 5), (4, 1, 10, 2), (5, 1, 5, 1), (9, 1, 0, 0)]
UNITS = [(1, 60, 999, -999, 999), (3, 30, 40, -40, 99)]
ENDS = [(1, 2), (1, 2), (2, 3), (1, 3), (2, 9), (3, 9), (4, 9), (4, 5), (1, 4)]


def grid(buses=BUSES, units=UNITS, ends=ENDS):
    return parse(case_text(buses, units, [(*pair, 0.01, 0.2) for pair in ends]))[0]


@pytest.fixture(scope="module")
def network():
    """Bus 9 is the star point of a three-winding transformer, 4-5 is a switch and 1-4 is out of service."""
    plain = grid()
    branches = replace(
        plain.branches,
        circuit=np.array(["1", "B", *"1111111"]),
        kind=np.array([LINE] * 4 + [TRANSFORMER] * 3 + [SWITCH, LINE]),
        part_of=np.array([""] * 4 + ["branch.2-3-4-1"] * 3 + [""] * 2),
        in_service=np.arange(9) < 8,
    )
    buses = replace(
        plain.buses,
        base_kv=np.array([400, 400, 220, 20, 20, 999.0]),
        area=np.array([1, 1, 2, 2, 2, 3]),
        area_name=np.array(["North", "North", "South", "South", "South", "Star"]),
    )
    return replace(plain, branches=branches, buses=buses)


def test_n_minus_one_takes_a_three_winding_transformer_whole_and_no_switch(network):
    assert list_contingencies(network, "n-1") == [
        INTACT,
        Contingency("branch.1-2-1", (0,)),
        Contingency("branch.1-2-B", (1,)),
        Contingency("branch.2-3-1", (2,)),
        Contingency("branch.1-3-1", (3,)),
        Contingency("branch.2-3-4-1", (4, 5, 6)),
        Contingency("gen.1-1", (), (0,)),
        Contingency("gen.3-1", (), (1,)),
    ]
    assert list_contingencies(network, "branches") == list_contingencies(network, "n-1")[:-2]
    assert list_contingencies(network, "none") == list_contingencies(network, ["intact"]) == [INTACT]


@pytest.mark.parametrize(
    ("written", "found"),
    [
        ("branch.4-5-1", Contingency("branch.4-5-1", (7,))),
        ("BRANCH.2-1-b", Contingency("branch.1-2-B", (1,))),
        ("branch.4-2-3-1", Contingency("branch.2-3-4-1", (4, 5, 6))),
        ("bus.3", Contingency("bus.3", (2, 3, 5), (1,))),
        ("branch.2-1-1 + gen.3-1", Contingency("branch.1-2-1+gen.3-1", (0,), (1,))),
        (["branch.1-2-1", "branch.2-1-1", "branch.1-4-1"], Contingency("branch.1-2-1+branch.1-4-1", (0,))),
        ({"name": "Tower", "elements": ["branch.1-2-B", "branch.1-2-1"]}, Contingency("Tower", (0, 1))),
    ],
)
def test_an_outage_is_found_however_it_is_written(network, written, found):
    assert list_contingencies(network, [written, written]) == [INTACT, found]


@pytest.mark.parametrize(
    ("listed", "cause"),
    [
        (["branch.1-2-3"], "“branch.1-2-3”. Nearest: branch.1-2-1, branch.1-2-B"),
        (["gen.3"], "Nearest: gen.3-1"),
        (["Oslo"], "Names look like"),
        (["branch.1-4-1"], "already out of service"),
        ([{"name": "A", "elements": ["gen.7-1"]}], "Outage “A”.*gen.7-1"),
        ([{"name": "Intact", "elements": ["gen.1-1"]}], "kept for the grid with no outage"),
        ([{"name": "A", "elements": [unit]} for unit in ("gen.1-1", "gen.3-1")], "Another outage has this name"),
        ([f"gen.{bus}-1" for bus in range(10, 30)], "gen.14-1.*\n15 more"),
    ],
)
def test_a_wrong_outage_is_named(network, listed, cause):
    with pytest.raises(InputError, match=cause):
        list_contingencies(network, listed)


def test_a_spelling_that_fits_two_elements_is_refused(network):
    twins = replace(network, branches=replace(network.branches, circuit=np.array(["a", "A", *"1111111"])))
    assert list_contingencies(twins, ["branch.1-2-A"])[1].branches == (1,)
    with pytest.raises(InputError, match=r"could be branch\.1-2-a or branch\.1-2-A"):
        list_contingencies(twins, ["branch.2-1-a"])


def test_names_may_hold_spaces_and_signs(network):
    named = replace(network, buses=replace(network.buses, id=np.array(["A + B", "C-1, east", *"3459"])))
    outage = resolve(named, [Outage.parse("branch.c-1, east-A + B-1+gen.A + B-1")]).outages[0]
    assert outage.elements == ("branch.A + B-C-1, east-1", "gen.A + B-1")
    assert Outage.parse(outage.written) == outage


def test_the_nearest_names_come_from_all_over_a_large_network():
    network = case("case2383wp")
    for name in network.branch_names[::400]:
        start, end, _ = name.removeprefix("branch.").split("-")
        with pytest.raises(InputError, match=f"Nearest: branch.({start}-{end}|{end}-{start})-"):
            list_contingencies(network, [f"branch.{end}-{start}-9"])


@pytest.mark.parametrize(
    ("written", "left"),
    [
        ("branch.1-2-1+branch.1-3-1", {"ends": [*ENDS[1:3], *ENDS[4:]]}),
        ("bus.2", {"buses": [BUSES[0], *BUSES[2:]], "ends": [pair for pair in ENDS if 2 not in pair]}),
    ],
)
def test_an_outage_has_the_margin_of_the_case_built_without_its_elements(written, left):
    whole = grid()
    after = margins(Solver(whole), list_contingencies(whole, [written]))[1]
    assert after.p_max_mw == pytest.approx(margins(Solver(grid(**left)), [INTACT])[0].p_max_mw, rel=1e-6)


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({"kinds": ["transformer"], "min_kv": 400, "max_kv": 400}, ["branch.2-3-4-1"]),
        ({"max_kv": 220}, ["gen.3-1"]),
        ({"kinds": ["line"], "areas": ["south"]}, ["branch.2-3-1", "branch.1-3-1"]),
        ({"kinds": ["parallel_lines"]}, ["branch.1-2-1+branch.1-2-B"]),
        ({"kinds": ["bus"], "min_kv": 300}, ["bus.1", "bus.2"]),
    ],
)
def test_a_filter_chooses_by_kind_level_and_area(network, options, names):
    assert [outage.name for outage in OutageFilter(**options).outages(network)[0]] == names


def test_a_filter_says_what_it_did_not_find(network):
    assert OutageFilter(min_kv=300, areas=["2"]).outages(network)[1] == ["Generators: none passes the filter."]
    with pytest.raises(InputError, match="Nothing in service"):
        OutageFilter(areas=["Star"]).outages(network)
    with pytest.raises(InputError, match=r"no .*East"):
        OutageFilter(areas=["East"]).outages(network)
