"""Snapshots from users' tables: a column for each measurement and a row for each state, or a list of one state."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice, zip_longest

from engine.errors import InputError
from engine.tables.headings import heading_key, is_unit, loose_key, split_brackets
from engine.tables.numbers import ERRORS
from engine.tables.quality_flags import find_flags
from engine.tables.row_names import naming_columns, row_names
from engine.tables.spelling import Spelling, is_plain_number
from engine.tables.table import Table, error_note, find_header, header_fit, unread_note
from engine.tables.tabular import MAX_TITLE_ROWS, read_sheet
from engine.tables.workbook import Rows

MAX_ROWS = 100_000
_MAX_LIST_COLUMNS = 10
_TIME_HEADING = re.compile(
    r"(?P<part>date[ /]?time|time ?stamp|time|occurred at|date)(?: (?P<zone>utc|gmt|local))?", re.IGNORECASE
)
_ZONE_HEADINGS = ("time zone", "timezone", "tz", "utc offset")
_STATUS_WORDS = {"true": "1", "false": "0"}
_DIGIT = re.compile(r"\d")
# As people type a list: "name = value", "name: value" or "name value".
_TYPED_PAIR = re.compile(r"^ *+(?:([^=\t\n,;]{1,200})=|([^\s,;:]{1,200})[: ]) *([^\s;=]+) *\r?$", re.MULTILINE)


@dataclass(frozen=True)
class SnapshotTable:
    snapshots: list[dict[str, float | str]]
    """NaN where a cell is empty."""
    times: list[str] | None
    """As they are written, if there is a column of them."""
    others: dict[str, Sequence[str]]
    """The cells of the columns that are not among the names, by heading."""
    zones: Sequence[str] = ()
    """Each time's zone, as the heading or a column of zones writes it. Empty if the table does not say."""
    notes: list[str] = field(default_factory=list)
    row_numbers: Sequence[int] = ()
    """As the sheet numbers its rows. Empty for a list of one state."""
    names: list[str] | None = None
    """What the table calls each state, if it does."""
    name_headings: Sequence[str] = ()
    """Those of the `others` that give the names."""

    @property
    def origins(self) -> Iterator[dict[str, int | str | None]]:
        """For each snapshot, the `row`, `name` and `time` by which the user knows it. None where the table has none."""
        for _, row, name, time in zip_longest(self.snapshots, self.row_numbers, self.names or (), self.times or ()):
            yield {"row": row, "name": name, "time": time}

    @property
    def unread(self) -> list[str]:
        """The headings of the columns that hold neither readings, names nor flags."""
        used = {*self.flags, *self.name_headings}
        return [heading[:80] for heading in self.others if heading not in used]

    @property
    def warnings(self) -> list[str]:
        unread = self.unread
        return self.notes + [unread_note(unread)] * bool(unread)

    @property
    def flags(self) -> dict[str, str]:
        """By the heading of each column of quality flags, what it flags."""
        return find_flags(self.others, [*self.snapshots[0], *self.others])


def read_snapshot_table(
    filename: str, data: bytes, names: Iterable[str], statuses: Container[str] = (), nominal: Container[str] = ()
) -> SnapshotTable:
    """Reads the columns with these names. `statuses` are those that stand for a `.status`.

    The values of the `nominal` ones stay text.
    """
    names = list(names)
    spelling = Spelling(names)
    sheet = read_sheet(filename, data, lambda rows: _fit(rows, spelling, nominal))
    if listed := _list_as_table(sheet.rows, spelling):
        sheet = replace(sheet, rows=listed, row_numbers=())
    header_row = 0 if listed else find_header(sheet.rows, spelling.count)
    header = [] if header_row is None else sheet.rows[header_row]
    if doubts := spelling.doubts(header):
        raise InputError(f"In {filename}, {doubts[0]}")
    read = spelling.columns(header)
    if header_row is None or not read:
        raise InputError(f"{filename} names none of the measurements, such as {', '.join(names[:3])}.")
    table = Table(filename, sheet, header_row)
    if not 0 < len(table.rows) <= MAX_ROWS:
        raise InputError(f"{filename} has {len(table.rows):,} rows below its header. It needs 1 to {MAX_ROWS:,}.")
    if twice := [name for name, count in Counter(read.values()).items() if count > 1]:
        raise InputError(f"{filename} has {twice[0]} more than once.")
    if errors := table.errors(read):
        table.notes.append(error_note(errors))
    values = [
        ["" if cell.lower() in ERRORS else cell for cell in table.columns[at]]
        if name in nominal
        else _readings(table, at, name, name in statuses or name.endswith(".status"), spelling)
        for at, name in read.items()
    ]
    unread = [at for at in range(len(table.header)) if at not in read]
    times, zones = _take_times(table, unread)
    others = {table.header[at]: table.columns[at] for at in unread if table.header[at]}
    snapshots = [dict(zip(read.values(), row, strict=True)) for row in zip(*values, strict=True)]
    naming = naming_columns(table, unread)
    return SnapshotTable(
        snapshots,
        times,
        others,
        zones,
        table.notes,
        table.row_numbers,
        names=row_names(table, naming) or None,
        name_headings=[table.header[at] for at in naming],
    )


def read_pasted(text: str, names: Iterable[str], nominal: Container[str] = ()) -> SnapshotTable:
    pairs = _TYPED_PAIR.sub(lambda pair: f"{pair[1] or pair[2]}\t{pair[3]}", text)
    return read_snapshot_table("The pasted text", pairs.encode(), names, nominal=nominal)


def _fit(rows: Rows, spelling: Spelling, nominal: Container[str]) -> int:
    """A key to the columns lists their names too, but with no values."""
    with suppress(InputError):
        if listed := _list_as_table(rows, spelling):
            pairs = zip(listed[0], listed[-1], strict=True)
            valued = [name for name, value in pairs if value and (is_plain_number(value) or name in nominal)]
            return 2 * spelling.count(valued)
    return header_fit(rows, spelling.count)


def _list_as_table(rows: Rows, spelling: Spelling) -> Rows | None:
    """A list of names and values as a table of one row. None if the names are not down the first column."""
    rows, units = _names_and_values(rows, spelling)
    if any(spelling.count(row) > 1 for row in rows[:MAX_TITLE_ROWS]):
        return None
    named = [row for row in rows if spelling.count(row[:1])]
    if len(named) < 2 and not any(re.match(r"[-+.\d]", cell) for row in named for cell in row[1:2]):
        return None
    if len(named) > 1 and all(row == named[0] for row in named) and not _DIGIT.match("".join(named[0][1:2])):
        return None  # A header, repeated.
    if crowded := [row[0] for row in named if any(row[2:])]:
        raise InputError(f"{crowded[0]} has more than one value. For several states, give each measurement a column.")
    listed = rows[rows.index(named[0]) :]
    headings = [f"{row[0]} ({units[row[0]]})" if row[0] in units else row[0] for row in listed]
    return [headings, [row[1] if len(row) > 1 and row[0] else "" for row in listed]]


def _names_and_values(rows: Rows, spelling: Spelling) -> tuple[Rows, dict[str, str]]:
    """Of a list that has a column headed "value", its names and that column. Other rows stay as they are.

    Each further heading becomes a name with no value, so that it is reported like a table's unknown column.
    The state's time is the first in its column. Also gives the units, by name, from a column headed "unit".
    """
    for at, row in enumerate(rows[:MAX_TITLE_ROWS]):
        if spelling.count(row):
            break
        headings = [heading_key(cell) for cell in row[:_MAX_LIST_COLUMNS]]
        if "value" in headings:
            width = max(place for place, cell in enumerate(row, 1) if cell)
            if any(any(below[width:]) for below in rows[at:]):
                break
            columns = list(islice(zip_longest(*rows[at:], fillvalue=""), _MAX_LIST_COLUMNS))
            names = max(columns, key=spelling.count)
            used = ("", "value", "unit", "units", heading_key(names[0]))
            further = [[heading, ""] for heading in row if heading_key(heading) not in used and not _timing(heading)]
            further += [[heading, next(filter(None, cells), "")] for heading, *cells in columns if _timing(heading)]
            stated = [column for column in columns if heading_key(column[0]) in ("unit", "units")]
            units = {name: unit for column in stated for name, unit in zip(names, column, strict=True) if is_unit(unit)}
            return [*map(list, zip(names, columns[headings.index("value")], strict=True)), *further], units
    return rows, {}


def _readings(table: Table, at: int, name: str, is_status: bool, spelling: Spelling) -> list[float]:
    """Historians write words such as "Bad" or "Comm Fail" where they have no reading."""
    words = _STATUS_WORDS if is_status else {}
    cells = list(table.columns[at])
    for row in [row for row, cell in enumerate(cells) if not cell[-1:].isdigit() and cell]:
        if spelling.find(cells[row]):
            cell = table.cell_name(at, row)
            raise InputError(f"In {cell} starts a table with other columns. Give {table.name} one header.")
        if len(cells[row]) > 1 and is_unit(cells[row]):
            cell = table.cell_name(at, row)
            raise InputError(f"In {cell} is a unit among the readings. Put the units just below the header.")
        if not _DIGIT.search(cells[row]):
            cells[row] = words.get(cells[row].lower(), "")
    numbers: list[float] = table.numbers(at, table.layout.unit(at, name), cells).tolist()
    return numbers


def _timing(heading: str) -> tuple[str, str] | None:
    """Of a heading of times: "date" or "time", and the zone that it names."""
    words, bracketed = split_brackets(heading)
    if not (found := _TIME_HEADING.fullmatch(loose_key(words))):
        return None
    return "date" if found["part"] == "date" else "time", found["zone"] or bracketed


def _take_times(table: Table, unread: list[int]) -> tuple[list[str] | None, Sequence[str]]:
    """The times and their zones. Takes their columns out of `unread`."""
    parts: dict[str, int] = {}
    zones: Sequence[str] = ()
    for at in list(unread):
        if (timing := _timing(table.header[at])) and timing[0] not in parts:
            parts[timing[0]] = at
            if zone := timing[1] or table.layout.units_row[at].strip("-()[]"):
                zones = [zone] * len(table.rows)
            unread.remove(at)
    for at in list(unread):
        if parts and loose_key(table.header[at]) in _ZONE_HEADINGS:
            zones = table.columns[at]
            unread.remove(at)
    columns = [table.columns[parts[part]] for part in ("date", "time") if part in parts]
    return [" ".join(cells) for cells in zip(*columns, strict=True)] if columns else None, zones
