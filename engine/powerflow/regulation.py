"""Tap changers and switched shunts that move in steps, as the load rises, to keep their voltages within band."""

import numpy as np

from engine.arrays import Bools, Floats
from engine.grid.network import DEAD, Regulators
from engine.powerflow import continuation, steps
from engine.powerflow.equations import VOLTS, K
from engine.powerflow.guides import NO_GUIDE
from engine.powerflow.newton import Point
from engine.powerflow.scenario import Scenario, Stress
from engine.powerflow.starting import solve_from
from engine.powerflow.system import System
from engine.stop import StopFlag

State = tuple[Scenario, Point]

_MAX_ROUNDS = 40
_MAX_STOPS = 2000
# The regulators act whenever the load has risen by enough to move a voltage by this, or has risen by this share.
_VOLTS = 0.005
_LOAD = 0.02
# They stop acting this near the nose, as a share of its load.
_NEAR = 5e-4


def free_to_move(system: System, scenario: Scenario, stress: Stress) -> Bools:
    regulators = system.network.regulators
    is_tap = system.network.regulators.branch >= 0
    connected = np.where(is_tap, scenario.closed[regulators.branch], scenario.kind[regulators.bus] != DEAD)
    connected[list(scenario.schedule.held)] = False
    return np.where(is_tap, stress.taps, stress.shunts) & connected & (scenario.kind[regulators.regulated_bus] != DEAD)


def _raising(system: System) -> Floats:
    """Which way each setting moves to raise its voltage. A tap is at the from end: lowering it raises the other."""
    regulators = system.network.regulators
    branches = system.network.branches
    start = branches.from_bus[regulators.branch]
    end = branches.to_bus[regulators.branch]
    kv = system.network.buses.base_kv
    target = regulators.regulated_bus
    # Unless the file says, a remote bus is taken to be on the side whose voltage level is nearer to its own.
    on_from_side = (target == start) | ((target != end) & (abs(kv[target] - kv[start]) < abs(kv[target] - kv[end])))
    inferred = np.where((regulators.branch < 0) | on_from_side, 1.0, -1.0)
    return np.where(regulators.raising != 0, regulators.raising, inferred)


def step_sizes(regulators: Regulators) -> Floats:
    """One whose file gives no step has 32."""
    return np.where(regulators.step > 0, regulators.step, (regulators.highest - regulators.lowest) / 32)


def settle(system: System, state: State, free: Bools) -> State:
    """Step each regulator whose voltage is out of band until none can do better. None turns back, so none hunts."""
    regulators = system.network.regulators
    raising = _raising(system)
    step = step_sizes(regulators)
    went = np.zeros(len(free))
    for _ in range(_MAX_ROUNDS):
        scenario, point = state
        vm = point.z[VOLTS][system.place[regulators.regulated_bus]]
        way = free * raising * ((vm < regulators.vm_low_pu - 1e-4) * 1.0 - (vm > regulators.vm_high_pu + 1e-4))
        room = np.where(way > 0, regulators.highest - scenario.settings, scenario.settings - regulators.lowest)
        move = np.where(way * went < 0, 0, way * room.clip(0, step))
        if not move.any():
            break
        moved = scenario.rewired(system, scenario.closed, scenario.settings + move)
        solved = solve_from(moved, point.z, point.limit)
        if not steps.same_side(point, solved):
            break
        state = (moved, solved)
        went = np.where(move != 0, way, went)
    return state


def trace_regulated(system: System, start: State, free: Bools, stop: StopFlag) -> tuple[list[State], int]:
    """Raise the load a little, let the regulators act, and repeat. The last stretch to the nose is traced exactly."""
    states = [settle(system, start, free)]
    for _ in range(_MAX_STOPS):
        stop.check()
        scenario, point = states[-1]
        k = point.z[K]
        rise = min(_LOAD * k, _VOLTS / max(abs(point.tangent[VOLTS]).max(), 1e-9))
        ahead = continuation.walk(scenario.equations, point, np.array([k + max(rise, _NEAR * k)]), stop.cell)
        if not ahead:
            break
        states.append(settle(system, (scenario, ahead[0]), free))
    scenario, point = states.pop()
    points, end = continuation.trace(scenario.equations, point, NO_GUIDE, stop.cell)
    return [*states, *((scenario, point) for point in points)], end
