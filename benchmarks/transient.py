"""The transient simulator against DPsim, ANDES and the reference results, on one core.

python -m benchmarks.transient [dpsim] [andes] [inverters] [scaling] [steps] [search] [references] [kundur] [psse]
"""

import json
import sys
import time
import tracemalloc

import numpy as np
from threadpoolctl import threadpool_limits

from engine.powerflow.solver import Solver
from engine.transient.clearing import critical_clearing_time
from engine.transient.fleet import assemble
from engine.transient.simulator import Fault, Loads, Simulator, warm
from tests import andes_peer, psse_curves
from tests.cases import REFERENCE, case
from tests.dynamics import (
    ANDES,
    CASES,
    WECC_240,
    as_in_andes,
    at_rest,
    bus_at,
    dynamic_case,
    labels_at_two_steps,
    typical_data,
)


def seconds(work, runs=30):
    times = []
    for _ in range(runs):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return float(np.median(times))


def solved(network):
    solver = Solver(network)
    return solver, solver.quantities([(solver.base, solver.power_flow())])


def dpsim():
    from benchmarks.dpsim_peer import compare

    compare()
    network, data = dynamic_case("case39")
    solver, quantities = solved(network)
    simulator = Simulator(solver.system, assemble(network, data))
    setting_up = seconds(lambda: simulator.start(quantities), 100)
    print(f"\nStarting from a new operating point takes Gridlore {setting_up * 1e3:.2f} ms.")


def in_andes(name, bus, duration_s, **options):
    raw, dyr = CASES[name]
    system = andes_peer.prepare(ANDES / raw, (ANDES / dyr).read_text(), bus, duration_s, **options)
    system.TDS.init()
    began = time.process_time()
    return *andes_peer.angles(system), time.process_time() - began


def andes():
    print("| Case | Fault | ANDES, s | Gridlore, ms | Ratio | Largest difference in angle |\n|---|---|---|---|---|---|")
    for name, bus, duration_s, mend in (
        ("npcc_full", 1, 0.1, False),
        ("ieee14", 9, 0.1, False),
        ("wecc_full", 2, 0.05, False),
        ("wecc_full", 4, 0.06, False),
        ("wecc_full", 4, 0.06, True),
    ):
        start = at_rest(*dynamic_case(name), q_limits=False)
        fault = Fault(duration_s, bus=bus_at(start, bus))
        # ANDES's own default tolerance, which is faster than the one that the tests use.
        time_s, angles, theirs = in_andes(name, bus, duration_s, mend=mend, tolerance=1e-4)
        ours, swing = seconds(lambda: start.run(fault)), start.run(fault, curves=True)  # noqa: B023
        gap = andes_peer.largest_gap_deg(swing.curves, time_s, angles)
        row = f"bus {bus}, {duration_s} s | {theirs:.1f} | {ours * 1e3:.2f} | {theirs / ours:,.0f}× | {gap:.2f}°"
        print(f"| {name}{', valve rates mended' * mend}, our step 1/{1 / swing.step_s:.0f} s | {row} |")


def inverters():
    """WECC 240 for 10 s. ANDES has its own default tolerance, and its start is not timed."""
    start = at_rest(*dynamic_case("wecc240"), q_limits=False, horizon_s=10)
    fault = Fault(0.05, bus=bus_at(start, 1002))
    text = (WECC_240 / "case.dyr").read_text()
    system = andes_peer.prepare(WECC_240 / "case.raw", text, 1002, 0.05, horizon_s=10, tolerance=1e-4)
    system.TDS.init()
    began = time.process_time()
    time_s, angles = andes_peer.angles(system)
    theirs = time.process_time() - began
    ours = seconds(lambda: start.run(fault))
    gap = andes_peer.largest_gap_deg(start.run(fault, curves=True).curves, time_s, angles)
    print(f"WECC 240: ANDES {theirs:.1f} s, Gridlore {ours * 1e3:.1f} ms, {theirs / ours:,.0f}×; {gap:.2f}° apart.")


def scaling():
    print("| Case | Machines | ms a run | µs a bus | With 60% constant power, ms | Memory, kB a bus |")
    print("|---|---|---|---|---|---|")
    for name in ("case_ACTIVSg200", "case_ACTIVSg500", "case_ACTIVSg2000", "case_ACTIVSg10k"):
        network = case(name)
        solver, quantities = solved(network)
        data = typical_data(network)
        fault = Fault(0.05, bus=int(network.buses.base_kv.argmax()))
        tracemalloc.start()
        fleet = assemble(network, data)
        start = Simulator(solver.system, fleet).start(quantities)
        swing = start.run(fault)
        memory = tracemalloc.get_traced_memory()[1] / 1e3 / network.bus_count
        tracemalloc.stop()
        mixed = Simulator(solver.system, fleet, loads=Loads(p_power=0.6, q_power=0.6)).start(quantities)
        assert (swing.outcome, mixed.run(fault).outcome) == ("stable", "stable")
        plain, iterated = (seconds(lambda: one.run(fault), 3) for one in (start, mixed))  # noqa: B023
        row = f"{plain * 1e3:.1f} | {plain * 1e6 / network.bus_count:.1f} | {iterated * 1e3:.1f} | {memory:.1f}"
        print(f"| {name} | {len(fleet.units):,} | {row} |")


def steps():
    for name, count, durations in (
        ("case39", 5000, (0.05, 0.3)),
        ("npcc_full", 1000, (0.1, 0.5)),
        ("nordic44", 5000, (0.05, 0.6)),
        ("wecc240", 1500, (0.05, 0.4)),
    ):
        usual, finer = labels_at_two_steps(name, count, *durations)
        shares = ", ".join(f"{np.mean(usual == outcome):.1%} {outcome}" for outcome in ("unstable", "failed"))
        print(f"{name}: halving the step changes {(usual != finer).sum()} of {count:,} labels ({shares}).")


def search():
    for name, every in (("case39", 1), ("kundur_full", 1), ("ieee14", 1), ("npcc_full", 14)):
        start = at_rest(*dynamic_case(name))
        over = []
        for bus in range(0, start.simulator.system.network.bus_count, every):
            found = round(1000 * critical_clearing_time(start, Fault(0, bus=bus)).stable_s, 1)
            lost = (ms for ms in range(1, int(found)) if start.run(Fault(ms / 1000, bus=bus)).outcome != "stable")
            over.append(found - next(lost, found))
        missed = f"{np.count_nonzero(over)} of {len(over)} buses, by up to {max(over):.1f} ms"
        print(f"{name}: trying every millisecond finds a shorter unstable fault than the search at {missed}.")


def references():
    for path in sorted(REFERENCE.glob("transient_*.json")):
        name = path.stem.removeprefix("transient_")
        expected = json.loads(path.read_text())
        start = as_in_andes(name)
        series = expected["stable_series"]
        curves = start.run(Fault(series["duration_s"], bus=bus_at(start, series["bus"])), curves=True).curves
        gap = abs(np.interp(series["t"], curves.time_s, np.ptp(curves.angle_deg, axis=1)) - series["spread_deg"]).max()
        print(f"{name}: the spread differs by up to {gap:.2f}°.")
        for row in expected["clearing_times"]:
            found = critical_clearing_time(start, Fault(0, bus=bus_at(start, row["bus"]))).cct_s
            print(f"  bus {row['bus']}: {found:.4f} s; the reference has {row['stable_s']} to {row['unstable_s']} s")


def kundur():
    """Against ANDES with EXDC2's limits mended."""
    start = at_rest(*dynamic_case("kundur_full"))
    curves = start.run(Fault(0.2, bus=bus_at(start, 7)), curves=True).curves
    for mend in (False, True):
        gap = andes_peer.largest_gap_deg(curves, *in_andes("kundur_full", 7, 0.2, mend=mend)[:2])
        print(f"kundur_full, 0.2 s at bus 7, ANDES {'mended' if mend else 'as it is'}: {gap:.2f}° from ours.")
    raw, dyr = CASES["kundur_full"]
    for bus in range(1, 11):
        found = critical_clearing_time(start, Fault(0, bus=bus_at(start, bus))).cct_s
        durations = found - 0.001, found + 0.001
        systems = (andes_peer.prepare(ANDES / raw, (ANDES / dyr).read_text(), bus, each) for each in durations)
        shorter, longer = map(andes_peer.widest_spread_deg, systems)
        print(f"  bus {bus}: {found:.4f} s. ANDES spreads to {shorter:,.0f}° 1 ms below, {longer:,.0f}° 1 ms above.")


def psse():
    for name in psse_curves.names():
        errors = psse_curves.largest_errors(name)
        print(f"{name}: " + ", ".join(f"{channel} differs by up to {gap:.2g}" for channel, gap in errors.items()))


def main():
    parts = {
        part.__name__: part for part in (dpsim, andes, inverters, scaling, steps, search, references, kundur, psse)
    }
    warm()
    for name in sys.argv[1:] or parts:
        parts[name]()


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
