"""One sheet of an XLSX workbook, with each cell as text that means what the spreadsheet shows."""

import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetVisibleEnum

from engine.errors import InputError, name_some
from engine.tables.numbers import UNCALCULATED

MAX_CELLS = 10_000_000
WORKBOOK_START = b"PK\x03\x04"
_MAX_UNPACKED_BYTES = 300 * 2**20
_MAX_INDEX_BYTES = 30 * 2**20
_HEAD_ROWS = 200
_DAMAGE = (
    CalamineError, zipfile.BadZipFile, zlib.error, ElementTree.ParseError, RuntimeError, EOFError, OSError, ValueError,
    LookupError,
)  # fmt: skip

_FILLED_CELL = re.compile(rb"""\sr=["']([A-Za-z]{1,7})(\d{1,10})["'][^<>/]{0,200}>""")
_ADDRESS = re.compile(rb"""\sr=["']([A-Za-z]{1,7})(\d{1,10})["']""")
_NO_VALUE = re.compile(
    rb"<(?:\w+:)?c(\s[^<>]{0,200})><(?:\w+:)?f\b[^<>]{0,200}>(?:[^<>]*+</(?:\w+:)?f>)?"
    rb"(?:<(?:\w+:)?v ?/>|<(?:\w+:)?v></(?:\w+:)?v>)?</(?:\w+:)?c>"
)
_BUILT_IN_PERCENT = {"9", "10"}
# In a number format, these show a % sign without multiplying by 100.
_LITERAL = re.compile(r'"[^"]*"|[\\_*].')

Rows = list[list[str]]
Fit = Callable[[Rows], int]
"""How much a sheet's first rows look like the table that is wanted: 0 for not at all."""


@dataclass(frozen=True)
class Sheet:
    rows: Rows
    """Those that hold anything, with their cells trimmed."""
    notes: list[str] = field(default_factory=list)
    """For the user: which sheet of a workbook this is."""
    mark: str | None = None
    """What the file's form tells of its decimal mark."""
    row_numbers: Sequence[int] = ()
    """Of each row, as a spreadsheet shows it. Empty if the rows are not those of a file."""


def numbered(rows: Iterable[Iterable[str]], first: int = 1) -> tuple[Rows, list[int]]:
    """The rows that hold anything, with their cells trimmed, and their numbers among all the rows."""
    kept = {number: cells for number, row in enumerate(rows, first) if any(cells := [cell.strip() for cell in row])}
    return list(kept.values()), list(kept)


def filled(rows: Iterable[Iterable[str]]) -> Rows:
    return numbered(rows)[0]


def check_cell_count(name: str, count: int) -> None:
    if count > MAX_CELLS:
        raise InputError(f"{name} is over the limit of {MAX_CELLS:,} cells for a table.")


def read_workbook(name: str, data: bytes, fit: Fit | None) -> Sheet:
    """The first of the visible sheets that fit best. With no `fit`, the first that holds anything."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            _check_size(name, archive)
            sheet, note = _choose(name, CalamineWorkbook.from_filelike(io.BytesIO(data)), fit)
            if sheet is None:
                return Sheet([])
            title = sheet.name
            top, left = sheet.start or (0, 0)
            cells: list[list[Any]] = sheet.to_python(preserve_errors=True)
            del sheet  # Its copy of the cells is not needed beside their text.
            has_fractions = any(isinstance(cell, float) and not cell.is_integer() for row in cells for cell in row)
            for row, column, shown in _shown_otherwise(name, archive, title):
                if 0 <= row - top < len(cells) and 0 <= column - left < len(cells[0]):
                    cells[row - top][column - left] = shown(cells[row - top][column - left])
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{name} cannot be read as a workbook: {error}") from None
    rows, row_numbers = numbered(_as_text(cells), top + 1)
    return Sheet(rows, [note], "." if has_fractions else None, row_numbers)


def sheet_names(data: bytes) -> list[str]:
    """Empty for a file that `read_workbook` will refuse. No sheet is read."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return [sheet.get("name", "") for sheet in _index(archive, "xl/workbook.xml").iterfind(".//{*}sheet")]
    except _DAMAGE:
        return []


def _check_size(name: str, archive: zipfile.ZipFile) -> None:
    if "xl/workbook.xml" not in archive.namelist():
        raise InputError(f"{name} is not an XLSX workbook. Save it as XLSX or CSV.")
    if sum(part.file_size for part in archive.infolist()) > _MAX_UNPACKED_BYTES:
        raise InputError(f"{name} unpacks to more than {_MAX_UNPACKED_BYTES // 2**20} MB.")
    for part in archive.infolist():
        check_cell_count(name, _extent(archive.read(part)))


def _extent(sheet_xml: bytes) -> int:
    """A sheet is read as a full rectangle, so one stray cell far from the rest could take all the memory."""
    columns = set()
    rows = set()
    for cell in _FILLED_CELL.finditer(sheet_xml):
        columns.add(cell[1])
        rows.add(cell[2])
    return max(map(int, rows), default=0) * max(map(_column_number, columns), default=0)


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters.upper():
        number = 26 * number + letter - 64
    return number


def _choose(name: str, book: CalamineWorkbook, fit: Fit | None) -> tuple[CalamineSheet | None, str]:
    """The sheet, and a note that names it."""
    best = None
    fits: dict[str, int] = {}
    cells = 0
    for title in (about.name for about in book.sheets_metadata if about.visible == SheetVisibleEnum.Visible):
        sheet = book.get_sheet_by_name(title, load_merged_cells=False)
        cells += sheet.height * sheet.width
        if cells > MAX_CELLS and any(fits.values()):
            break
        check_cell_count(name, cells)
        if head := filled(_as_text(sheet.to_python(nrows=_HEAD_ROWS, preserve_errors=True))):
            if fit is None:
                return sheet, f"Read the sheet “{title}” of {name}."
            fits[title] = fit(head)
            best = sheet if best is None or fits[title] > fits[best.name] else best
    if best is None:
        return None, ""
    note = f"Read the sheet “{best.name}” of {name}."
    if others := [f"“{title}”" for title in fits if title != best.name]:
        note += f" Not read: {name_some(others)}."
    return best, note


def _as_text(cells: list[list[Any]]) -> Iterator[Iterable[str]]:
    """Empties `cells` as it goes, so that a large sheet is not held twice."""
    cells.reverse()
    return (map(_cell_text, cells.pop()) for _ in range(len(cells)))


def _cell_text(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return value.value if isinstance(value, CellError) else str(value)


def _as_percent(value: object) -> object:
    return f"{Decimal(repr(value)).scaleb(2):f}%" if type(value) in (int, float) else value


def _shown_otherwise(
    name: str, archive: zipfile.ZipFile, title: str
) -> Iterator[tuple[int, int, Callable[[object], object]]]:
    """calamine tells neither a cell's number format, nor a formula with no value from an empty cell.

    Gives the row and column of each such cell, from 0, and what to make of its value.
    """

    def place(attributes: bytes) -> tuple[int, int]:
        if not (address := _ADDRESS.search(attributes)):
            raise InputError(f"{name} has per cent or formula cells with no address. Save it again, or as CSV.")
        return int(address[2]) - 1, _column_number(address[1]) - 1

    xml = archive.read(_sheet_part(archive, title))
    if styles := _percent_styles(archive):
        for cell in re.finditer(rb"""<(?:\w+:)?c((?:\s[^<>]{0,200}?)?\ss=["'](\d+)["'][^<>]{0,200})>""", xml):
            if cell[2] in styles:
                yield *place(cell[1]), _as_percent
    if b"f>" in xml:
        for cell in _NO_VALUE.finditer(xml):
            if b"str" not in cell[1]:  # Its value is empty text.
                yield *place(cell[1]), lambda _: UNCALCULATED


def _index(archive: zipfile.ZipFile, part: str) -> ElementTree.Element:
    if archive.getinfo(part).file_size > _MAX_INDEX_BYTES:
        raise ValueError(f"{part} is over the limit of {_MAX_INDEX_BYTES // 2**20} MB.")
    return ElementTree.fromstring(archive.read(part))  # noqa: S314  # It opens nothing, and expat bounds entities.


def _sheet_part(archive: zipfile.ZipFile, title: str) -> str:
    sheets = {sheet.get("name"): sheet for sheet in _index(archive, "xl/workbook.xml").iterfind("{*}sheets/*")}
    ids = [value for key, value in sheets[title].items() if key.endswith("}id")]
    targets = {link.get("Id"): link.get("Target", "") for link in _index(archive, "xl/_rels/workbook.xml.rels")}
    path = posixpath.normpath(posixpath.join("/xl", targets[ids[0]]))
    return {f"/{part.lower()}": part for part in archive.namelist()}[path.lower()]


def _percent_styles(archive: zipfile.ZipFile) -> set[bytes]:
    if "xl/styles.xml" not in archive.namelist():
        return set()
    styles = _index(archive, "xl/styles.xml")
    codes = dict.fromkeys(_BUILT_IN_PERCENT, "%")
    codes |= {each.get("numFmtId", ""): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/*")}
    percent = {number for number, code in codes.items() if "%" in _LITERAL.sub("", code[:255])}
    return {b"%d" % at for at, style in enumerate(styles.iterfind("{*}cellXfs/*")) if style.get("numFmtId") in percent}
