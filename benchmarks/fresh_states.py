"""Labelled, noisy states from the lightsim2grid baseline, which shares no code with Gridlore's solver or sampler.

Textbook assumptions, one branch outage, and each load scaled by 1 ± 10%. In half of the states the units follow the
change of total load, and in the other half the slack takes it all.
"""

import runpy

import numpy as np

from tests.cases import SHARED, case, case_path

BANDS = (0, 1), (1, 5), (5, 8)
POINTS_A_BAND = 3
ERRORS = {"vm_pu": 0.002, "va_deg": 0.1, "p_mw": 1, "q_mvar": 1, "status": 0}


def fresh_states(name, curves, seed=2027, peer_file=SHARED / "peers/pv_lightsim2grid.py"):
    """The measurements' names, their readings with a row for each state, and the states' margins in %."""
    peer, rng, network = runpy.run_path(str(peer_file)), np.random.default_rng(seed), case(name)
    base = peer["read_case"](case_path(name))
    elements = {"vm_pu va_deg": network.bus_names, "p_mw q_mvar": network.branch_names}
    elements["p_mw q_mvar status"] = network.generator_names
    names = [f"{each}.{part}" for parts, group in elements.items() for part in parts.split() for each in group]
    rows, margins = [], []
    while len(rows) < curves * (len(BANDS) * POINTS_A_BAND + 1):
        data = base | {"bus": base["bus"].copy(), "gen": base["gen"].copy()}
        data["bus"][:, 2:4] *= rng.uniform(0.9, 1.1, (len(data["bus"]), 1))
        if rng.random() < 0.5:
            data["gen"][:, 1] *= data["bus"][:, 2].sum() / base["bus"][:, 2].sum()
        grid = peer["Grid"](data, rng.integers(len(data["branch"])))
        if grid.islanded or not (points := grid.curve()):
            continue
        k_max = points[-1][0]
        lightest = max(100 * (1 - 0.5 / k_max), 11)
        for margin in [*(rng.uniform(*band) for band in BANDS * POINTS_A_BAND), rng.uniform(10, lightest)]:
            k = k_max * (1 - margin / 100)
            start = next((state for at, state in reversed(points) if at <= k), points[0][1])
            if solved := grid.solve(k, start):
                rows.append(_readings(data, grid, k, solved[0], rng.uniform(-180, 180)))
                margins.append(margin)
    noise = np.array([ERRORS[name.rpartition(".")[2]] for name in names], np.float32)
    readings = np.array(rows, np.float32)
    return names, readings + noise * rng.standard_normal(readings.shape, np.float32), np.array(margins)


def _readings(data, grid, k, volts, reference_deg):
    base, running = data["base_mva"], data["gen"][:, 7] > 0
    flows = volts[grid.f] * (grid.yff * volts[grid.f] + grid.yft * volts[grid.t]).conj() * base
    output, at, units = (volts * (grid.y @ volts).conj() + k * grid.load) * base, grid.gen_bus, data["gen"][running]

    def by_bus(values):
        return np.bincount(at, values, len(volts))[at]

    p_mw, q_mvar, span = np.zeros(len(running)), np.zeros(len(running)), (units[:, 3] - units[:, 4]).clip(1e-9, 1e6)
    p_mw[running] = k * units[:, 1] + (output.real[at] - by_bus(k * units[:, 1])) / by_bus(np.ones(len(at)))
    q_mvar[running] = units[:, 4] + (output.imag[at] - by_bus(units[:, 4])) * span / by_bus(span)
    angles = (np.angle(volts, deg=True) + reference_deg + 180) % 360 - 180
    return np.r_[abs(volts), angles, flows.real, flows.imag, p_mw, q_mvar, running]
