"""The critical clearing time: the duration below which a fault is always stable."""

from dataclasses import dataclass, replace

from engine.transient.faults import Fault
from engine.transient.simulator import Start
from engine.transient.swings import FAILED, STABLE, Swing

# Durations are whole milliseconds. The search climbs in strides, then looks closely below the first loss that it
# finds, since a later swing can be lost after a shorter fault than the first swing survives.
_STRIDE_MS, _CLOSE_MS, _CLEAR_MS = 20, 2, 40


@dataclass(frozen=True)
class Clearing:
    outcome: str
    """Of the shortest fault that is not stable, or `STABLE` if none was found."""
    stable_s: float
    """Every duration tried up to this one is stable. It is 1 ms short of that fault's."""
    runs: int
    limit: Swing | None
    """The swing after that fault."""

    @property
    def cct_s(self) -> float | None:
        """None where the calculation broke down first, and so only a lower bound is known."""
        return None if self.outcome == FAILED else self.stable_s


def critical_clearing_time(start: Start, fault: Fault, longest_s: float = 1.0) -> Clearing:
    """The fault's own duration is ignored."""
    swings: dict[int, Swing] = {}

    def stable(ms: int) -> bool:
        if ms not in swings:
            swings[ms] = start.run(replace(fault, duration_s=ms / 1000))
        return swings[ms].outcome == STABLE

    longest = round(longest_s * 1000)
    lost = next((ms for ms in [*range(1, longest, _STRIDE_MS), longest] if not stable(ms)), None)
    if lost is None:
        return Clearing(STABLE, longest / 1000, len(swings), None)
    ms = lost - _CLOSE_MS
    while ms > max(lost - _CLEAR_MS, 0):
        lost, ms = lost if stable(ms) else ms, ms - _CLOSE_MS
    if lost > 1 and not stable(lost - 1):
        lost -= 1
    return Clearing(swings[lost].outcome, (lost - 1) / 1000, len(swings), swings[lost])
