import io

import numpy as np
import pandapower
import pandapower.networks
import pytest

from engine.errors import InputError
from engine.grid.examples import EXAMPLES, example_network
from engine.grid.network import Network
from engine.powerflow.quantities import Quantities
from engine.powerflow.solver import Solver
from engine.voltage.modes import modes
from tests.cases import case, case_text, parse, reference
from tests.physics import Physics, assert_balanced

REFERENCE_CASES = ["case9", "case14", "case39", "case118", "case300", "case1354pegase", "case_ACTIVSg500"]


def solved(network, q_limits=True):
    solver = Solver(network, q_limits=q_limits)
    point = solver.power_flow()
    Physics(solver, solver.intact).assert_solution(point)
    return Quantities(solver.system, solver.intact, [point])


@pytest.mark.parametrize("name", REFERENCE_CASES)
def test_voltages_match_matpower(name):
    expected = reference("power_flows")["cases"][name]
    result = solved(case(name), q_limits=False)
    assert case(name).buses.id.tolist() == [str(bus) for bus in expected["bus"]]
    assert result.vm_pu[0] == pytest.approx(expected["vm_pu"], abs=1e-7)
    assert result.va_deg[0] == pytest.approx(expected["va_deg"], abs=1e-5)


@pytest.mark.parametrize("key", EXAMPLES)
def test_examples_match_pandapower(key):
    net = getattr(pandapower.networks, key)()
    pandapower.runpp(net, numba=False, tolerance_mva=1e-9)
    assert solved(example_network(key), q_limits=False).vm_pu[0] == pytest.approx(
        net.res_bus.vm_pu.to_numpy(), abs=1e-7
    )


@pytest.mark.parametrize("name", ["case24_ieee_rts", "case300", "case_ACTIVSg500", "case3120sp"])
def test_units_loads_and_branches_balance_at_every_bus(name):
    assert_balanced(solved(case(name)))


def test_a_pivot_that_vanishes_does_not_stop_the_solution():
    # Bus 2 lies between a reactor and a capacitor in resonance, so its own admittance is zero.
    buses = [(1, 3, 0, 0), (2, 1, 0, 0), (3, 1, 40, 10), (4, 1, 20, 5), (5, 1, 20, 5)]
    mesh = [(1, 4, 0.01, 0.2), (1, 5, 0.01, 0.2), (3, 4, 0.01, 0.2), (3, 5, 0.01, 0.2), (4, 5, 0.01, 0.2)]
    network, _ = parse(case_text(buses, [(1, 80, 99, -99, 200)], [(4, 2, 0, 0.1), (2, 3, 0, -0.1), *mesh]))
    result = solved(network)
    assert result.vm_pu[0, 2] == pytest.approx(result.vm_pu[0, 3], abs=1e-7)


def test_an_overloaded_case_names_the_bus_that_collapses():
    buses = [(1, 3, 0, 0), (2, 1, 10, 0), (7, 1, 400, 100)]
    network, _ = parse(case_text(buses, [(1, 0, 999, -999, 999)], [(1, 2, 0, 0.1), (2, 7, 0, 0.2)]))
    with pytest.raises(InputError, match=r"does not solve.*bus\.7.*% of today's load"):
        Solver(network).power_flow()


@pytest.mark.parametrize("name", ["case14", "case39"])
def test_modes_match_matpower(name):
    solver = Solver(case(name), q_limits=False)
    found = modes(solver.system, solver.intact, solver.power_flow(), 3)
    for mode, expected in zip(found, reference("modes")["cases"][name]["dQ_dV"], strict=True):
        assert mode.eigenvalue == pytest.approx(expected["eigenvalue"], abs=1e-5)
        assert mode.buses[np.array(expected["buses"]) - 1] == pytest.approx(expected["participation"], abs=1e-5)


def test_branch_and_generator_participation_match_a_finite_difference():
    solver = Solver(case("case39"), q_limits=False)
    physics, point = Physics(solver, solver.intact), solver.power_flow()
    v, _, limit = physics.unpack(point)
    rows, angles = physics.has_q_row(limit), physics.free.sum()
    inverse = np.linalg.inv(physics.jacobian(v, rows).toarray())
    values, vectors = np.linalg.eig(inverse[angles:, angles:])
    change = inverse[:, angles:] @ (-1e-5 * abs(vectors[:, abs(values).argmax()]))
    z = point.z.copy()
    z[2 * physics.place[physics.free]] += change[:angles]
    z[2 * physics.place[rows] + 1] += change[angles:]
    both = Quantities(solver.system, solver.intact, [point, point._replace(z=z)])
    losses = np.diff(sum(both.branch_mva(np.arange(46), end=end).imag for end in (0, 1)), axis=0)[0]
    outputs = (physics.surplus(physics.unpack(point._replace(z=z))[0], 1) - physics.surplus(v, 1)).imag[29:]

    (mode,) = modes(solver.system, solver.intact, point)
    assert mode.branches == pytest.approx(losses / abs(losses).max(), abs=1e-4)
    assert mode.generators == pytest.approx(outputs / abs(outputs).max(), abs=1e-4)


def test_a_stored_network_solves_as_before():
    file = io.BytesIO()
    case("case300").save(file)
    file.seek(0)
    assert (solved(Network.load(file)).vm_pu == solved(case("case300")).vm_pu).all()
