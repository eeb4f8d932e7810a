"""What makes curves quick must not change them."""

import numpy as np
import pytest

from engine.errors import InputError
from engine.grid.contingencies import list_contingencies
from engine.grid.selection import parse_interface
from engine.powerflow import continuation
from engine.powerflow.equations import ANGLES, VOLTS, K, evaluate, new_workspace
from engine.powerflow.guides import NO_GUIDE
from engine.powerflow.solver import Solver
from engine.voltage.limits import first_low_voltage
from engine.voltage.margins import trace_outage
from tests.cases import case


@pytest.mark.parametrize("name", ["case39", "case118", "case300"])
def test_the_intact_curve_as_a_guide_leads_to_the_same_noses(name):
    solver = Solver(case(name))
    for outage in list_contingencies(solver.network, "n-1")[::3]:
        if curve := trace_outage(solver, outage)[1]:
            alone, _ = continuation.trace(curve.scenario.equations, curve.points[0], NO_GUIDE, solver.stop.cell)
            assert curve.k_max == pytest.approx(alone[-1].z[K], rel=1e-6), outage.name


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
