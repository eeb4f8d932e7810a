"""Users' files as text, and their CSV or XLSX tables as rows of cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from ftfy import guess_bytes

from engine.errors import InputError
from engine.tables.numbers import EITHER_WAY, IN_DOUBT
from engine.tables.workbook import WORKBOOK_START, Fit, Rows, Sheet, check_cell_count, numbered, read_workbook

MAX_BYTES = 50 * 2**20
MAX_TITLE_ROWS = 50
MAX_COLUMNS = 50_000
_OLD_WORKBOOK_START = b"\xd0\xcf\x11\xe0"
_NOTE = "#: "
_NOTES = re.compile(rf"(?:{_NOTE}.*\n)*")


def read_text(name: str, data: bytes) -> str:
    try:
        return without_nuls(guess_bytes(data)[0].removeprefix("\ufeff"))
    except UnicodeDecodeError:
        raise InputError(f"{name} is not a text file, or is cut short.") from None


def without_nuls(text: str) -> str:
    """Programs pad names and files with them. Blanks keep a field's width, and join no two numbers into one."""
    return text.replace("\0", " ")


def refuse_old_workbook(name: str, start: bytes) -> None:
    if start.startswith(_OLD_WORKBOOK_START):
        raise InputError(f"{name} is an old or password-protected workbook. Save it as XLSX or CSV.")


def read_sheet(name: str, data: bytes, fit: Fit | None = None) -> Sheet:
    """A CSV file, or the sheet of a workbook that fits best."""
    if len(data) > MAX_BYTES:
        raise InputError(f"{name} is over the limit of {MAX_BYTES // 2**20} MB for a table.")
    refuse_old_workbook(name, data)
    is_workbook = data.startswith(WORKBOOK_START)
    sheet = read_workbook(name, data, fit) if is_workbook else _text_sheet(name, read_text(name, data))
    if not sheet.rows:
        raise InputError(f"{name} is empty.")
    if max(map(len, sheet.rows)) > MAX_COLUMNS:
        raise InputError(f"{name} is over the limit of {MAX_COLUMNS:,} columns.")
    return sheet


def read_rows(name: str, data: bytes) -> Rows:
    """The rows that hold anything, with their cells trimmed. Of a workbook, the first visible sheet that has any."""
    return read_sheet(name, data).rows


def _text_sheet(name: str, text: str) -> Sheet:
    notes, text = split_notes(text)
    separator, text = find_separator(name, text)
    check_cell_count(name, text.count(separator) + max(text.count("\n"), text.count("\r")))
    rows, row_numbers = numbered(split_cells(name, io.StringIO(text, newline=""), separator))
    return Sheet(rows, notes, mark_beside(separator), row_numbers)


def mark_beside(separator: str) -> str | None:
    """Spreadsheets separate by semicolons where the comma is the decimal mark, and a point groups thousands."""
    return IN_DOUBT if separator == ";" else None


def split_cells(name: str, lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    try:
        yield from csv.reader(lines, delimiter=separator, skipinitialspace=True)
    except csv.Error as error:
        raise InputError(f"{name} cannot be read as CSV: {error}. Is a quotation mark left open?") from None


def find_separator(name: str, text: str) -> tuple[str, str]:
    """The separator, and the text without Excel's own hint, "sep=;", which may be its first line."""
    if hint := re.match(r"sep=([,;\t|])\s*\n", text):
        return hint[1], text[hint.end() :]
    head = list(islice(io.StringIO(text, newline=""), 2 * MAX_TITLE_ROWS))

    def regularity(separator: str) -> int:
        widths = Counter(len(row) for row in split_cells(name, head, separator) if len(row) > 1)
        return max(widths.values(), default=0)

    return max("\t;,|", key=regularity), text


def padded(row: list[str], width: int, number: int | None = None) -> list[str]:
    """The row at the header's width."""
    if len(row) == width:
        return row
    if any(cell.strip() for cell in row[width:]):
        start = f"starts “{', '.join(row[:3])[:80]}”"
        which = f"Row {number}, which {start}," if number else f"The row that {start}"
        raise InputError(
            f"{which} has more cells than the header's {width}. "
            "Name every column, and put quotation marks around a cell that holds the separator."
        )
    return row[:width] + [""] * (width - len(row))


def as_text(sheet: Sheet) -> str:
    """How a study's parameters hold a table: its notes, then its rows. `read_sheet` reads the same from it."""
    text = io.StringIO()
    text.writelines(f"{_NOTE}{' '.join(note.split())}\n" for note in sheet.notes)
    rows = _with_empty_rows(sheet)
    if sheet.mark == ".":  # A fourth decimal place shows that the point of 1.234 groups no thousands.
        rows = ([_with_fourth_place(cell) for cell in row] for row in rows)
    csv.writer(text, delimiter=";" if sheet.mark == IN_DOUBT else "\t", lineterminator="\n").writerows(rows)
    return text.getvalue()


def _with_empty_rows(sheet: Sheet) -> Iterator[list[str]]:
    """So that each row keeps its number."""
    above = 0
    for number, row in zip(sheet.row_numbers, sheet.rows, strict=True):
        yield from [[]] * (number - above - 1)
        yield row
        above = number


def _with_fourth_place(cell: str) -> str:
    number = EITHER_WAY.match(cell)
    return f"{number[0]}0{cell[number.end() :]}" if number and "." in cell else cell


def split_notes(text: str) -> tuple[list[str], str]:
    """The notes that `as_text` wrote, and the rest."""
    rest = _NOTES.sub("", text, count=1) if text.startswith(_NOTE) else text
    return [line.removeprefix(_NOTE) for line in text[: len(text) - len(rest)].splitlines()], rest
