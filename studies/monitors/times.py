"""Time stamps in UTC. One with no zone is in the server's."""

from collections.abc import Sequence
from datetime import UTC, datetime

from django.utils import timezone

from engine.tables import times


def read_time(written: object) -> datetime | None:
    time = times.read_time(written)
    return time and _in_utc(time)


def read_times(cells: Sequence[str], zones: Sequence[str] = (), row_numbers: Sequence[int] = ()) -> list[datetime]:
    return [_in_utc(time) for time in times.read_times(cells, zones, row_numbers)]


def _in_utc(time: datetime) -> datetime:
    return (time if time.tzinfo else timezone.make_aware(time)).astimezone(UTC)
