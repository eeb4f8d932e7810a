"""What a study of transfer limits says of its result."""

from dataclasses import dataclass, replace

from engine.errors import name_some
from engine.results import MAX_BASIS
from engine.voltage.screen import MISS_MW
from engine.voltage.transfer.bounds import CAUSE_WORDS, Cause
from engine.voltage.transfer.exact import TransferLimit
from engine.voltage.transfer.settings import TransferLimitsSettings
from engine.voltage.transfer.validation import Gain


@dataclass(frozen=True)
class ScreenSummary:
    outages: int
    shortlisted: int
    """How many of them every state tried."""
    checked: int
    """In how many states it was held against every outage's curve."""
    misses: int
    """In how many of those it overstated the limit by more than `miss_mw`."""
    miss_mw: float = MISS_MW


@dataclass(frozen=True, kw_only=True)
class TransferSummary:
    assumptions: str
    causes: list[Cause]
    today: TransferLimit
    """Of the case itself."""
    gain: Gain
    screen: ScreenSummary
    risk_pct: float
    offset_mw: float
    equations: int
    states: int
    """How many were drawn."""
    unsolved: int
    """How many of them had no solution before any contingency."""
    held_out: int
    """How many the figures of `gain` are of."""
    uncovered: list[str]
    """Outages that the case does not survive with any load in the sink."""
    kept: str
    """Which outages of a long list were kept. Empty if all were."""


def basis_of(settings: TransferLimitsSettings, outages: int, left_out: int, faults: str) -> str:
    causes = " or ".join(CAUSE_WORDS[cause] for cause in settings.counted_causes)
    kept = f"Another {left_out:,}, which matter less in the case, are not covered. " if left_out else ""
    basis = (
        f"Whether the flow into {name_some(settings.sink)} is within its limit against {causes} after any of "
        f"{outages:,} outages, at a risk of {settings.risk_pct:g}%. {kept}{faults}{' ' * bool(faults)}"
        f"{replace(settings, sink=('the sink',)).describe_stress()}"
    )
    return basis if len(basis) <= MAX_BASIS else f"{basis[: MAX_BASIS - 1]}…"
