"""A relay's record, in primary volts and amperes."""

from dataclasses import dataclass
from datetime import datetime

from engine.arrays import Bools, Floats


@dataclass(frozen=True)
class Channel:
    number: int
    """Its place among the analog channels, from 1."""
    name: str
    phase: str
    unit: str
    """V or A. Any other unit is as the file writes it."""
    values: Floats
    """On the primary side. NaN where a sample is missing."""
    ratio: float | None
    """The instrument transformer's, primary over secondary. None if the file gives none."""
    skew_s: float
    """How long after each sample's time this channel was read."""
    clipped: Bools
    """The samples at an end of the recorder's range."""

    def __str__(self) -> str:
        return f"{self.name} (channel {self.number})"


@dataclass(frozen=True)
class Record:
    station: str
    device: str
    frequency_hz: float
    """Nominal."""
    started: datetime | None
    """By the relay's clock, whose zone is not known."""
    triggered: datetime | None
    time_s: Floats
    """From the first sample."""
    channels: tuple[Channel, ...]
    warnings: tuple[str, ...] = ()
