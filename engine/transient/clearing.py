"""The critical clearing time: the duration below which a fault is always stable.

A later swing can be lost after a shorter fault than the first swing survives, so bisection is not enough. Every stride
below the shortest loss must be stable, and so must every close step in a stretch just below it. Such a duration is
simulated, unless it lies between two stable runs that swing alike: near a loss, the swings change quickly with it.
"""

from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from engine.arrays import Floats
from engine.transient.criteria import SYNCHRONISM, Criteria
from engine.transient.disturbances import Disturbance, judged, lasting
from engine.transient.simulator import Start
from engine.transient.swings import FAILED, STABLE, Swing

# Durations are counted in ticks. No two runs below the answer are more than a leap apart.
_TICKS_PER_S = 10_000
_LEAP = 800
_STRIDE = 200
_CLOSE = 20
_STRETCH = 400
RESOLUTION_S = 1 / _TICKS_PER_S
# Two runs swing alike if no angle between two machines differs by this much, at any of so many moments.
_ALIKE_DEG = 60.0
_MOMENTS = 100


@dataclass(frozen=True)
class Clearing:
    outcome: str
    """Of the shortest fault that is not stable, or `STABLE` if none was found."""
    stable_s: float
    """It and every shorter duration that was tried are stable. It is `RESOLUTION_S` short of that fault's."""
    runs: int
    limit: Swing | None
    """The swing after that fault."""

    @property
    def cct_s(self) -> float | None:
        """None where the calculation broke down first, and so only a lower bound is known."""
        return None if self.outcome == FAILED else self.stable_s


def typical_runs(criteria: Criteria) -> int:
    return 18 if _is_only_synchronism(criteria) else 40


def critical_clearing_time(
    start: Start, fault: Disturbance, longest_s: float = 1.0, criteria: Criteria = SYNCHRONISM
) -> Clearing:
    """The fault's own duration is ignored. Of a sequence, it is the first fault that lasts longer or less."""
    trials = _Trials(start, fault, criteria)
    longest = round(longest_s * _TICKS_PER_S)
    leaps = [1, *range(_LEAP, longest, _LEAP), longest]
    lost = next((ticks for ticks in leaps if not trials.is_stable(ticks)), None)
    while ticks := trials.in_doubt(_must_hold(lost, longest)):
        lost = lost if trials.is_stable(ticks) else ticks
    if lost is None:
        return Clearing(STABLE, longest / _TICKS_PER_S, len(trials.swings), None)
    held = max((ticks for ticks in trials.swings if ticks < lost), default=0)
    while lost - held > 1:
        middle = (held + lost) // 2
        held, lost = (middle, lost) if trials.is_stable(middle) else (held, middle)
    return Clearing(trials.swings[lost].outcome, held / _TICKS_PER_S, len(trials.swings), trials.swings[lost])


def _is_only_synchronism(criteria: Criteria) -> bool:
    """Rotor angles tell nothing of the other criteria, so with those no duration is passed over."""
    return set(criteria.criteria) == {"synchronism"}


def _must_hold(lost: int | None, longest: int) -> list[int]:
    """The durations that must be stable for this loss to count as the shortest."""
    if lost is None:
        return [*range(_STRIDE, longest, _STRIDE)]
    return [*range(_STRIDE, lost, _STRIDE), *range(lost - _CLOSE, max(lost - _STRETCH, 0), -_CLOSE)]


class _Change(NamedTuple):
    """From one stable run to another, whose fault is so many ticks longer."""

    ticks: int
    angles_deg: Floats
    """At each moment, of each machine from the mean of all."""
    largest_deg: float
    """In the angle between any two machines."""
    room_deg: float
    """What both runs leave below the limit."""


def _change(one: Swing, other: Swing, ticks: int, limit_deg: float) -> _Change | None:
    """None unless both are stable and sampled, with the same machines running."""
    if one.sampled_deg is None or other.sampled_deg is None or {one.outcome, other.outcome} != {STABLE}:
        return None
    if not np.array_equal(np.isnan(one.sampled_deg[-1]), np.isnan(other.sampled_deg[-1])):
        return None
    moved_deg = other.sampled_deg - one.sampled_deg
    is_running = ~np.isnan(moved_deg)
    angles_deg = np.where(is_running, moved_deg - moved_deg.mean(axis=1, where=is_running, keepdims=True), 0)
    room_deg = limit_deg - max(one.spread_deg, other.spread_deg)
    return _Change(ticks, angles_deg, float(np.ptp(angles_deg, axis=1).max()), room_deg)


def _swing_alike(before: _Change | None, within: _Change | None, after: _Change | None) -> bool:
    """Whether the runs at the two ends of a gap speak for all between them.

    Swings that grow to a loss and shrink again can be alike on its two sides. The gaps beside it then give that away:
    the change is quick before it, or turns back.
    """
    if within is None:
        return False
    at_earlier_pace_deg = before.largest_deg * within.ticks / before.ticks if before else 0.0
    if max(within.largest_deg, at_earlier_pace_deg) >= min(_ALIKE_DEG, within.room_deg):
        return False
    directions = [change.angles_deg for change in (before, within, after) if change]
    return all(np.vdot(one, other) >= 0 for one, other in combinations(directions, 2))


class _Trials:
    """The runs of one fault, by its duration."""

    def __init__(self, start: Start, fault: Disturbance, criteria: Criteria) -> None:
        self.start = start
        self.fault = fault
        self.criteria = criteria
        self.swings: dict[int, Swing] = {}
        horizon_s = start.simulator.horizon_s
        self._moments_s = np.linspace(0, horizon_s, _MOMENTS) if _is_only_synchronism(criteria) else None
        self._changes: dict[tuple[int, int], _Change | None] = {}

    def is_stable(self, ticks: int) -> bool:
        if ticks not in self.swings:
            fault = lasting(self.fault, ticks / _TICKS_PER_S)
            self.swings[ticks] = judged(self.start, fault, self.criteria, moments_s=self._moments_s)
        return self.swings[ticks].outcome == STABLE

    def in_doubt(self, durations: list[int]) -> int | None:
        """The one to try next: the most central in the last gap between two runs that leaves any of them in doubt."""
        gaps = list(pairwise(sorted(self.swings)))
        changes = [None, *map(self._change, gaps), None]
        for at, (low, high) in reversed(list(enumerate(gaps))):
            between = [ticks for ticks in durations if low < ticks < high]
            if between and not _swing_alike(*changes[at : at + 3]):
                return min(between, key=lambda ticks: abs(2 * ticks - low - high))
        return None

    def _change(self, gap: tuple[int, int]) -> _Change | None:
        if gap not in self._changes:
            low, high = gap
            self._changes[gap] = _change(self.swings[low], self.swings[high], high - low, self.criteria.max_spread_deg)
        return self._changes[gap]
