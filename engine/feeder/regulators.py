"""Regulators' controls, which move as in an OpenDSS snapshot so that they come to rest on the same taps."""

import numpy as np

from engine.arrays import Complexes, Floats
from engine.feeder.model import Regulators

# A control makes this share of the move that it thinks it needs, and then looks again.
_CAUTION = 0.7


def next_taps(regulators: Regulators, taps: Floats, voltage_v: Complexes) -> Floats:
    """The taps after the controls with the shortest delay have acted. They are unchanged once all are content."""
    if not len(taps):
        return taps
    first, second = regulators.sensed_nodes.T
    local = (voltage_v[first] - voltage_v[second]) / regulators.ratio
    behind_tap = voltage_v[regulators.node] / np.where(regulators.tapped, taps[:, None], 1)
    current = (regulators.current_s * behind_tap).sum(axis=1) / np.where(regulators.senses_tapped, taps, 1)
    shortfall = regulators.target_v - abs(local + regulators.compensator_ohm * current)
    too_high = abs(local) > regulators.limit_v
    boost = np.where(too_high, regulators.limit_v - abs(local), shortfall * (abs(shortfall) > regulators.band_v / 2))
    steps = np.round(boost * regulators.ratio / regulators.winding_v / regulators.step)
    steps *= np.where(regulators.senses_tapped, 1, -1)
    move = np.sign(steps) * np.minimum(np.maximum(np.floor(_CAUTION * abs(steps)), 1), regulators.most_steps)
    moved = np.clip(taps + move * regulators.step, regulators.lowest, regulators.highest)
    acting = (move != 0) & (abs(moved - taps) > 1e-9) & (abs(local) > 1)
    acting &= regulators.delay_s <= regulators.delay_s[acting].min(initial=np.inf)
    return np.where(acting, moved, taps)
