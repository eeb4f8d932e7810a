"""The same machines, exciters, loads and fault in DPsim, with its static phasors and two-axis machine.

Each side takes the same faults through the same steps, as often, and every run must reach the end.
"""

import math
import os
import sys
import tempfile
import time
from contextlib import chdir, contextmanager
from itertools import product

import dpsimpy
import numpy as np
from dpsimpy.sp import SimNode, ph1

from engine.powerflow.solver import Solver
from engine.transient.devices.stepping import MODELS
from engine.transient.fleet import assemble
from engine.transient.simulator import Fault, Simulator
from tests.andes_peer import largest_gap_deg
from tests.dynamics import dynamic_case

VOLTS = 345e3
HERTZ = 60
STEP_S = 1 / 120
HORIZON_S = 5.0
STEPS = round(HORIZON_S / STEP_S)
FAULTS = [Fault(0.1, bus=bus) for bus in (3, 15, 23)]
REPEATS = 5
# Some of DPsim's settings miss the switching, and give angles that are further than this from ours.
SOUND_DEG = 5
QUIET = dpsimpy.LogLevel.off
REFACTORINGS = list(
    product(dpsimpy.partial_refactorization_method.__members__, dpsimpy.fill_in_reduction_method.__members__)
)


@contextmanager
def silenced():
    """DPsim prints every event from C++, and writes logs where it runs."""
    sys.stdout.flush()
    saved = os.dup(1), os.dup(2)
    with tempfile.TemporaryDirectory() as folder, chdir(folder), open(os.devnull, "w") as nowhere:
        for stream in (1, 2):
            os.dup2(nowhere.fileno(), stream)
        try:
            yield
        finally:
            for stream, original in zip((1, 2), saved, strict=True):
                os.dup2(original, stream)


def compare():
    network, data = dynamic_case("case39")
    solver = Solver(network)
    quantities = solver.quantities([(solver.base, solver.power_flow())])
    fleet = assemble(network, data)
    start = Simulator(solver.system, fleet, horizon_s=HORIZON_S, step_s=STEP_S).start(quantities)
    curves = {fault: start.run(fault, curves=True).curves for fault in FAULTS}

    def gap_deg(fault, way):
        run, machines = simulation(quantities, fleet, fault, way)
        run.start()
        angles = np.degrees([[run.next(), *(m.attr("delta").get() for m in machines)][1:] for _ in range(STEPS)])
        return largest_gap_deg(curves[fault], np.arange(1, STEPS + 1) * STEP_S, angles)

    def dpsim_ms(way):
        return typical_ms(lambda fault: dpsim_s(*simulation(quantities, fleet, fault, way)))

    with silenced():
        gaps = {way: np.max([gap_deg(fault, way) for fault in FAULTS]) for way in REFACTORINGS}
        sound = [way for way, gap in gaps.items() if gap < SOUND_DEG]
        assert sound, f"No setting of DPsim agrees with Gridlore: {gaps}"
        theirs_ms, best = min((dpsim_ms(way), way) for way in sound)
    ours_ms = typical_ms(lambda fault: gridlore_s(start, fault))
    print("| Case | Runs on each side | DPsim's steps alone, ms | Gridlore, ms | Ratio | Angles differ by |")
    print("|---|---|---|---|---|---|")
    print(
        f"| 39 buses | {len(FAULTS)} faults, {REPEATS} times | {theirs_ms:.2f} ({', '.join(best)}) | {ours_ms:.3f} | "
        f"{theirs_ms / ours_ms:.1f}× | {gaps[best]:.1f}° |"
    )


def typical_ms(timed):
    """The mean over the faults of the median of each one's runs."""
    return 1e3 * np.mean([np.median([timed(fault) for _ in range(REPEATS)]) for fault in FAULTS])


def gridlore_s(start, fault):
    began = time.process_time()
    swing = start.run(fault)
    seconds = time.process_time() - began
    assert (swing.outcome, swing.step_s) == ("stable", STEP_S), f"Gridlore's run is {swing.outcome}, or was repeated"
    assert swing.end_s > HORIZON_S - STEP_S / 2, f"Gridlore stopped at {swing.end_s} s"
    return seconds


def dpsim_s(run, machines):
    run.start()
    began = time.process_time()
    for _ in range(STEPS):
        end_s = run.next()
    seconds = time.process_time() - began
    assert end_s > HORIZON_S - STEP_S / 2, f"DPsim stopped at {end_s} s"
    assert np.ptp([machine.attr("delta").get() for machine in machines]) < 2 * math.pi, "DPsim lost synchronism"
    return seconds


def simulation(quantities, fleet, fault, refactoring):
    """Ready to start, with its machines. It needs real taps, two-axis machines and DC1 exciters."""
    network = quantities.network
    watts = network.base_mva * 1e6
    ohms = VOLTS**2 / (network.base_mva * 1e6)
    omega = 2 * math.pi * HERTZ
    voltage = quantities.voltage(np.arange(network.bus_count))[0]
    nodes = [SimNode(name, dpsimpy.PhaseType.Single) for name in network.bus_names]
    parts = []
    for node, value in zip(nodes, voltage, strict=True):
        node.set_initial_voltage(value * VOLTS)

    def add(kind, ends, *parameters):
        part = kind(f"part{len(parts)}", QUIET)
        if parameters:
            part.set_parameters(*parameters)
        part.connect(ends)
        parts.append(part)
        return part

    # Each branch is its equivalent pi, which spares DPsim the inner nodes and snubbers of its transformers.
    shunts = quantities.load_mva[0].conj() / abs(voltage) ** 2 / network.base_mva
    shunts = shunts + network.buses.shunt_mva / network.base_mva
    for *ends, terms in zip(network.branches.from_bus, network.branches.to_bus, network.admittances_pu, strict=True):
        series = -ohms / terms[0, 1]
        add(ph1.PiLine, [nodes[end] for end in ends], max(series.real, 1e-4), series.imag / omega, 1e-15, 1e-12)
        shunts[ends] += terms.sum(axis=1)
    for node, shunt in zip(nodes, shunts.round(9), strict=True):
        if shunt:
            add(ph1.Load, [node], shunt.real * watts, -shunt.imag * watts, VOLTS)

    machines = []
    for row, roles in fleet.matched.units.items():
        p, *exciter = (record.numbers(MODELS[record.model].parameters.split()) for record in roles.values())
        bus = network.generators.bus[row]
        power = quantities.generator_mva[0, row] * 1e6
        machine = add(ph1.SynchronGenerator4OrderVBR, [nodes[bus]])
        windings = p["Xd"], p["Xq"], 0.1, p["X'd"], p["X'q"], p["T'do"], p["T'qo"] or 1
        machine.set_operational_parameters_per_unit(watts, VOLTS, HERTZ, p["H"], *windings)
        machine.set_initial_values(power, power.real, voltage[bus] * VOLTS)
        for figures in exciter:
            machine.add_exciter(dpsimpy.signal.ExciterDC1Simp(f"exciter{row}", QUIET), _exciter(figures))
        machines.append(machine)

    switch = add(ph1.Switch, [nodes[fault.bus], SimNode.gnd], 1e9 * ohms, fault.x_pu * ohms, False)
    run = dpsimpy.Simulation("fault", QUIET)
    run.set_system(dpsimpy.SystemTopology(HERTZ, nodes, parts))
    run.set_domain(dpsimpy.Domain.SP)
    run.do_init_from_nodes_and_terminals(True)
    run.do_system_matrix_recomputation(True)
    run.set_direct_solver_implementation(dpsimpy.DirectLinearSolverImpl.KLU)
    settings = dpsimpy.DirectLinearSolverConfiguration()
    settings.set_partial_refactorization_method(dpsimpy.partial_refactorization_method.__members__[refactoring[0]])
    settings.set_fill_in_reduction_method(dpsimpy.fill_in_reduction_method.__members__[refactoring[1]])
    run.set_direct_linear_solver_configuration(settings)
    run.set_time_step(STEP_S)
    run.set_final_time(HORIZON_S)
    for time_s, closed in ((0.1, True), (0.1 + fault.duration_s, False)):
        run.add_event(dpsimpy.event.SwitchEvent(time_s, switch, closed))
    return run, machines


def _exciter(p):
    """DPsim's saturation is exponential. It is put through the same two points."""
    parameters = dpsimpy.signal.ExciterDC1SimpParameters()
    growth = math.log(p["SE(E2)"] / p["SE(E1)"]) / (p["E2"] - p["E1"])
    named = {
        "Ka": "KA",
        "Ta": "TA",
        "Kef": "KE",
        "Tef": "TE",
        "Kf": "KF",
        "Tf": "TF",
        "MaxVa": "VRMAX",
        "MinVa": "VRMIN",
    }
    for theirs, ours in named.items():
        setattr(parameters, theirs, p[ours])
    parameters.Tr = p["TR"] or STEP_S  # It divides by this.
    parameters.Aef, parameters.Bef = p["SE(E1)"] * math.exp(-growth * p["E1"]), growth
    return parameters
