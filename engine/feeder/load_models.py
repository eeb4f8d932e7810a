"""How loads and generators vary with voltage, as in an OpenDSS snapshot.

Every model is piecewise ZIP. Four limits divide the per-unit voltage v into five ranges: collapsed, dropped out, low,
normal and high. In each, the power drawn is z v² + i v + p, and a curve is the 5 x 3 table of those terms.
"""

from collections.abc import Sequence

import numpy as np

from engine.arrays import Complexes, Floats

_Z, _I, _P = np.eye(3)
# A current that follows the angle of its own voltage has no direction at zero volts.
_LEAST_PU = 0.02


def load_curve(
    model: int, kva: complex, limits: Sequence[float], exponents: Sequence[float], zipv: Sequence[float]
) -> tuple[Floats, Complexes]:
    """`limits` are the load's Vlowpu, Vminpu and Vmaxpu; `exponents` its CVRwatts and CVRvars."""
    collapsed, low, high = limits
    cutoff = 0.0
    power, current, impedance = (_ranges(terms, collapsed, low, high) for terms in (_P, _I, _Z))
    active, reactive = power.copy(), power.copy()
    if model == 2:
        active = reactive = impedance
    elif model == 3:
        reactive[3] = _Z
    elif model == 4:
        active[3], reactive[3] = (_power_law(exponent, max(collapsed, low), high) for exponent in exponents)
    elif model == 5:
        active = reactive = current
    elif model in (6, 7):
        active[2], reactive = _Z / max(low, _LEAST_PU) ** 2, impedance
        reactive[3] = _P if model == 6 else _Z
    elif model == 8:
        active, reactive = (z * impedance + i * current + p * power for z, i, p in (zipv[:3], zipv[3:6]))
        active[0] = reactive[0] = _Z
        cutoff = zipv[6]
    terms = kva.real * active + 1j * kva.imag * reactive
    if cutoff > collapsed:
        terms[1] = 0
    return np.maximum.accumulate([collapsed, cutoff, low, high]), terms


def generator_curve(
    kva: complex, low: float, high: float, *, impedance: bool, limits_current: bool, fixed_var: bool
) -> tuple[Floats, Complexes]:
    """Constant power between `low` and `high`; outside, an impedance, or an inverter's current limit."""
    low = max(low, _LEAST_PU)
    active = np.array([_Z / low**2] * 3 + [_P, _Z / high**2])
    if impedance:
        active[:] = _Z
    elif limits_current:
        active = np.array([_Z / (low * _LEAST_PU)] * 2 + [_I / low, _P, _P])
    reactive = np.array([_Z] * 5) if fixed_var else active
    terms = np.asarray(kva.real * active + 1j * kva.imag * reactive, complex)
    return np.array([_LEAST_PU, _LEAST_PU, low, max(low, high)]), terms


def _ranges(normal: Floats, collapsed: float, low: float, high: float) -> Floats:
    """Below `low`, the current falls in a straight line to that of the rated impedance at `collapsed`."""
    falling = _Z
    if low > collapsed:
        slope = (normal @ [low, 1, 1 / low] - collapsed) / (low - collapsed)
        falling = np.array([slope, collapsed * (1 - slope), 0])
    return np.array([_Z, _Z, falling, normal, _Z * (normal @ [1, 1 / high, 1 / high**2])])


def _power_law(exponent: float, low: float, high: float) -> Floats:
    """The parabola closest to v ** exponent. It is exact for 0, 1 and 2."""
    voltages = np.linspace(np.clip(low, 0.5, 0.99), np.clip(high, 1.01, 1.2), 9)
    return np.polyfit(voltages, voltages**exponent, 2)


def admittances(limits_pu: Floats, terms_s: Complexes, voltage_pu: Floats) -> Complexes:
    """Each port's admittance at its voltage, from terms in siemens."""
    z, i, p = terms_s[np.arange(len(voltage_pu)), (voltage_pu[:, None] > limits_pu).sum(axis=1)].T
    inverse = 1 / np.maximum(voltage_pu, 1e-9)
    return z + (i + p * inverse) * inverse
