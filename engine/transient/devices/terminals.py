"""Where a device that is not a synchronous machine feeds the network: an inverter, a compensator, or part of a load.

The network sees a current which depends on the voltage. The device's family states that law, and these kernels bring
it to agree with the network's equations.
"""

import math

import numpy as np

from engine.arrays import Array, Complexes
from engine.compiled import kernel
from engine.transient.devices.declaration import layout

LAYOUT = layout(
    numbers="size vm vm0 doubt p_order q_order ip_command iq_command",
    indices="port running generator is_load",
    phasors=(np.complex128, "voltage current admittance injected before trend"),
)
"""Figures are per unit on the device's own base, which is `size` times the system's, and in the network's frame.

`current` flows into the network. The matrix holds `admittance`, which only speeds the iteration, and `injected` makes
up the rest. `generator` is the unit's row in the case, or -1. `doubt` is an estimate of the recent error, which has the
run repeated with a shorter step if it grows. The orders and commands pass between an inverter's controllers.
"""


def output_pu(terminals: Array) -> Complexes:
    """P + jQ into the network, on the system's base."""
    output: Complexes = terminals["voltage"] * terminals["current"].conj() * terminals["size"] * terminals["running"]
    return output


@kernel
def predict(terminals: Array, step_s: float, last_s: float, earlier_s: float, tolerance: float) -> None:
    """Guess each current along a parabola, or along a line or level where the last two steps reach back to a jump.

    A bend within the iteration's tolerance may be its error, which carrying it on would amplify.
    """
    per_last = 1 / last_s if last_s > 0 else 0.0
    bending = (step_s + last_s) / (last_s + earlier_s) if earlier_s > 0 else 0.0
    for t in terminals:
        trend = (t.injected - t.before) * per_last
        bend = step_s * bending * (trend - t.trend)
        t.before = t.injected
        t.injected += step_s * trend + (bend if bend.real**2 + bend.imag**2 > tolerance**2 else 0)
        t.trend = trend


@kernel
def inject(terminals: Array, currents: Complexes) -> None:
    for t in terminals:
        currents[t.port] += t.injected * t.size


@kernel
def revise(terminals: Array, voltages: Complexes, share: float) -> float:
    """Move each current this share of the way to its law. Returns the square of the largest gap."""
    worst = 0.0
    for t in terminals:
        t.voltage = voltages[t.port]
        if not t.running:
            t.current = 0j
        gap = t.current + t.admittance * t.voltage - t.injected
        t.injected += share * gap
        worst = max(worst, gap.real**2 + gap.imag**2)
    return worst


@kernel
def measure(terminals: Array) -> float:
    """What the controllers see. Returns the largest doubt."""
    worst = 0.0
    for t in terminals:
        t.vm = math.sqrt(t.voltage.real**2 + t.voltage.imag**2)
        if t.running:
            worst = max(worst, t.doubt)
    return worst
