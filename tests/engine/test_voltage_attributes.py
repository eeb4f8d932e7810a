import numpy as np
import pytest

from engine.errors import InputError
from engine.grid.contingencies import list_contingencies
from engine.grid.metered import read_metered
from engine.grid.selection import parse_interface
from engine.learn.attributes import Formulas
from engine.powerflow.solver import Solver
from engine.voltage.attributes import Keys, operating_attributes
from engine.voltage.meters import Meters
from tests.cases import case


def derived(solver, outage, *interfaces):
    network = solver.network
    keys = Keys(np.arange(39), np.arange(46), np.arange(10), np.ones(39, bool))
    formulas = Formulas(operating_attributes(solver.system, keys, [parse_interface(network, t) for t in interfaces]))
    curve = solver.curve(solver.scenario(list_contingencies(network, [outage])[1]))
    solved = solver.quantities(curve.states[-1:])
    values = formulas.compute(Meters(network, formulas.measurements).read(solved))[0]
    return {each.name: value for each, value in zip(formulas.attributes, values, strict=True)}, solved


def test_derived_attributes_follow_from_the_physics():
    solver = Solver(case("case39"))
    values, solved = derived(solver, "gen.30-1", "branch.3-4-1 + branch.3-18-1 - branch.2-3-1")
    reserves = {name: value for name, value in values.items() if name.startswith("bus.") and "reserve" in name}
    # A unit that is out has no reserve, though it reads 0 Mvar. At the nose, some units are at their limits.
    assert reserves.pop("bus.30.reserve_mvar") == 0
    assert min(value for name, value in reserves.items() if "31" not in name) == pytest.approx(0, abs=1e-3)
    # All that leaves bus 3 by its lines is minus its load, but for one line's losses.
    flow = values["interface branch.3-4-1 + branch.3-18-1 - branch.2-3-1"]
    assert flow == pytest.approx(-solved.load_mva[0, 2].real, rel=0.03)
    assert values["weakest.39.lowest_vm_pu"] == solved.vm_pu.min()
    assert values["weakest.39.mean_vm_pu"] == pytest.approx(solved.vm_pu.mean())


@pytest.mark.parametrize(
    "text",
    [
        "bus.4\ngen.30-1.q_mvar\n",
        "Meters of the north grid\r\n\r\nPoint;Remark\r\nBUS.4;new, 2026\r\n ; \r\nGen.30-1.Q_Mvar ;\r\n",
        "\ufeffbus.4,gen.30-1.q_mvar",
    ],
)
def test_a_list_of_metered_points_reads_alike_however_it_is_saved(text):
    quantities = "vm_pu", "va_deg", "load_mw", "load_mvar"
    assert read_metered(case("case39"), text) == {"gen.30-1.q_mvar", *(f"bus.4.{each}" for each in quantities)}


@pytest.mark.parametrize(
    ("text", "cause"), [("bus.4\nbus.400\n", "bus.400"), ("bus.4.hz", "bus.4.hz"), ("4\n5", "none")]
)
def test_a_wrong_metered_point_is_named(text, cause):
    with pytest.raises(InputError, match=cause):
        read_metered(case("case39"), text)
