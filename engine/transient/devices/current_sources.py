"""Devices that the network sees as a current which depends on the voltage: loads that are not constant impedance.

The admittance matrix holds each at its starting voltage, and the source supplies the difference. A compensator or an
inverter plant would be another such family, with an `inject` and a `revise` of its own.
"""

import math

import numpy as np

from engine.arrays import Array, Complexes
from engine.compiled import kernel
from engine.transient.devices.declaration import layout

# Below this share of its starting voltage a load is an impedance, since none can draw its power through a fault.
LOWEST_PU = 0.7

LAYOUT = layout(numbers="vm0", indices="port", phasors=(np.complex128, "as_current as_power injected before"))
"""`as_current` and `as_power` are the parts of the admittance that behave so."""


@kernel
def predict(sources: Array, onward: float) -> None:
    """Guess that each current goes on changing as it did. `onward` is this step's length over the last one's."""
    for d in sources:
        d.injected, d.before = d.injected + onward * (d.injected - d.before), d.injected


@kernel
def inject(sources: Array, currents: Complexes) -> None:
    for d in sources:
        currents[d.port] += d.injected


@kernel
def revise(sources: Array, voltages: Complexes, share: float) -> float:
    """Move each current this share of the way to its law. Returns the square of the largest gap, as a voltage."""
    worst = 0.0
    for d in sources:
        voltage = voltages[d.port]
        ratio = d.vm0 / max(math.sqrt(voltage.real**2 + voltage.imag**2), LOWEST_PU * d.vm0)
        gap = voltage * (d.as_current * (1 - ratio) + d.as_power * (1 - ratio**2)) - d.injected
        d.injected += share * gap
        size = d.as_current.real**2 + d.as_current.imag**2 + d.as_power.real**2 + d.as_power.imag**2
        worst = max(worst, (gap.real**2 + gap.imag**2) / (size + 1e-6))
    return worst
