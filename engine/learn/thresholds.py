"""Keeps thresholds to the few digits that a meter can show."""

import numpy as np

from engine.arrays import Floats

# Thresholds are rounded to about this many steps across an attribute's usual range.
_STEPS = 2000


def usual_ranges(values: Floats) -> Floats:
    """[low, high] for each column, which a rare reading, such as 0 pu at a bus cut off, does not set."""
    some = np.sort(values[:: 1 + len(values) // 2000], axis=0)
    last = (~np.isnan(some)).sum(axis=0).clip(min=1) - 1
    ends = np.rint(np.outer([0.005, 0.995], last)).astype(np.int64)
    return np.nan_to_num(np.take_along_axis(some, ends, axis=0).T)


def rounded_up(column: Floats, usual: Floats, steps: int = _STEPS) -> Floats:
    """Thresholds that are taken from these values are short.

    Rounding upwards keeps every test exact: a value is at most a round threshold just when its rounded value is.
    """
    span = np.ptp(usual) or np.nan_to_num(np.fmax.reduce(column) - np.fmin.reduce(column)) or 1
    scale = 10.0 ** np.clip(np.ceil(np.log10(steps / span)), 0, 15)
    whole = np.rint(column * scale)
    return (whole + (whole / scale < column)) / scale
