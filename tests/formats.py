"""What the tests of case formats share: the public RAW files, a case that holds everything, and a peer."""

import io
import zipfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from engine.grid.readers import read_case
from engine.powerflow.quantities import Quantities
from engine.powerflow.solver import Solver
from tests.cases import MATPOWER

RAW_FILES = {
    path.stem: path
    for folder in (Path(find_spec("andes").origin).parent / "cases", MATPOWER.parent / "lib")
    for path in sorted(folder.rglob("*.raw"))
}

# By section, in the order of version 33.
SMALL_RAW = {
    "bus": """1,'PLANT',20.0,3,1,1,1,1.02,0.0,1.08,0.92
2,'WEST',230.0,1,2,3
3,'HYDRO',110.0,2
4,'TOWN',33.0,1
5,'EAST',230.0,1""",
    "load": "4,'L1',1,1,1,30,10\n5,'1',1,1,1,60,20\n5,'2',0,1,1,500,500",
    "fixed shunt": "4,'S',1,1.0,7.0\n5,'S',0,0,300",
    "generator": """1,'G1',50,0,300,-300,1.02,0,200,0,0.3,0,0,1,1,100,450,0
3,'A',10,0,40,-40,1.01,0,50,0,0.3,0,0,1,1,100,30,0
3,'B',15,0,40,-40,1.01,0,50,0,0.3,0,0,1,1,100,30,0
3,'C',99,0,40,-40,1.01,0,50,0,0.3,0,0,1,0,100,99,0""",
    "branch": "2,5,'A1',0.01,0.1,0.2,100,110,120,0.001,-0.1,0.002,-0.15,1\n2,5,'A2',0.02,0.15,0.1,100",
    "transformer": """1,2,0,'T1',1,1,1,0.001,-0.01,2,'GSU',1
0.001,0.06,100
1.02,0,5.0,200,0,0,1,2,1.1,0.9,1.05,0.95,17,0
1.04,0
2,3,4,'T3',1,1,1,0,0,2,'THREE',1
0.001,0.1,100,0.002,0.16,100,0.0025,0.3,100,1.0,0
1.02,0,0,100
0.98,0,0,50
1.0,0,30,40""",
    "area": "1,1,0,10,'NORTH'\n2,0,0,10,'SOUTH'",
    "two-terminal dc": "",
    "vsc dc line": "",
    "impedance correction": "",
    "multi-terminal dc": "",
    "multi-section line": "",
    "zone": "3,'COAST'",
    "inter-area transfer": "",
    "owner": "",
    "facts device": "",
    "switched shunt": "4,1,0,1,1.04,0.96,0,100,' ',5,2,-5,3,5",
    "gne": "",
    "induction machine": "",
}


def small_raw(*changes, **sections):
    """The small case, with whole sections set by name, and then each (old, new) replaced."""
    parts = SMALL_RAW | {
        next(n for n in SMALL_RAW if n.replace("-", " ") == key.replace("_", " ")): v for key, v in sections.items()
    }
    text = "0, 100.0, 33, 0, 1, 50.0\ntitle\n\n"
    text += "".join(f"{body}\n0 / END OF {name.upper()} DATA\n".lstrip() for name, body in parts.items()) + "Q\n"
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    return text


def read(name, content):
    return read_case({name: content.encode() if isinstance(content, str) else content})


def zipped(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def same(a, b):
    tables = [
        (vars(getattr(a, name)), vars(getattr(b, name))) for name in ("buses", "branches", "generators", "regulators")
    ]
    return all(ours[column].tobytes() == theirs[column].tobytes() for ours, theirs in tables for column in ours)


def solve(network, q_limits=False):
    solver = Solver(network, q_limits=q_limits)
    return Quantities(solver.system, solver.intact, [solver.power_flow()])


def voltages(network, q_limits=False):
    phasors = solve(network, q_limits).voltage(np.arange(network.bus_count))[0]
    return dict(zip(network.buses.id.tolist(), phasors, strict=True))


def powsybl_voltages(grid, q_limits=False, slack=None):
    """By powsybl's bus id."""
    from pypowsybl import loadflow

    exact = {
        "newtonRaphsonConvEpsPerEq": "1e-9",
        "plausibleActivePowerLimit": "1e6",
        "generatorsWithZeroMwTargetAreNotStarted": "false",
    }
    options = loadflow.Parameters(
        distributed_slack=False,
        use_reactive_limits=q_limits,
        voltage_init_mode=loadflow.VoltageInitMode.DC_VALUES,
        read_slack_bus=not slack,
        provider_parameters=exact | ({"slackBusSelectionMode": "NAME", "slackBusesIds": slack} if slack else {}),
    )
    assert loadflow.run_ac(grid, options)[0].status.name == "CONVERGED"
    buses = grid.get_bus_breaker_view_buses().dropna(subset="v_mag")
    magnitude = buses.v_mag / grid.get_voltage_levels().nominal_v[buses.voltage_level_id].to_numpy()
    return (magnitude * np.exp(1j * np.radians(buses.v_angle))).to_dict()


def distance(ours, theirs):
    """The largest difference between the phasors of their buses and ours, once the angles have one reference."""
    a, b = np.array([ours[bus] for bus in theirs]), np.array(list(theirs.values()))
    return abs(a - b * np.exp(1j * np.angle(a[0] / b[0]))).max()


def distance_from_runpp(network, net, **options):
    from pandapower import runpp

    runpp(net, tolerance_mva=1e-9, numba=False, **options)
    theirs = (net.res_bus.vm_pu * np.exp(1j * np.radians(net.res_bus.va_degree))).fillna(0).to_numpy()
    return abs(solve(network, bool(options)).voltage(np.arange(len(theirs)))[0] - theirs).max()
