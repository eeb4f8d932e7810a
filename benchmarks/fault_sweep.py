"""The fault sweep against an OpenDSS loop, both with the feeder's own load models and the same tolerance.

Each side solves the same faults three times, and every solution must converge.

python -m benchmarks.fault_sweep
"""

import resource
import time
from functools import partial

import numpy as np

from engine.feeder.examples import generated_files
from engine.feeder.faults import TYPES, bus_grid
from engine.feeder.operating import operating_point
from engine.feeder.reader import read_feeder
from engine.feeder.sweep import Sensors, sweep, warm
from engine.feeder.zones import Tree
from tests.opendss import Reference, fault_terminals, ieee_files

# OpenDSS's default.
TOLERANCE = 1e-4
SOURCE_OHM = (0.035, 0.277)
REPEATS = 3


def opendss_loop(files, source_ohm, feeder, faults, meter, incremental):
    """One fault object, moved from bus to bus. Each solution starts from the last, and resistance changes fastest."""
    dss = Reference(files, source_ohm, tolerance=TOLERANCE)
    circuit = dss.circuit
    text = dss.dss.Text
    solution = dss.circuit.Solution
    dss.dss.YMatrix.SolverOptions = 3 if incremental else 0  # Reuse the matrix's structure and factors' pattern.
    dss.run("new fault.f enabled=no")
    currents = np.zeros((len(faults), 3), complex)
    converged = np.zeros(len(faults), bool)
    place = None
    started = time.process_time()
    for row, (bus, kind, ohm) in enumerate(zip(faults.bus.tolist(), faults.type, faults.rf_ohm.tolist(), strict=True)):
        if place != (place := (bus, kind)):
            text.Command = f"edit fault.f {fault_terminals(feeder.buses.name[bus], TYPES[kind])} enabled=yes"
        text.Command = f"fault.f.r={ohm}"
        solution.SolveNoControl()
        converged[row] = solution.Converged
        circuit.SetActiveElement(f"line.{meter}")
        currents[row] = circuit.ActiveCktElement.Currents.view(complex)[:3]
    seconds = time.process_time() - started
    dss.run("clear")
    assert converged.all(), f"OpenDSS left {np.count_nonzero(~converged):,} faults unsolved"
    return seconds, currents


def gridlore_sweep(feeder, faults, sensors):
    """Its time includes the power flow and the factorisation."""
    started = time.process_time()
    result = sweep(operating_point(feeder), faults, sensors, TOLERANCE)
    seconds = time.process_time() - started
    assert result.converged.all(), f"Gridlore left {np.count_nonzero(~result.converged):,} faults unsolved"
    return seconds, result.fault.meter_a


def compare(title, files, meter, source_ohm, every):
    feeder = read_feeder(files).feeder.configured(source_ohm)
    sensors = Sensors(feeder.line_index(meter))
    faults = bus_grid(feeder, Tree.below(feeder, sensors.meter).buses[every // 2 :: every])
    sides = [
        partial(gridlore_sweep, feeder, faults, sensors),
        *(partial(opendss_loop, files, source_ohm, feeder, faults, meter, option) for option in (False, True)),
    ]
    rounds = [[side() for side in sides] for _ in range(REPEATS)]
    ours_us, *options_us = np.median([[seconds for seconds, _ in each] for each in rounds], axis=0) * 1e6 / len(faults)
    ours, *options = (currents for _, currents in rounds[-1])
    gap = max((abs(ours - theirs).max(axis=1) / abs(theirs).max(axis=1)).max() for theirs in options)
    assert gap < 10 * TOLERANCE, f"{title}: the currents differ by {gap:.3%}"
    theirs_us = min(options_us)
    print(
        f"| {title} | {len(feeder.node_bus):,} | {len(faults):,} | {ours_us:,.1f} µs | {theirs_us:,.0f} µs | "
        f"{theirs_us / ours_us:.0f} | {gap:.3%} |",
        flush=True,
    )


if __name__ == "__main__":
    warm()
    print("| Feeder | Nodes | Faults | Gridlore, a fault | OpenDSS, a fault | Ratio | Currents agree within |")
    print("|---|---|---|---|---|---|---|")
    compare("IEEE 123", ieee_files("ieee123"), "l115", None, 3)
    compare("IEEE 123 behind 0.035 + j0.277 Ω", ieee_files("ieee123"), "l115", SOURCE_OHM, 3)
    compare("Generated", generated_files(6000), "head", None, 1500)
    print(f"\nPeak memory, OpenDSS's loop included: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")
