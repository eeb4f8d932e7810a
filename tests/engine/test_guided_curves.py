"""What makes curves quick must not change them."""

from dataclasses import replace

import numpy as np
import pytest

from engine.errors import InputError
from engine.grid.contingencies import INTACT, list_contingencies
from engine.grid.formats.matpower import from_tables
from engine.grid.selection import parse_interface
from engine.powerflow import continuation
from engine.powerflow.equations import ANGLES, VOLTS, K, evaluate, new_workspace
from engine.powerflow.guides import NO_GUIDE
from engine.powerflow.openings import count_survived, ready_to_open
from engine.powerflow.scenario import Stress
from engine.powerflow.settings import StressSettings
from engine.powerflow.solver import Solver
from engine.voltage.limits import first_low_voltage, first_overload, watching_limits
from engine.voltage.margins import margins, trace_outage, with_limits
from engine.voltage.worst_outage import solution_after
from tests.cases import case
from tests.physics import Physics, assert_balanced


@pytest.mark.parametrize("name", ["case14", "case39", "case118", "case300"])
@pytest.mark.parametrize("ratings", [False, True])
def test_the_intact_curve_as_a_guide_leads_to_the_same_noses(name, ratings):
    solver = watching_limits(Solver(case(name), stress=Stress(ratings=ratings)))
    for outage in list_contingencies(solver.network, "n-1")[::3]:
        if curve := trace_outage(solver, outage)[1]:
            alone, _ = continuation.trace(curve.scenario.equations, curve.points[0], NO_GUIDE, solver.stop.cell)
            assert curve.k_max == pytest.approx(alone[-1].z[K], rel=1e-6), outage.name


@pytest.mark.parametrize("name", ["case14", "case39", "case300", "case_ACTIVSg500"])
@pytest.mark.parametrize("ratings", [False, True])
def test_outages_traced_together_give_the_rows_of_outages_traced_alone(name, ratings):
    solver = Solver(case(name), stress=Stress(ratings=ratings))
    outages = list_contingencies(solver.network, "n-1")
    outages = outages[:: len(outages) // 40 + 1]
    together = margins(solver, outages)
    watching = watching_limits(solver)
    for outage, row in zip(outages, together, strict=True):
        alone = with_limits(watching, *trace_outage(watching, outage))
        for field, value in vars(alone).items():
            expected = pytest.approx(value, nan_ok=True) if isinstance(value, float) else value
            assert getattr(row, field) == expected, (outage.name, field)


def test_a_unit_that_stops_absorbing_carries_the_curve_past_a_kink():
    """In case14 the last regulating unit reaches Qmax while the slack is at Qmin, with 10 Mvar still to give."""
    solver = Solver(case("case14"), stress=Stress(ratings=True))
    for outage in list_contingencies(solver.network, "branches"):
        curve = trace_outage(solver, outage)[1]
        assert (curve.points[-1].limit >= 0).all(), outage.name
        assert_balanced(solver.quantities(curve.states[-1:]))
    curve = solver.curve(solver.intact)
    physics = Physics(solver, solver.intact)
    assert physics.solves_within_ratings(curve.points[-2], 0.999 * curve.k_max)
    assert not physics.solves_within_ratings(curve.points[-1], 1.001 * curve.k_max)


@pytest.mark.parametrize("name", ["case39", "case118"])
def test_a_rough_power_flow_finds_a_solution_just_where_the_curve_has_one(name):
    solver = Solver(case(name), stress=Stress(ratings=True))
    intact = solver.curve(solver.intact)
    outages = [each for each in list_contingencies(solver.network, "branches") if solver.only_opens(each)]
    noses = np.array([trace_outage(solver, outage)[1].k_max for outage in outages])
    for bar in solver.points_at(intact, np.quantile(noses, [0.03, 0.1, 0.2])):
        cleared = np.array([solution_after(solver, outage, bar, rough=True) is not None for outage in outages])
        assert not cleared[noses < bar.z[K] * (1 - 1e-4)].any()
        assert cleared[noses > bar.z[K] * 1.002].mean() > 0.9


def test_outages_screened_together_survive_just_as_they_do_alone():
    """case118 has parallel circuits that are alike, and others that are not."""
    solver = Solver(case("case118"), stress=Stress(ratings=True))
    intact = solver.curve(solver.intact)
    outages = [each for each in list_contingencies(solver.network, "branches") if solver.only_opens(each)]
    branches = np.array([outage.branches[0] for outage in outages])
    wired = ready_to_open(solver.system, solver.intact)
    for bar in solver.points_at(intact, intact.k_max * np.array([0.95, 0.99, 0.999])):
        alone = [solution_after(solver, outage, bar, rough=True) is not None for outage in outages]
        assert 0 < sum(alone) < len(alone)
        for first in range(len(outages)):
            expected = [*alone[first:], False].index(False)
            assert count_survived(*wired, branches[first:], bar, solver.stop.cell) == expected


def test_a_circuit_is_not_taken_for_the_twin_of_a_weaker_one_beside_it():
    bus = np.array([[1, 3, 0, 0, 0, 0, 1, 1, 0, 1, 1, 2, 0], [2, 1, 50, 0, 0, 0, 1, 1, 0, 1, 1, 2, 0]], float)
    gen = np.array([[1, 50, 0, 999, -999, 1, 100, 1, 999]], float)
    branch = np.array([[1, 2, 0, x_pu, 0, 0, 0, 0, 0, 0, 1] for x_pu in (1, 1, 0.25)])
    solver = Solver(from_tables({"baseMVA": 100.0, "bus": bus, "gen": gen, "branch": branch}))
    # A line carries at most V² / 2X: 250 MW without a weak circuit, and 100 MW without the strong one.
    (bar,) = solver.points_at(solver.curve(solver.intact), np.array([150 / 50]))
    assert count_survived(*ready_to_open(solver.system, solver.intact), np.arange(3), bar, solver.stop.cell) == 2


def test_an_overload_is_judged_with_the_taps_of_the_state():
    solver = Solver(case("case39"))
    taps = solver.network.branches.tap
    curve = trace_outage(solver, INTACT, replace(solver.schedule, taps=np.where(taps == 1, 1, 0.97 * taps)))[1]
    load_mw, branch = first_overload(solver, curve)
    row = solver.network.branch_names.index(branch)
    solved = solver.quantities(solver.states_at(curve, np.array([load_mw / curve.scenario.load_mw])))
    flow_mva = max(abs(solved.branch_mva(np.array([row]), end=end)).item() for end in (0, 1))
    assert flow_mva == pytest.approx(solver.network.branches.rating_mva[row], rel=1e-3)


@pytest.mark.parametrize("name", ["case39", "case_ACTIVSg200"])
def test_the_first_low_voltage_is_where_small_steps_find_it(name):
    solver = Solver(case(name))
    lowest = solver.network.buses.vm_min_pu[solver.system.order]
    for outage in list_contingencies(solver.network, "branches")[::2]:
        curve = trace_outage(solver, outage)[1]
        k = first_low_voltage(solver, curve)[0] / curve.scenario.load_mw
        if 1.001 < k < curve.k_max / 1.001:
            before, after = solver.points_at(curve, k * np.array([0.999, 1.001]))
            assert (before.z[VOLTS] >= lowest).all(), outage.name
            assert (after.z[VOLTS] < lowest).any(), outage.name


def test_voltages_are_turned_exactly_through_any_angle():
    solver = Solver(case("case300"))
    z, work = solver.power_flow().z.copy(), new_workspace(solver.base.equations)
    z[ANGLES] = np.linspace(-7, 7, 300)
    evaluate(solver.base.equations, work, z)
    assert abs(work.voltage - z[VOLTS] * np.exp(1j * z[ANGLES])).max() < 2e-15


def test_an_interface_may_name_a_branch_from_its_other_end():
    network = case("case39")
    interface = parse_interface(network, "Branch.1-2-1 + branch.3-2-1 - branch.18-3-1")
    assert [network.branch_names[row] for row in interface.branches] == [
        f"branch.{ends}-1" for ends in ("1-2", "2-3", "3-18")
    ]
    assert interface.signs.tolist() == [1, -1, 1]
    with pytest.raises(InputError, match=r"Did you mean branch\.1-2-1"):
        parse_interface(network, "branch.1-2-2")


def test_a_curve_that_creeps_up_to_a_switch_ends_in_its_nose():
    network = case("case_ACTIVSg10k")
    solver = Solver(network, stress=StressSettings(sink=("area.7",)).stress(network))
    margin, curve = trace_outage(solver, list_contingencies(network, ["branch.28119-28121-1"])[1])
    alone, _ = continuation.trace(curve.scenario.equations, curve.points[0], NO_GUIDE, solver.stop.cell)
    assert (margin.end, curve.k_max) == ("limit-induced", pytest.approx(alone[-1].z[K], rel=1e-7))
