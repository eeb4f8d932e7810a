"""Runs a fault in ANDES, the independent simulator that ours is compared with."""

import re
import tempfile
from pathlib import Path

import numpy as np


def prepare(raw, dyr_text, bus, duration_s, horizon_s=5.0, step_s=1 / 120):
    """A system whose power flow is solved, and whose only event is the fault."""
    import andes

    andes.config_logger(50)
    with tempfile.TemporaryDirectory() as folder:
        dyr = Path(folder) / "case.dyr"
        dyr.write_text(re.sub(r".*'Toggle'.*", "", dyr_text))
        system = andes.load(str(raw), addfile=str(dyr), setup=False, no_output=True, default_config=True)
    system.add("Fault", {"bus": bus, "tf": 0.1, "tc": 0.1 + duration_s, "xf": 1e-4})
    system.setup()
    system.PFlow.run()
    config = system.TDS.config
    config.tf, config.tstep, config.tol, config.criteria, config.no_tqdm = horizon_s, step_s, 1e-6, 0, 1
    return system


def angles(system):
    """The times, and each machine's angle in degrees, in order of bus."""
    assert system.TDS.run()
    series = system.dae.ts
    assert series.y[-1, system.Bus.v.a].min() > 0.5, "ANDES left a bus at zero volts"
    models = system.GENCLS, system.GENROU
    buses, places = (np.concatenate(parts) for parts in ([m.bus.v for m in models], [m.delta.a for m in models]))
    return np.array(series.t), np.degrees(series.x[:, places[np.argsort(buses, kind="stable")].astype(int)])


def largest_gap_deg(curves, time_s, theirs):
    """Between the two simulators' angles, each taken from the mean of its machines, or between their spreads."""
    ours = np.column_stack([np.interp(time_s, curves.time_s, column) for column in curves.angle_deg.T])
    gaps = ours - theirs
    spreads = np.ptp(ours, axis=1) - np.ptp(theirs, axis=1)
    return max(abs(gaps - gaps.mean(axis=1, keepdims=True)).max(), abs(spreads).max())
