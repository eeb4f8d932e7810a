"""Cases with dynamic data, ready to simulate."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path

from engine.grid.readers import read_network
from engine.powerflow.solver import Solver
from engine.transient.dyr import read_dyr
from engine.transient.fleet import assemble
from engine.transient.new_england import new_england_records
from engine.transient.simulator import Simulator
from tests.cases import case

ANDES = Path(find_spec("andes").origin).parent / "cases"
CASES = {
    "kundur_gencls": ("kundur/kundur.raw", "kundur/kundur_gencls.dyr"),
    "kundur_full": ("kundur/kundur.raw", "kundur/kundur_full.dyr"),
    "npcc_full": ("npcc/npcc.raw", "npcc/npcc_full.dyr"),
    "wecc_gencls": ("wecc/wecc.raw", "wecc/wecc_gencls.dyr"),
    "wecc_full": ("wecc/wecc.raw", "wecc/wecc_full.dyr"),
    "ieee14": ("ieee14/ieee14.raw", "ieee14/ieee14.dyr"),
}


@cache
def raw_case(path):
    return read_network({"case.raw": (ANDES / path).read_bytes()})[0]


def dynamic_case(name):
    if name == "case39":
        return case(name), new_england_records(case(name))
    raw, dyr = CASES[name]
    return raw_case(raw), read_dyr(dyr, (ANDES / dyr).read_bytes())


def at_rest(network, data, substitutes=None, q_limits=True, **options):
    solver = Solver(network, q_limits=q_limits)
    simulator = Simulator(solver.system, assemble(network, data, substitutes), **options)
    return simulator.start(solver.quantities([(solver.base, solver.power_flow())]))


def bus_at(start, number):
    return start.simulator.system.network.bus_names.index(f"bus.{number}")
