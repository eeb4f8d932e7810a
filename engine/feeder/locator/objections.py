"""Why a record cannot be located, in words that say what to check."""

import numpy as np

from engine.feeder.locator.loading import Loading
from engine.feeder.locator.readings import MAGNITUDE_ERROR, Reading
from engine.feeder.locator.signatures import Signatures, reference_of

# Chi-square per degree of freedom, above which the answer carries a warning, and above which there is none.
POOR_FIT, NO_FIT = 4.0, 20.0
# How far the load is outside the range simulated when there is a warning, and when even a poor fit gets no answer.
NOTABLE_OVERRUN, FAR_OVERRUN = 3.0, 8.0
_VOLTAGE_BAND, _UNBALANCE = 0.2, 0.25


def objection(reading: Reading, signatures: Signatures, loading: Loading, grounded: bool) -> str | None:
    """What rules out any match."""
    (before, during), usual = reading.meter_v, signatures.usual_v
    volts, usual_volts = abs(before).mean(), abs(usual).mean()
    if abs(volts / usual_volts - 1) > _VOLTAGE_BAND:
        return (
            f"No answer: the voltage before the fault is {volts:,.0f} V to ground, and this feeder's is about "
            f"{usual_volts:,.0f} V. Check the unit, the VT ratio and that the record is from this feeder."
        )
    reference = reference_of(before, usual)
    if abs(before - usual * reference / usual_volts).max() > _UNBALANCE * usual_volts:
        return "No answer: the voltages before the fault are not a balanced set. Check the order of the phases."
    if (phase := loading.stray_phase(reading.load_s)) is not None:
        return (
            f"No answer: no load on this feeder explains the current in phase {'ABC'[phase]} before the fault. "
            "Check each current's channel, polarity and CT ratio."
        )
    change = abs(reading.change_a)
    noise = 5 * MAGNITUDE_ERROR * np.linalg.norm(reading.meter_a, axis=0)
    faintest = 0.5 * abs(reference) * abs(signatures.currents[:, -1]).max(axis=1).min()
    if (change > np.maximum(noise, faintest)).any():
        return None
    if not grounded and abs((during - before).mean()) > 0.1 * usual_volts:
        return (
            f"No answer: phase {'ABC'[abs(during).argmin()]} has a ground fault, but this feeder is ungrounded, "
            "so the fault draws next to no current and cannot be located."
        )
    return f"No fault on this feeder: its current changes by only {change.max():,.0f} A."


def misfit_reason(reading: Reading, signatures: Signatures) -> str:
    """For a record that no simulated fault resembles."""
    (before, during), change = reading.meter_v, reading.change_a
    source = -np.vdot(change, during - before) / np.vdot(change, change)
    start = "No answer: the record fits no place on this feeder. "
    reversed_load = np.vdot(before, reading.meter_a[0]).real < 0 < signatures.loads[0]
    if reversed_load:
        return start + "Power flowed towards the source before the fault. Check the polarity of the CTs."
    if np.vdot(before, change).real < 0 or source.real + source.imag < -0.02 * abs(before[0]) / abs(change).max():
        return start + "It looks like a fault upstream or on another feeder, or a loss of load."
    return start + (
        f"It shows a source impedance of about {source.real:.3g} + j{source.imag:.3g} Ω. "
        "Check the locator's against that, then the switch positions, the CT and VT ratios and the order of the phases."
    )
