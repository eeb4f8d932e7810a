"""A table's cells as numbers or text. Each column's first cells show which it holds."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.arrays import Bools, Floats, Ints
from engine.tables.headings import PER_UNIT
from engine.tables.layout import is_time
from engine.tables.numbers import ERRORS, MISSING, cell_name, data_row, decimal_mark, is_number, parse_numbers
from engine.tables.samples.batches import LONGEST_TEXT, Batch

NUMBER = "numbers"
TEXT = "text"
TIME = "times"
_LOOKED_AT = 500
_FEW_CODES = 20
_NO_NUMBER = sorted(MISSING)
# Among words, "none" is one more: no outage, or no violation.
_NO_TEXT = sorted(MISSING - {"none", "-"})
_WITH_UNIT = re.compile(r"(.*\d) ?(%|°|p\.?u\.?|[kM]?(W|var|VA|V|A)|Hz|deg|m?s)", re.IGNORECASE)
# As accountants write a negative number.
_BRACKETED = re.compile(r"\(([\d.,]+)\)|([\d.,]+)-")
_ERRORS = sorted(ERRORS)
_CONTROL = re.compile(r"[\s\x00-\x1f\ufffe\uffff]+")


def as_text(cells: pa.Array, kind: str | None = TEXT) -> pa.Array:
    """Trimmed, with null where a column of this kind has no value."""
    cells = pc.utf8_trim_whitespace(cells.cast(pa.string()))
    return pc.if_else(pc.is_in(pc.utf8_lower(cells), pa.array(_NO_TEXT if kind == TEXT else _NO_NUMBER)), None, cells)


def table_mark(batch: Batch) -> str | None:
    texts = (column[:_LOOKED_AT].to_pylist() for column in batch if pa.types.is_string(column.type))
    return decimal_mark((cell.strip() for cell in cells if cell) for cells in texts)


def kind_of(cells: pa.Array) -> str | None:
    """None if all are empty. A few words among many numbers are mistakes, and do not make a column text."""
    if not pa.types.is_string(cells.type):
        return NUMBER
    filled = as_text(cells, NUMBER).drop_null()[:_LOOKED_AT]
    counts = Counter(cell[:LONGEST_TEXT] for cell in filled.to_pylist())
    if not counts:
        return None
    others = [cell for cell in counts if not is_number(cell)]
    if all(map(_BRACKETED.fullmatch, others)):
        return NUMBER
    if 2 * sum(counts[cell] for cell in others if is_time(cell)) > len(filled):
        return TIME
    # Codes, such as the circuits 1, 2 and BL, or the levels 138 kV and 345 kV.
    if len(counts) <= _FEW_CODES and not any(re.search(r"\d[.,]\d", cell) for cell in counts):
        return TEXT
    words = [cell for cell in others if not ((unit := _WITH_UNIT.fullmatch(cell)) and is_number(unit[1]))]
    return TEXT if 2 * sum(counts[cell] for cell in words) >= len(filled) else NUMBER


def _in_bulk(cells: pa.Array, mark: str | None, unit: str) -> Floats | None:
    """Plain numbers. None for other spellings, and for points that may group thousands."""
    if mark != "." and unit != PER_UNIT and pa.types.is_string(cells.type) and _points_in_doubt(cells, mark):
        return None
    for spelling in _spellings(cells, mark):
        try:
            numbers: Floats = spelling.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            continue
        if not np.isinf(numbers).any():
            return numbers
    return None


def _points_in_doubt(cells: pa.Array, mark: str | None) -> bool:
    """With no mark to go by, a column in which every number has a point is read as it stands."""
    points = pc.match_substring(cells, ".")
    return bool(pc.any(points).as_py() and (mark or not pc.all(points).as_py()))


def _spellings(cells: pa.Array, mark: str | None) -> Iterator[pa.Array]:
    if mark == "," and pa.types.is_string(cells.type):
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return
        cells = pc.replace_substring(cells, ",", ".")
    yield cells
    if pa.types.is_string(cells.type):
        cells = pc.ascii_lower(pc.ascii_trim_whitespace(cells))
        yield (cells := pc.if_else(pc.is_in(cells, pa.array(_NO_NUMBER)), None, cells))
        yield pc.coalesce(pc.index_in(cells, pa.array(["false", "true"])).cast(pa.string()), cells)


def tidy(text: str) -> str:
    """The whole number 1 is "1", whether a program wrote it as 1, 1.0 or 1,0."""
    text = re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", _CONTROL.sub(" ", normalize("NFC", text[:LONGEST_TEXT])).strip())
    return "0" if text == "-0" else text


def value_key(text: str) -> str:
    """The same for the ways in which people type one word."""
    return normalize("NFKC", text).casefold().removesuffix(".")


@dataclass
class Column:
    """Gathers one column from the batches."""

    heading: str
    kind: str | None = None
    unit: str = ""
    in_percent: str = ""
    """Its first cell with a % sign."""
    errors: list[str] = field(default_factory=list)
    """In words, the first cell that holds a spreadsheet's error."""
    parts: list[Floats | pa.Array] = field(default_factory=list)
    empty_rows: int = 0
    """Those above its first value."""

    def add(self, cells: pa.Array, wanted: Bools, mark: str | None, first_row: int) -> None:
        everything = wanted.all()
        cells = cells if everything else pc.if_else(wanted, cells, None)
        self.kind = self.kind or kind_of(cells)
        if self.kind == NUMBER:
            numbers = self._numbers(cells, mark, first_row)
            self.parts.append(numbers if everything else numbers[wanted])
        elif self.kind == TEXT:
            self._note_errors(cells, first_row)
            text = pc.utf8_slice_codeunits(as_text(cells.filter(wanted)), 0, LONGEST_TEXT)
            self.parts.append(text.dictionary_encode())
        elif self.kind is None:
            self.empty_rows += int(wanted.sum())

    def _numbers(self, cells: pa.Array, mark: str | None, first_row: int) -> Floats:
        """`parse_numbers` reads what is not plain, and names what is wrong."""
        numbers = _in_bulk(cells, mark, self.unit)
        if numbers is None:
            texts = [(cell or "")[:LONGEST_TEXT].strip() for cell in cells.cast(pa.string()).to_pylist()]
            numbers = parse_numbers(texts, f"“{self.heading}”", mark, lambda row: data_row(first_row + row), self.unit)
            self.in_percent = self.in_percent or next((cell for cell in texts if cell.endswith("%")), "")
        if np.isnan(numbers).any():
            self._note_errors(cells, first_row)
        return numbers

    def _note_errors(self, cells: pa.Array, first_row: int) -> None:
        if pa.types.is_string(cells.type) and not self.errors:
            row = pc.index(pc.is_in(pc.ascii_lower(cells), pa.array(_ERRORS)), True).as_py()
            if row >= 0:
                self.errors = [cell_name(f"“{self.heading}”", data_row(first_row + row), cells[row].as_py())]

    def take_numbers(self) -> Floats:
        """Frees the parts."""
        parts = self.parts
        self.parts = []
        return np.concatenate([np.full(self.empty_rows, np.nan), *parts])

    def text(self) -> pa.Array:
        return pa.concat_arrays([pa.nulls(self.empty_rows, pa.string()), *map(pc.dictionary_decode, self.parts)])


def encode(cells: pa.Array) -> tuple[Ints, list[str]]:
    """Each cell's code (-1 if empty), and the sorted values. Each has its commonest spelling."""
    counted = pc.value_counts(cells.drop_null())
    written = counted.field("values")
    counts = counted.field("counts").to_pylist()
    tidied = list(map(tidy, written.to_pylist()))
    usual = {value_key(text): text for _, text in sorted(zip(counts, tidied, strict=True)) if text}
    keys = sorted(
        usual, key=lambda key: [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", key)]
    )
    code = {key: position for position, key in enumerate(keys)}
    codes = np.array([*(code.get(value_key(text), -1) for text in tidied), -1])
    return codes[pc.index_in(cells, written).fill_null(-1).to_numpy()], [usual[key] for key in keys]
