"""Intervals and probabilities for a regression, from its errors on held-out samples (split conformal prediction).

Errors are seldom of one size everywhere. They can be divided by the size that is expected of each (normalised), or be
kept apart by zones of some key, such as the estimate itself (Mondrian).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from engine.arrays import Floats

COVERAGE = 0.9
ENDS = np.array([1 - COVERAGE, 1 + COVERAGE]) / 2
"""The levels of an interval's two ends."""
ONE_ZONE = np.empty(0)
_ZONE_SIZE = 300
_MAX_ZONES = 12
# The last zone is halved while it keeps enough scores for an interval's ends, and this share of them all.
_LAST_ZONE_SIZE = 20
_LAST_ZONE_SHARE = 0.02
_MANY_SCORES = 100


@dataclass(frozen=True)
class Conformal:
    """A score is the truth less its estimate, over the size of error that was expected."""

    levels: Floats
    """Rising probabilities, which span `ENDS`."""
    zones: Floats
    """Rising keys that part the zones."""
    scores: Floats
    """By zone, the quantile at each level."""

    @classmethod
    def fit(
        cls,
        scores: Floats,
        levels: Floats = ENDS,
        *,
        keys: Floats | None = None,
        method: Literal["weibull", "linear"] = "weibull",
    ) -> "Conformal":
        """Weibull's quantiles are at ranks of p (n + 1), as the guarantee asks. With many scores, any will do."""
        zones = ONE_ZONE if keys is None else _zones_of(keys)
        zone = zones.searchsorted(scores if keys is None else keys)
        parts = [scores[zone == each] for each in range(len(zones) + 1)]
        quantiles = [
            np.quantile(part, levels, method="weibull" if len(part) < _MANY_SCORES else method) for part in parts
        ]
        return cls(levels, zones, np.array(quantiles))

    @cached_property
    def _ends(self) -> Floats:
        return np.array([np.interp(ENDS, self.levels, row) for row in self.scores])

    def interval(self, estimates: Floats, sizes: Floats | float = 1.0, *, keys: Floats | None = None) -> Floats:
        """A row of the low and the high end for each estimate."""
        ends = self._ends[0 if keys is None else self.zones.searchsorted(keys)]
        return estimates[:, None] + np.reshape(sizes, (-1, 1)) * ends

    def chance_below(self, threshold: float, estimates: Floats, sizes: Floats | float = 1.0) -> Floats:
        """Where there is one zone. It is never beyond the first or the last level."""
        (scores,) = self.scores
        return np.interp((threshold - estimates) / sizes, scores, self.levels)


def count_covered(intervals: Floats, truth: Floats) -> int:
    return int(((intervals[:, 0] <= truth) & (truth <= intervals[:, 1])).sum())


def _zones_of(keys: Floats) -> Floats:
    count = int(np.clip(len(keys) // _ZONE_SIZE, 1, _MAX_ZONES))
    # The largest keys are few but span most of the range, and would otherwise get the small errors of the rest.
    tails = 0.5 ** np.arange(1, 7) / count
    tails = tails[tails >= max(_LAST_ZONE_SHARE, _LAST_ZONE_SIZE / len(keys))]
    shares = np.r_[np.arange(1, count) / count, 1 - tails]
    zones = np.unique(np.quantile(keys, shares, method="lower"))
    return zones[zones < keys.max()]
