"""The search for a clearing time that passes over no duration. It is the baseline of Gridlore's."""

from engine.transient.clearing import Clearing
from engine.transient.criteria import SYNCHRONISM
from engine.transient.disturbances import judged, lasting


def searched_in_full(start, fault, criteria=SYNCHRONISM):
    """Up in strides of 20 ms, down in steps of 2 ms until 40 ms have no loss, and then by halves to 0.1 ms."""
    swings = {}

    def outcome(ticks):
        if ticks not in swings:
            swings[ticks] = judged(start, lasting(fault, ticks / 10_000), criteria)
        return swings[ticks].outcome

    lost = next((ticks for ticks in [1, *range(200, 10_001, 200)] if outcome(ticks) != "stable"), None)
    if lost is None:
        return Clearing("stable", 1.0, len(swings), None)
    ticks = lost - 20
    while ticks > max(lost - 400, 0):
        lost = lost if outcome(ticks) == "stable" else ticks
        ticks -= 20
    held = max(lost - 20, 0)
    while lost - held > 1:
        middle = (held + lost) // 2
        held, lost = (middle, lost) if outcome(middle) == "stable" else (held, middle)
    return Clearing(outcome(lost), held / 10_000, len(swings), swings[lost])
