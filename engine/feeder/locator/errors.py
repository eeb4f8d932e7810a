"""How far a record may differ from the simulation of the right fault: the meters' errors, and the model's."""

import numpy as np

from engine.arrays import Complexes, Floats
from engine.feeder.locator.readings import MAGNITUDE_ERROR, Reading
from engine.feeder.locator.signatures import METER_CHANNELS, changes, reference_of

# Standard deviations. The source's impedance is known only to this share of itself.
_SOURCE_ERROR = 0.05
# At a spread of 1: the share of a change that taps and line data leave in doubt, and of the loads' response to a dip.
_CHANGE_ERROR, _LOAD_ERROR = 0.004, 0.05
_FINEST_VOLTAGE = 5e-4


def voltage_variance(dips: Complexes, spread: float) -> Floats:
    """Of each part of the dips, which come in threes."""
    deepest = abs(dips).reshape(-1, 3).max(axis=1).repeat(3)
    return 2 * (MAGNITUDE_ERROR * abs(1 + dips)) ** 2 + (spread * _CHANGE_ERROR * deepest) ** 2 + _FINEST_VOLTAGE**2


class Evidence:
    """A reading's signature, and the measure in which its errors are independent and of unit size."""

    def __init__(self, reading: Reading, usual_v: Complexes, spread: float) -> None:
        reference = reference_of(reading.meter_v[0], usual_v)
        bus_v = np.where(reading.reporting[:, None], reading.bus_v, 0)
        self.signature = changes(reading.meter_v, reading.meter_a, bus_v, reference)
        currents, dips = self.signature[:3], self.signature[3:]
        before, during = abs(reading.meter_a / reference)
        doubt = _CHANGE_ERROR * abs(currents).max() + _LOAD_ERROR * before * abs(dips[:3]).max()
        self.current_variance = MAGNITUDE_ERROR**2 * (before**2 + during**2) + (spread * doubt) ** 2 + 1e-14
        variance = np.r_[self.current_variance, voltage_variance(dips, spread)]

        at_meter = np.ones(METER_CHANNELS, bool)
        known, has_angle = np.r_[at_meter, reading.reporting.ravel()], np.r_[at_meter, reading.has_angle.ravel()]
        self._whole, self._sizes = np.flatnonzero(known & has_angle), np.flatnonzero(known & ~has_angle)
        self._observed = self._parts(self.signature)
        shared = self._shared_errors(reading)
        shifts = self._parts(self.signature + np.r_[shared, 1j * shared]) - self._observed
        covariance = np.diag(variance[np.r_[self._whole, self._whole, self._sizes]]) + shifts.T @ shifts
        self._whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T

    @property
    def size(self) -> int:
        return len(self._observed)

    def misfit(self, signatures: Complexes) -> Floats:
        return (self._observed - self._parts(signatures)) @ self._whitening

    def _parts(self, signatures: Complexes) -> Floats:
        whole = signatures[..., self._whole]
        return np.concatenate([whole.real, whole.imag, abs(1 + signatures[..., self._sizes])], axis=-1)

    def _shared_errors(self, reading: Reading) -> Complexes:
        """The error of the reference voltage scales the currents. A weaker source deepens every dip and feeds less."""
        gain = np.zeros_like(self.signature)
        gain[:3] = self.signature[:3] * MAGNITUDE_ERROR / np.sqrt(3)
        (before, during), change = reading.meter_v, reading.change_a
        power = np.vdot(change, before)
        dip = np.vdot(change, during - before) / power if power else 0
        source = self.signature * dip / max(abs(dip), 1)
        source[3:] += np.tile(self.signature[3:6], len(source) // 3 - 1)
        return np.array([gain, _SOURCE_ERROR * source])
