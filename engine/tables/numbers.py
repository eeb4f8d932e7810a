"""Cells as numbers: decimal marks, thousands, per cent, gaps and a spreadsheet's errors."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from decimal import Decimal

import numpy as np

from engine.arrays import Floats
from engine.errors import InputError
from engine.tables.headings import FACTOR, PER_UNIT, PERCENT

UNCALCULATED = "#UNCALCULATED!"
"""Stands for a formula whose value the workbook does not hold."""
# As Excel writes them in English, German, French and Spanish, and as LibreOffice does.
ERRORS = frozenset({
    "#n/a", "#ref!", "#div/0!", "#value!", "#name?", "#num!", "#null!", "#spill!", "#calc!", "#field!", "#blocked!",
    "#connect!", "#busy!", "#unknown!", "#python!", "#getting_data", "#error!", "#nv", "#bezug!", "#wert!", "#zahl!",
    "#valeur!", "#nom?", "#nombre!", "#n/d", "#¡ref!", "#¡div/0!", "#¡valor!", "#¿nombre?", "#¡num!",
    UNCALCULATED.lower(), *(f"err:{code}" for code in range(501, 540)), *("#" * width for width in range(3, 16)),
})  # fmt: skip
MISSING = frozenset({"", "nan", "na", "n/a", "null", "none", "-", "?"}) | ERRORS
IN_DOUBT = "?"
"""The decimal mark of a table that gives cause to distrust a point."""
EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}(?= ?%$|$)")

# By decimal mark. Thousands may be grouped by the other mark, a space or an apostrophe.
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{other} '’]\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d+)?( ?%)?"
    )
    for mark, other in (".,", ",.")
}
_PLAIN = re.compile(r"[0-9.eE+-]*")
_WHOLE = re.compile(r"\d{1,15}[.,]0+|\d([.,]\d{1,20})?[eE][+-]\d\d?")
_TYPOGRAPHY = str.maketrans("−\u00a0\u202f", "-  ")
_TO_PLAIN = {".": str.maketrans("", "", ", '’%"), ",": str.maketrans(",", ".", ". '’%")}
_NAMES = {".": "point", ",": "comma"}


def _marks_of(cell: str) -> list[str]:
    plain = cell.translate(_TYPOGRAPHY)
    return [mark for mark, number in _NUMBER.items() if number.fullmatch(plain)]


def is_number(cell: str) -> bool:
    """With either decimal mark."""
    plain = cell if cell.isascii() else cell.translate(_TYPOGRAPHY)
    return bool(_NUMBER["."].fullmatch(plain) or _NUMBER[","].fullmatch(plain))


def readings(cell: str) -> list[float]:
    """The number with a decimal point and with a decimal comma, as far as the cell allows each."""
    return [float(cell.translate(_TYPOGRAPHY).translate(_TO_PLAIN[mark])) for mark in _marks_of(cell)]


def as_whole_number(cell: str) -> str:
    """14 for "14.0" or "1.400e+01". Any other cell stays, as do "1.000" and "1.01E+05", which may have been rounded."""
    if not _WHOLE.fullmatch(cell) or EITHER_WAY.fullmatch(cell):
        return cell
    number = Decimal(cell.replace(",", "."))
    has_every_digit = int(number.as_tuple().exponent) <= 0
    return str(int(number)) if has_every_digit and number == int(number) else cell


def _column_mark(cells: Iterable[str]) -> str | None:
    """The mark shown by the first cell that can be read only one way."""
    for cell in cells:
        if ("," in cell or "." in cell) and not EITHER_WAY.match(cell) and len(marks := _marks_of(cell)) == 1:
            return marks[0]
    return None


def decimal_mark(columns: Iterable[Iterable[str]]) -> str | None:
    """The mark that a table's columns show. None if none does, and IN_DOUBT if they disagree."""
    marks = set(map(_column_mark, columns)) - {None}
    return IN_DOUBT if len(marks) > 1 else next(iter(marks), None)


def cell_name(column: str, place: str, cell: str) -> str:
    """`place` is its row in words, if it has one."""
    return f"column {', '.join(filter(None, (column[:80], place)))}: “{cell[:40]}”"


def data_row(row: int) -> str:
    """The place of a row whose number in the file is not known. It is given from 0, below the header."""
    return f"data row {row + 1}"


def parse_numbers(
    cells: Sequence[str], column: str, mark: str | None = None, place: Callable[[int], str] = data_row, unit: str = ""
) -> Floats:
    """A column's numbers; NaN where one is missing.

    `mark` is the table's `decimal_mark`, for a column that does not show its own. 85% is 0.85 if the `unit` is pu or
    a factor, and otherwise 85.
    """

    def refusal(row: int, problem: str) -> InputError:
        return InputError(f"In {cell_name(column, place(row), cells[row])} {problem}.")

    mark = _column_mark(cells) or mark
    whole = "".join(cells)
    numbers = None if mark == "," else _plain(cells, whole)
    if numbers is None:
        numbers = _spelt(cells, "," if mark == "," else ".", refusal)
    if (infinite := np.isinf(numbers)).any():
        raise refusal(int(infinite.argmax()), "is too large")
    for sign in ".,":
        if sign != mark and sign in whole and (doubt := _settle(cells, numbers, sign, mark, unit)) is not None:
            raise refusal(
                doubt,
                f"may have a decimal {_NAMES[sign]} or a thousands separator. "
                "Write thousands with no separator, or give the number another decimal place",
            )
    if "%" in whole and (wrong := _apply_percent(cells, numbers, unit)):
        raise refusal(*wrong)
    return numbers


def _plain(cells: Sequence[str], whole: str) -> Floats | None:
    """Most columns have nothing but digits, signs and points, and are converted in bulk."""
    with suppress(ValueError):
        return np.array(cells, float) if _PLAIN.fullmatch(whole) else None
    return None


def _spelt(cells: Sequence[str], mark: str, refusal: Callable[[int, str], InputError]) -> Floats:
    numbers = np.full(len(cells), np.nan)
    for row, written in enumerate(cells):
        cell = written if written.isascii() else written.translate(_TYPOGRAPHY)
        if _NUMBER[mark].fullmatch(cell):
            numbers[row] = float(cell.translate(_TO_PLAIN[mark]))
        elif cell.lower() not in MISSING:
            mixed = f"does not use the decimal mark “{mark}” as the other numbers do"
            raise refusal(row, mixed if is_number(cell) else "is not a number")
    return numbers


def _settle(cells: Sequence[str], numbers: Floats, sign: str, mark: str | None, unit: str) -> int | None:
    """Looks again at the cells such as 1.234, whose `sign` is not known to be the decimal mark.

    Gives the row of one that stays in doubt.
    """
    either = np.array([sign in cell and bool(EITHER_WAY.match(cell.replace("−", "-"))) for cell in cells])
    if not either.any():
        return None
    first = int(either.argmax())
    as_thousands = sign == "," or mark == ","
    if unit == PER_UNIT:
        numbers[either] /= 1000 if as_thousands else 1
        return None
    if mark == IN_DOUBT or (mark is None and as_thousands):
        return first
    if as_thousands and any("." in cell and "," in cell for cell in cells):
        return None
    sure = abs(numbers[~either])
    if not len(sure := sure[sure > 0]):
        return None
    # The other reading is a thousand times off. It raises a doubt if it is nearer to the rest of the column.
    sizes = abs(numbers[either])
    gap = sizes.min() / sure.max() if as_thousands else sure.max() / sizes.max()
    return first if gap > math.sqrt(1000) else None


def _apply_percent(cells: Sequence[str], numbers: Floats, unit: str) -> tuple[int, str] | None:
    """Gives the row of a cell that does not go with the rest, and why."""
    signed = np.array([cell.endswith("%") for cell in cells])
    if unit in (PER_UNIT, FACTOR):
        numbers[signed] = [float(f"{number / 100:.15g}") for number in numbers[signed]]
        return None
    if unit not in ("", PERCENT):
        return int(signed.argmax()), "is in per cent, but the column has another unit"
    if (bare := ~signed & (abs(numbers) > 0)).any():
        return int(bare.argmax()), "has no % sign, as others have, so it may be a fraction. Write them all one way"
    return None


def percent_note(column: str, cell: str) -> str:
    """For a column whose heading leaves open what a % sign means."""
    return f"In column {column[:80]}, “{cell[:40]}” is read as {cell[:40].rstrip('% ')}, and so on."
