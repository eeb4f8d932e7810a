"""Reads a series from a user's table of loads, outputs, setpoints and statuses."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from engine.arrays import Floats
from engine.errors import InputError
from engine.grid.series import HOURS_A_DAY, MAX_HOURS, Heading, Series, Times
from engine.tables.headings import PER_UNIT, PERCENT, loose_key, unit_key
from engine.tables.layout import quoted
from engine.tables.numbers import is_number
from engine.tables.table import Table, find_header, header_fit
from engine.tables.tabular import read_sheet
from engine.tables.ticks import chooses_rows, chosen_rows, refuse_ticks
from engine.tables.times import read_times
from engine.tables.workbook import Rows

_TIME = re.compile(r"(?:date|time|stamp|hour|ending|day|month|year|period|utc|local|[\W_])*", re.IGNORECASE)
# Words under these would change what a row's numbers mean.
_QUALIFIER = re.compile(r"(area|zone|bus|gen|generator|unit|element|quantity)s?( name| id)?")
_DIGIT = re.compile(r"\d")
_UNITS = ("mw", "mvar", PER_UNIT, PERCENT)
# A column in per cent that never passes this more likely holds fractions.
_MAX_FRACTION = 2.0
_ADVICE = "Head each column total, area.2, zone.7, bus.14, bus.14.load_mvar, gen.30-1, gen.30-1.status or the like."
_STATUS_WORDS = dict.fromkeys(("true", "on", "in", "yes", "closed"), "1") | dict.fromkeys(
    ("false", "off", "out", "no", "open"), "0"
)
_MIDNIGHT = re.compile(r"(?<=[ T])24(?=:00)")


def read_series_table(filename: str, data: bytes) -> tuple[Series, list[str]]:
    """With notes for the user."""
    sheet = read_sheet(filename, data, profile_fit)
    if (header_row := find_header(sheet.rows, _score)) is None:
        raise InputError(f"The profile has no header with numbers below it. {_ADVICE}")
    table = Table(filename, sheet, header_row)
    headings = {at: heading for at, heading in enumerate(table.header) if not _TIME.fullmatch(heading[:200])}
    known = {at: parsed for at, heading in headings.items() if (parsed := Heading.parse(heading))}
    choices = [at for at, heading in headings.items() if at not in known and chooses_rows(heading)]
    _check_remarks(table, [at for at in headings if at not in known and at not in choices])
    table.keep_rows(chosen_rows(table, choices))
    if not 0 < len(table.rows) <= MAX_HOURS:
        raise InputError(f"The profile has {len(table.rows):,} rows. It needs 1 to {MAX_HOURS:,}.")
    table.refuse_errors(known)
    timing = [at for at in range(len(table.header)) if at not in headings]
    _check_times(table, timing)
    units, values = zip(*(_column(table, at, heading) for at, heading in known.items()), strict=True)
    names = np.array([table.header[at] for at in known])
    return Series(names, np.array(units), np.column_stack(values), _times(table, timing)), table.notes


def profile_fit(rows: Rows) -> int:
    return header_fit(rows, _score)


def _score(row: list[str]) -> int:
    named = sum(bool(Heading.parse(cell)) for cell in row)
    if not named or any(map(is_number, row)):
        return 0
    return named + any(cell and _TIME.fullmatch(cell[:200]) for cell in row)


def _check_times(table: Table, columns: list[int]) -> None:
    """Among rows that have a time, one with none may be a total, whatever it is called."""
    timed = [[bool(_DIGIT.search(cell)) for cell in table.columns[at]] for at in columns]
    usual = {at: np.array(rows) for at, rows in zip(columns, timed, strict=True) if 2 * sum(rows) > len(rows)}
    if not usual:
        return
    odd = ~np.any(list(usual.values()), axis=0)
    for at, rows in usual.items():
        odd |= ~rows & np.array(list(map(bool, table.columns[at])))
    if odd.any():
        row = int(odd.argmax())
        raise InputError(
            f"Row {table.row_numbers[row]} of the profile, {quoted(table.rows[row])}, has no time as the "
            "others have. Remove it if it is a total, or else give it one."
        )


def _check_remarks(table: Table, columns: list[int]) -> None:
    """A column that sets nothing must hold nothing but remarks."""
    for at in columns:
        cells = list(filter(None, table.columns[at]))
        if cells and (_QUALIFIER.fullmatch(loose_key(table.header[at])) or 2 * sum(map(is_number, cells)) > len(cells)):
            raise InputError(f"The profile's column “{table.header[at][:80]}” is not understood. {_ADVICE}")
    refuse_ticks(table, columns, "include")


def _column(table: Table, at: int, parsed: Heading) -> tuple[str, Floats]:
    if parsed.setting:
        return "", _setting(table, at, parsed.setting)
    heading = table.header[at]
    unit = table.layout.unit(at) if parsed.has_unit else unit_key(table.layout.units_row[at])
    has_signs = bool(table.percent_cell(at))
    unit = unit or (PERCENT if has_signs else "mw")
    if unit not in _UNITS:
        raise InputError(f"The profile's {heading} is in “{table.layout.units_row[at][:40]}”. Give MW, Mvar, pu or %.")
    values = table.numbers(at, unit)
    if (unusable := ~(abs(values) < 1e9)).any():
        raise InputError(f"The profile has no usable value for {heading} in {table.place(int(unusable.argmax()))}.")
    if unit == PERCENT and not has_signs and 0 < (most := abs(values).max()) <= _MAX_FRACTION:
        raise InputError(
            f"The profile's {heading} is at most {most:g}, which may be {most:g}% or {100 * most:g}%. "
            "Write a % sign in its cells, or end the heading in “pu” for fractions."
        )
    return unit, values


def _setting(table: Table, at: int, setting: str) -> Floats:
    if setting != "status":
        values = table.numbers(at, table.layout.unit(at, f"x.{setting}"))
        # A historian writes a setpoint of 0 for a unit that is off.
        return np.where((values == 0) & (setting == "vm_set_pu"), np.nan, values)
    values = table.numbers(at, "", [_STATUS_WORDS.get(cell.lower(), cell) for cell in table.columns[at]])
    if (missing := np.isnan(values)).any():
        raise InputError(f"The profile has no {table.header[at]} in {table.place(int(missing.argmax()))}. Give 0 or 1.")
    return values


def _times(table: Table, columns: list[int]) -> Times:
    """From a column of time stamps, from a date beside a time or an hour, or from a year, a month and a day."""
    cells = {loose_key(table.header[at]): table.columns[at] for at in columns if any(table.columns[at])}
    dates = [column for column in cells.values() if not is_number(column[0]) or len(column[0]) >= 8]
    clocks = [column for column in dates if ":" in column[0][:3]]
    dates = [column for column in dates if column not in clocks and _DIGIT.search(column[0])]
    if {"year", "month", "day"} <= set(cells) and not dates:
        dates = [list(map("{}-{:0>2}-{:0>2}".format, cells["year"], cells["month"], cells["day"]))]
    counted = [column for heading, column in cells.items() if heading not in ("year", "month", "day")]
    try:
        for date in dates[:1]:
            times = _stamps(list(map("{} {}".format, date, clocks[0])) if clocks else date, table.row_numbers)
            return times if (times != times.astype("datetime64[D]")).any() else times + _hours_of_day(counted)
    except InputError as error:
        table.notes.append(f"The times were not read, so every {HOURS_A_DAY} rows count as a day. {error}")
    return np.full(len(table.rows), "NaT", "datetime64[s]")


def _stamps(cells: Sequence[str], row_numbers: Sequence[int]) -> Times:
    """Hours that end at 1:00 to 24:00 belong to the day on which they start."""
    times = read_times([_MIDNIGHT.sub("00", cell) for cell in cells], row_numbers=row_numbers)
    stamps = np.array([time.replace(tzinfo=None) for time in times], "datetime64[s]")
    if (ends_day := np.array([bool(_MIDNIGHT.search(cell)) for cell in cells])).any():
        step = min([np.timedelta64(1, "h"), *np.diff(np.unique(stamps))])
        stamps += ends_day * np.timedelta64(1, "D") - step
    return stamps


def _hours_of_day(columns: list[Sequence[str]]) -> np.timedelta64:
    """From the first column that counts them, from 0 to 23 or from 1 to 24."""
    for cells in columns:
        with suppress(ValueError, OverflowError):
            hours = np.array(cells, np.int64)
            if hours.min() >= 0 and hours.max() <= HOURS_A_DAY:
                starts: np.timedelta64 = (hours - (hours.max() == HOURS_A_DAY)).clip(min=0) * np.timedelta64(1, "h")
                return starts
    return np.timedelta64(0, "h")
