"""The range of a column and its widest gap, without sorting it."""

import numpy as np

from engine.arrays import Floats
from engine.compiled import kernel

_BUCKETS = 2048


@kernel
def widest_gap(column: Floats, low: float, high: float) -> tuple[float, float]:
    """The values on either side of it, from the least and the greatest value. NaN is left out.

    Equal buckets keep only their ends, so a gap that is narrower than one of them may be overlooked.
    """
    least = np.full(_BUCKETS + 1, np.inf)
    most = np.full(_BUCKETS + 1, -np.inf)
    scale = _BUCKETS / (high - low)
    for value in column:
        place = (value - low) * scale
        if place <= _BUCKETS + 0.5:
            at = np.uint32(place)
            least[at] = min(least[at], value)
            most[at] = max(most[at], value)
    pause = resume = last = low
    for bucket in range(_BUCKETS + 1):
        if least[bucket] <= most[bucket]:
            if least[bucket] - last > resume - pause:
                pause, resume = last, least[bucket]
            last = most[bucket]
    return pause, resume
