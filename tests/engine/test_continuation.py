import numpy as np
import pytest

from engine.errors import InputError, Stopped
from engine.grid.contingencies import INTACT, Contingency, list_contingencies
from engine.grid.topology import Bridges, islands
from engine.powerflow.solver import Solver
from engine.voltage.margins import margins, trace_outage
from engine.voltage.modes import critical_mode
from tests.cases import MATPOWER, case, case_text, parse, reference
from tests.engine.test_power_flow import REFERENCE_CASES
from tests.physics import Physics

OVER_10000_BUSES = {"case13659pegase", "case_ACTIVSg25k", "case_ACTIVSg70k", "case_SyntheticUSA"}
PACKAGE_CASES = sorted({path.stem for path in MATPOWER.glob("case*.m")} - OVER_10000_BUSES)


def outage(solver, name):
    return trace_outage(solver, list_contingencies(solver.network, [name])[-1])


@pytest.mark.parametrize("name", REFERENCE_CASES)
@pytest.mark.parametrize("limits", ["q_limits", "no_q_limits"])
def test_noses_match_the_reference(name, limits):
    expected = reference("pv_noses")["cases"][name][limits]
    margin, _ = trace_outage(Solver(case(name), q_limits=limits == "q_limits"), INTACT)
    assert margin.p_max_mw == pytest.approx(expected["p_max_mw"], rel=1e-5)
    assert margin.end == expected.get("end", "saddle-node")


def test_outage_noses_match_the_reference():
    solver = Solver(case("case39"))
    for name, expected in reference("pv_outages_case39")["outages"].items():
        margin, _ = outage(solver, name)
        if expected.get("islanding"):
            assert margin.lost_generation_mw > 0, name
        else:
            assert (margin.p_max_mw, margin.end) == (pytest.approx(expected["p_max_mw"], rel=1e-5), expected["end"]), (
                name
            )


@pytest.mark.parametrize("name", PACKAGE_CASES)
def test_every_matpower_case_has_a_physical_nose(name):
    solver = Solver(case(name))
    Physics(solver, solver.intact).assert_nose(solver.curve(solver.intact))


@pytest.mark.parametrize("name", ["case24_ieee_rts", "case39"])
def test_every_outage_has_a_physical_nose(name):
    solver = Solver(case(name))
    for contingency in list_contingencies(solver.network, "n-1"):
        _, curve = trace_outage(solver, contingency)
        Physics(solver, curve.scenario).assert_nose(curve)


def test_a_long_step_does_not_land_on_another_branch():
    # From lightsim2grid in steps of 0.002. A branch two folds away also has a positive determinant, and ends at 1.972.
    _, curve = outage(Solver(case("case118")), "branch.64-65-1")
    assert curve.k_max == pytest.approx(1.9959, abs=2e-4)


@pytest.mark.parametrize("load_mw", [0.01, 50, 400])
@pytest.mark.parametrize("feeders", [1, 2, 3])
def test_lossless_feeders_reach_the_analytic_limit(load_mw, feeders):
    ends, angle = range(2, 2 + feeders), np.arctan(0.5)
    buses = [(1, 3, 0, 0), *((bus, 1, load_mw, load_mw / 2) for bus in ends)]
    network, _ = parse(case_text(buses, [(1, 0, 0, 0, 0)], [(1, bus, 0, 0.2) for bus in ends]))
    margin, _ = trace_outage(Solver(network), INTACT)
    limit_mw = 100 * np.cos(angle) / (2 * 0.2 * (1 + np.sin(angle)))
    assert margin.p_max_mw == pytest.approx(feeders * limit_mw, rel=1e-6)
    assert margin.margin_pct == pytest.approx(100 * (1 - load_mw / limit_mw), rel=1e-5)


def test_a_limit_of_angle_is_found_where_no_voltage_moves():
    units = [(1, 0, "Inf", "-Inf", 0), (2, 0, "Inf", "-Inf", 0)]
    solver = Solver(parse(case_text([(1, 3, 0, 0), (2, 2, 100, 0)], units, [(1, 2, 0, 0.2)]))[0])
    margin, curve = trace_outage(solver, INTACT)
    assert margin.p_max_mw == pytest.approx(100 / 0.2, rel=1e-6)
    assert critical_mode(solver.system, curve) is None


def test_the_other_units_share_a_lost_one():
    solver = Solver(case("case39"))
    margin, curve = outage(solver, "gen.38-1")
    before, after = solver.schedule.p_mw, curve.scenario.schedule.p_mw
    assert margin.lost_generation_mw == 830
    assert np.delete(after / before, 8) == pytest.approx(before.sum() / (before.sum() - 830))


def test_the_largest_unit_replaces_a_lost_slack():
    solver = Solver(case("case39"))
    margin, curve = outage(solver, "branch.6-31-1")
    assert solver.network.buses.id[curve.scenario.kind == 3].tolist() == ["39"]
    assert (margin.lost_load_mw, margin.load_mw) == pytest.approx((9.2, 6254.23 - 9.2))
    assert margin.margin_pct == pytest.approx(100 * (1 - margin.load_mw / margin.p_max_mw))


def test_an_outage_with_no_solution_today_has_a_negative_margin():
    network, _ = parse(case_text([(1, 3, 0, 0), (2, 1, 400, 0)], [(1, 0, 0, 0, 0)], [(1, 2, 0, 0.2), (1, 2, 0, 0.2)]))
    intact, first, second, unit = margins(Solver(network), list_contingencies(network, "n-1"))
    assert (intact.margin_pct, first.margin_pct, second.p_max_mw) == pytest.approx((20, -60, 250), rel=1e-6)
    assert (second.contingency, unit.end) == ("branch.1-2-2", "no-generation")


def test_two_branches_out_can_cut_off_a_bus():
    solver = Solver(case("case39"))
    rows = tuple(solver.network.branch_names.index(name) for name in ("branch.6-7-1", "branch.7-8-1"))
    assert trace_outage(solver, Contingency("both", rows))[0].lost_load_mw == pytest.approx(233.8)


@pytest.mark.parametrize("name", ["case16ci", "case118", "case300", "case_ACTIVSg500"])
def test_bridges_agree_with_a_search_for_each_outage(name):
    network = case(name)
    before = islands(network, network.branches.in_service)
    bridges = Bridges(network, before)
    for row in np.flatnonzero(network.branches.in_service):
        after = islands(network, network.branches.in_service & (np.arange(len(network.branch_names)) != row))
        beyond = bridges.beyond(row)
        assert bool(len(beyond)) == (after.max() > before.max())
        assert not len(beyond) or sorted(beyond) == np.flatnonzero(after == after[beyond[0]]).tolist()


def test_points_lie_on_the_upper_branch():
    solver = Solver(case("case118"))
    curve, physics = solver.curve(solver.intact), Physics(solver, solver.intact)
    loadings = curve.k_max * np.array([0.1, 0.3, 0.6, 0.95, 0.99, 0.9999, 1.01])
    points = solver.points_at(curve, loadings)
    assert [point.z[-1] for point in points] == loadings[:-1].tolist()
    for point in points:
        physics.assert_solution(point)
        v, _, limit = physics.unpack(point)
        assert np.linalg.eigvals(physics.jacobian(v, physics.has_q_row(limit)).toarray()).real.min() > 0


def test_the_mode_of_a_limit_induced_nose_has_crossed_zero():
    solver = Solver(case("case118"))
    mode = critical_mode(solver.system, solver.curve(solver.intact))
    assert mode.eigenvalue < 0
    assert solver.network.buses.id[mode.buses.argmax()] in ("9", "10")


def test_the_stop_flag_ends_a_curve():
    solver = Solver(case("case39"))
    solver.power_flow()
    solver.stop.set()
    with pytest.raises(Stopped):
        solver.curve(solver.intact)


def test_an_unknown_contingency_gets_the_nearest_names():
    with pytest.raises(InputError, match=r"branch\.22-21-2.*Nearest: .*branch\.2"):
        list_contingencies(case("case39"), ["branch.22-21-2"])
