"""Where a fault can be: the line sections, and points along them that lie between simulated sites."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.arrays import Bools, Floats, Ints

# Roughly how faults divide in service: 70% from one phase to ground, 15% and 10% between two, and 5% on all three.
TYPE_SHARES = np.repeat([0.70 / 3, 0.15 / 3, 0.10 / 3, 0.05 / 2], [3, 3, 3, 2])


@dataclass(frozen=True)
class Sections:
    lines: tuple[str, ...]
    near_buses: tuple[str, ...]
    far_buses: tuple[str, ...]
    zone: Ints
    share: Floats
    """Of all faults, before anything is measured."""
    types: Bools
    """By section and type: whether it can happen there."""
    km: Floats
    """The distance of each end from the meter. NaN where the feeder's lengths have no unit."""
    behind: Bools
    """By indicator and section: whether the fault's current passes the indicator."""

    @cached_property
    def prior(self) -> Floats:
        """By section and type."""
        mix = self.types * TYPE_SHARES
        return self.share[:, None] * mix / mix.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class Points:
    section: Ints
    along: Floats
    """From the section's near end, 0 to 1."""
    share: Floats
    """Of its section's length."""
    span: Ints
    between: Floats
    """From the span's near site, 0 to 1."""
