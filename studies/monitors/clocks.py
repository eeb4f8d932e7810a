"""What the time stamps of a feed's last post show of its clock."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.utils import timezone

from studies.core.durations import duration

# A snapshot stamped in the future would hide the real ones until then.
CLOCK_SLACK = timedelta(seconds=30)
_ZONE_STEP_S = 1800
_ZONE_TOLERANCE_S = 120
_WIDEST_ZONES_S = 26 * 3600


@dataclass(frozen=True)
class ClockFault:
    """Snapshots that are stale by the time that they arrive, or are refused as too far ahead."""

    arrived_at: datetime
    offset_s: float
    """The time stamp less the time of arrival."""
    is_current: bool
    """Whether such snapshots still arrive."""

    @property
    def brief(self) -> str:
        offset = f"{duration(abs(self.offset_s))} {'ahead' if self.offset_s > 0 else 'ago'}"
        if self.is_current:
            return f"Snapshots arrive, but are stamped {offset}"
        return f"No snapshot for {duration((timezone.now() - self.arrived_at).total_seconds())}"

    @property
    def warning(self) -> str:
        side = "later, so it was refused" if self.offset_s > 0 else "earlier"
        text = (
            f"The last snapshot arrived at {timezone.localtime(self.arrived_at):%F %T %Z}, but was stamped "
            f"{duration(abs(self.offset_s))} {side}. Check the feed's clock and time zone."
        )
        if not self._is_like_a_zone:
            return text
        zone = timezone.get_current_timezone_name()
        return f"{text} The time zone is the likely cause: a time with no offset is read as {zone}."

    @property
    def _is_like_a_zone(self) -> bool:
        size = abs(self.offset_s)
        nearest = _ZONE_STEP_S * round(size / _ZONE_STEP_S)
        return 0 < nearest <= _WIDEST_ZONES_S and abs(size - nearest) <= _ZONE_TOLERANCE_S
