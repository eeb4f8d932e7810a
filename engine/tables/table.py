"""The one way from a user's sheet to its header and its data. docs/reference/tables.md describes it."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import compress, zip_longest
from operator import itemgetter

import pyarrow as pa

from engine.arrays import Floats
from engine.errors import InputError, name_some
from engine.tables.layout import HEAD_ROWS, Layout
from engine.tables.numbers import ERRORS, cell_name, decimal_mark, is_number, parse_numbers, percent_note
from engine.tables.tabular import MAX_TITLE_ROWS, padded
from engine.tables.workbook import MAX_CELLS, Rows, Sheet

Score = Callable[[list[str]], int]
"""How many of a row's cells are headings that a reader knows: 0 if the row cannot be its header."""


def find_header(rows: Rows, score: Score) -> int | None:
    """The first row of the best score. A title may score too, but then the header follows it."""
    scores = [score(row) for row in rows[:MAX_TITLE_ROWS]]
    if not any(scores):
        return None
    at = scores.index(max(scores))
    while scores[at + 1 : at + 2] == [scores[at]]:
        at += 1
    return at


def header_fit(rows: Rows, score: Score) -> int:
    """A sheet's `Fit`. A cover sheet may name the columns, but has no numbers under them."""
    if (at := find_header(rows, score)) is None or at == len(rows) - 1:
        return 0
    has_numbers = any(is_number(cell) for row in rows[at + 1 : at + 4] for cell in row)
    return 2 * score(rows[at]) + has_numbers


def error_note(cells: Iterable[str]) -> str:
    return f"Spreadsheet errors count as missing values: {name_some(cells)}."


def unread_note(headings: Iterable[str]) -> str:
    return f"Columns not read: {name_some(headings)}."


class Table:
    """The columns under a sheet's header, without its titles, its row of units and its totals."""

    def __init__(self, name: str, sheet: Sheet, header_row: int) -> None:
        self.name = name
        self._sheet_mark = sheet.mark
        width = max(place for place, cell in enumerate(sheet.rows[header_row], 1) if cell)
        if (len(sheet.rows) - header_row) * width > MAX_CELLS:
            raise InputError(f"{name} is over the limit of {MAX_CELLS:,} cells, counting the empty ones.")
        self.header = sheet.rows[header_row][:width]
        numbers = sheet.row_numbers[header_row + 1 :]
        rows = [padded(row, width, number) for row, number in zip_longest(sheet.rows[header_row + 1 :], numbers)]
        self.layout = Layout(name, self.header, rows[:HEAD_ROWS])
        del rows[: self.layout.has_units_row]
        others = self.layout.other_rows(
            len(rows), rows.__getitem__, lambda at: pa.array([row[at] for row in rows], pa.string())
        )
        self.rows = [row for place, row in enumerate(rows) if place not in others]
        numbers = numbers[self.layout.has_units_row :]
        self.row_numbers = [number for place, number in enumerate(numbers) if place not in others]
        """As the sheet numbers them, if it does."""
        self.notes = [*sheet.notes, *self.layout.notes]
        """For the user: which sheet was read, and what was passed over."""

    @cached_property
    def columns(self) -> list[Sequence[str]]:
        return [tuple(map(itemgetter(at), self.rows)) for at in range(len(self.header))]

    def keep_rows(self, chosen: Sequence[bool]) -> None:
        if not all(chosen):
            self.rows = list(compress(self.rows, chosen))
            self.row_numbers = list(compress(self.row_numbers, chosen))
            del self.columns

    def place(self, row: int) -> str:
        """In words, where one of `rows` is in the sheet."""
        return f"row {self.row_numbers[row]}" if self.row_numbers else ""

    def cell_name(self, at: int, row: int) -> str:
        return cell_name(self.header[at], self.place(row), self.rows[row][at])

    @cached_property
    def _mark(self) -> str | None:
        if self._sheet_mark == ".":
            return "."
        numeric = (cells for cells in self.columns if any(map(is_number, cells[:HEAD_ROWS])))
        return decimal_mark(numeric) or self._sheet_mark

    def numbers(self, at: int, unit: str | None = None, cells: Sequence[str] | None = None) -> Floats:
        """A column, or the `cells` that a reader has made of it. NaN where a value is missing."""
        heading = self.header[at]
        cells = self.columns[at] if cells is None else cells
        unit = self.layout.unit(at) if unit is None else unit
        if not unit and (cell := self.percent_cell(at)):
            self.notes.append(percent_note(heading, cell))
        return parse_numbers(cells, heading, self._mark, self.place, unit)

    def percent_cell(self, at: int) -> str:
        """The column's first cell in per cent, if it has any."""
        cells = self.columns[at]
        return next((cell for cell in cells if cell.endswith("%")), "") if "%" in "".join(cells) else ""

    def errors(self, columns: Iterable[int]) -> list[str]:
        """The cells in these columns that hold a spreadsheet's error, such as #REF!, in words."""
        found = []
        for at in columns:
            whole = "".join(self.columns[at])
            if "#" in whole or "Err:" in whole:
                cells = enumerate(self.columns[at])
                found += [self.cell_name(at, row) for row, cell in cells if cell.lower() in ERRORS]
        return found

    def refuse_errors(self, columns: Iterable[int]) -> None:
        """For a table that can have no missing values."""
        if errors := self.errors(columns):
            raise InputError(f"{self.name} has spreadsheet errors in place of values: {name_some(errors)}.")

    def note_unread(self, columns: Iterable[int]) -> None:
        if headings := [self.header[at][:80] for at in columns if self.header[at]]:
            self.notes.append(unread_note(headings))
