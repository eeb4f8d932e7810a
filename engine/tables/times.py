"""Time stamps, as feeds send them and as tables hold them. One with no zone is left without."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from itertools import zip_longest
from zoneinfo import ZoneInfo

from dateutil import parser  # type: ignore[import-untyped]

from engine.errors import InputError

_EPOCH = re.compile(r"\d{10}(\.\d+)?|(\d{13})(\.\d+)?")
_YEAR_LAST = re.compile(r"(\d{1,2})([./-])(\d{1,2})\2(\d{4}|\d{2})\b")
_COMPACT = re.compile(r"((?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d)([0-2]\d(?:[0-5]\d){0,2})")
_OFFSET = re.compile(r"(?:UTC|GMT)? ?([+-])(\d\d?)(?::?(\d\d))?", re.IGNORECASE)
# A heading may give the format of its times in place of a zone.
_NO_ZONE = re.compile(r"local( time)?|iso ?(8601)?|epoch|unix|m?s|(?=.*(hh|yy|dd))[ymdhsT\W]+|", re.IGNORECASE)
_CLOCK = r"(?:[-_ T/.,]{0,3}(?:HE|H)?(?P<hour>\d\d|\d(?!\d))(?:[-_:.h]?(?P<minute>[0-5]\d)(?:[-_:.]?[0-5]\d)?)?)?(?!\d)"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAMED_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]{{0,6}}"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_WITHIN = [
    re.compile(rf"(?<!\d){date}{_CLOCK}(?: ?(?P<half>[ap])m\b)?", re.IGNORECASE)
    for date in (
        rf"{_YEAR}[-_./]?(?P<month>0[1-9]|1[0-2])[-_./]?(?P<day>[0-3]\d)",
        rf"(?P<day>\d\d?)[-_ ]?{_NAMED_MONTH}[-_ ]?{_YEAR}",
        rf"{_NAMED_MONTH}[-_ ]?(?P<day>\d\d?),?[-_ ]{_YEAR}",
    )
]
_YEARS = range(1970, 3000)


def read_time(written: object, zone: tzinfo | None = None) -> datetime | None:
    """ISO 8601, or seconds or milliseconds since 1970. None if it is neither."""
    text = str(written).strip()
    if epoch := _EPOCH.fullmatch(text):
        return datetime.fromtimestamp(float(text) / (1000 if epoch[2] else 1), UTC)
    with suppress(ValueError):
        return _in_zone(datetime.fromisoformat(text), zone)
    return None


def read_times(cells: Sequence[str], zones: Sequence[str] = (), row_numbers: Sequence[int] = ()) -> list[datetime]:
    """A table's column, which may also have dates as people write them. `zones` are for those that state none."""
    day_first = _is_day_first(cells)
    # 2026031414 is also a count of seconds, but few of those look like a date.
    compact = 2 * sum(bool(_COMPACT.fullmatch(cell)) for cell in cells) > len(cells)
    times = []
    for row, (cell, written) in enumerate(zip_longest(cells, zones, fillvalue="")):
        zone = _zone(written)
        if compact:
            time = read_time(f"{cell[:8]}T{cell[8:]}", zone)
        else:
            time = read_time(cell, zone) or _spelled(cell, day_first and bool(_YEAR_LAST.match(cell)), zone)
        if time is None:
            place = f"Row {row_numbers[row]}" if row_numbers else f"Data row {row + 1}"
            raise InputError(f"{place}: “{cell[:40]}” is not a date and time. Write it as 2030-01-31 14:05:00.")
        times.append(time)
    return times


def time_within(text: str) -> datetime | None:
    """The date and time in a name or a title, such as se_20300131_1400.raw. The year is first, or the month a word."""
    for found in (found for pattern in _WITHIN for found in pattern.finditer(text)):
        month = found["month"].lower()
        hour = int(found["hour"] or 0)
        if found["half"]:
            hour = hour % 12 + 12 * (found["half"].lower() == "p")
        with suppress(ValueError):
            day = datetime(
                int(found["year"]), _MONTHS.index(month) + 1 if month in _MONTHS else int(month), int(found["day"])
            )
            return day + timedelta(hours=hour, minutes=int(found["minute"] or 0)) if hour <= 24 else day
    return None


@lru_cache(maxsize=64)
def _zone(written: str) -> tzinfo | None:
    """None for local time. Abbreviations such as CST are ambiguous."""
    if _NO_ZONE.fullmatch(written[:100]):
        return None
    if written.upper() in ("UTC", "GMT", "Z"):
        return UTC
    with suppress(ValueError, LookupError, OSError):
        if offset := _OFFSET.fullmatch(written):
            return datetime.strptime(f"{offset[1]}{offset[2]:0>2}{offset[3] or '00'}", "%z").tzinfo
        if "/" in written:
            return ZoneInfo(written)
    raise InputError(f"The time zone “{written[:40]}” is not clear. Write it as UTC, UTC+01:00 or Europe/Oslo.")


def _is_day_first(cells: Sequence[str]) -> bool:
    dates = [date for cell in cells if (date := _YEAR_LAST.match(cell))]
    day_first = any(int(date[1]) > 12 or date[2] == "." for date in dates)
    month_first = any(int(date[3]) > 12 for date in dates)
    if day_first == month_first and (doubtful := [date[0] for date in dates if int(date[1]) != int(date[3])]):
        raise InputError(f"In “{doubtful[0]}”, either the day or the month could be first. Write it as 2030-01-31.")
    return day_first


def _spelled(text: str, day_first: bool, zone: tzinfo | None) -> datetime | None:
    def named(name: str | None, offset: int | None) -> int | None:
        if name and offset != 0:  # Such names are ambiguous, and dateutil would read "UTC+1" as behind UTC.
            raise ValueError(name)
        return offset

    with suppress(ValueError, ArithmeticError):
        # dateutil makes up the parts that are missing, and then its two readings differ.
        first, second = (
            parser.parse(text[:100], dayfirst=day_first, default=datetime(2000 + n, 1 + 2 * n, 1 + n), tzinfos=named)
            for n in (0, 1)
        )
        return _in_zone(first, zone) if first == second and not re.search(r"[A-Z][+-]\d", text) else None
    return None


def _in_zone(time: datetime, zone: tzinfo | None) -> datetime | None:
    if time.year not in _YEARS:
        return None
    return time if time.tzinfo else time.replace(tzinfo=zone)
