"""Reads a list of metered points."""

import re
from collections.abc import Iterator
from itertools import compress

from engine.errors import InputError, name_some
from engine.grid.network import Network
from engine.measurements.quantities import QUANTITIES, split
from engine.tables.headings import heading_key, is_remarks, loose_key, split_brackets
from engine.tables.numbers import ERRORS
from engine.tables.table import Table
from engine.tables.tabular import MAX_TITLE_ROWS, read_sheet
from engine.tables.ticks import NO, chooses_rows, chosen_rows, refuse_ticks, ticks
from engine.tables.workbook import Rows, Sheet

_NAME = "The list of metered points"
_MAX_HEADINGS = 100
_QUANTITIES = {
    "bus": ("vm_pu", "va_deg", "load_mw", "load_mvar"),
    "branch": ("p_mw", "q_mvar", "status"),
    "gen": ("p_mw", "q_mvar", "status"),
}
# By the ways in which a heading or a cell names them.
_WORDS = {loose_key(word): {name} for name, (words, _, _) in QUANTITIES.items() for word in (name, words)} | {
    word: names
    for words, names in (
        (("v", "vm", "kv", "voltage magnitude"), {"vm_pu"}),
        (("va", "voltage angle"), {"va_deg"}),
        (("p", "mw", "active power"), {"p_mw", "load_mw"}),
        (("q", "mvar", "reactive power"), {"q_mvar", "load_mvar"}),
    )
    for word in words
}
_SAYS_METERED = re.compile(
    r"(is |has )?((tele)?metered|measured|monitored|available|installed|in service|(?<=has )meter|meter status)\??"
)
_SAYS_QUANTITY = re.compile(r"quantit(y|ies)|measurements?|measures|signals?")
_DENIAL = re.compile(r"faulty|failed|broken|planned|future|retired|removed|decommissioned|no meter")
_POINT = re.compile(r"(bus|branch|gen)\.(?! )", re.IGNORECASE)
# Such as "Bus 4", "bus_4.vm_pu" or "4": meant as a point, so not to be passed over in silence.
_MISSPELT = re.compile(r"\W?((bus|branch|gen)[ ._-]{0,2})?\d+(-\d+-\w+|-\d+)?(\.[a-z_]+)?")
_MARKED_UP = re.compile(r"(?!#)\W*(<\w+>\W*)?(bus|branch|gen)\.\w.*")
_SECTION = re.compile(r"#.*|.*:|.*\b(bus(es|bars)?|branch(es)?|lines|transformers|gen\w*|units|points?)\b.*")
_DATE = re.compile(r"(19|20)\d\d\b")

_Row = tuple[list[str], set[str] | None]
"""Its cells, and the quantities to which it narrows its elements, if it does."""


def meters_fit(rows: Rows) -> int:
    """A cover sheet may give one point as an example."""
    return min(2, sum(bool(_POINT.match(cell)) for row in rows[:MAX_TITLE_ROWS] for cell in row))


def read_metered(network: Network, text: str) -> set[str]:
    """The measurements in a table whose cells name them, or name elements of which everything is measured.

    Quantities in an element's row, or ticks under them, narrow it to those. Titles and remarks are passed over.
    """
    names = {name.casefold(): name for name in (*network.bus_names, *network.branch_names, *network.generator_names)}
    metered = set[str]()
    unknown = []
    for cells, quantities in _rows(read_sheet(_NAME, text.encode())):
        points = [cell for cell in cells if _POINT.match(cell)]
        if not points:
            unknown += [cell[:60] for cell in cells if _is_misspelt(cell.casefold())]
        for point in points:
            key = point.casefold()
            possible = set(_QUANTITIES[key.partition(".")[0]])
            element, quantity = split(key)
            if key in names:
                wanted = possible if quantities is None else possible & quantities
                if quantities and not wanted:
                    unknown.append(f"{point[:60]}.{min(quantities)}")
                metered.update(f"{names[key]}.{each}" for each in wanted)
            elif element not in names or quantity not in possible:
                unknown.append(point[:60])
            elif quantities is None or quantity in quantities or len(points) > 1:
                metered.add(f"{names[element]}.{quantity}")
            elif quantities:
                raise InputError(f"{_NAME} has another quantity, {min(quantities)}, beside {point[:60]}.")
    if unknown:
        raise InputError(
            f"{_NAME} names {name_some(unknown)}, which the network does not have. "
            "Write names such as bus.14 or gen.30-1.q_mvar. A branch is named from its from end, as in the case."
        )
    if not metered:
        raise InputError(f"{_NAME} names none. Write names such as bus.14 or gen.30-1.q_mvar.")
    return metered


def metered_points(network: Network, text: str) -> list[str]:
    """The same measurements in the fewest names, in the network's order."""
    metered = read_metered(network, text)
    points = []
    for element in (*network.bus_names, *network.branch_names, *network.generator_names):
        possible = [f"{element}.{quantity}" for quantity in _QUANTITIES[element.partition(".")[0]]]
        measured = [name for name in possible if name in metered]
        points += [element] if measured == possible else measured
    return points


def _is_misspelt(key: str) -> bool:
    return key in ERRORS or bool(_MARKED_UP.fullmatch(key[:200]) or (_MISSPELT.fullmatch(key) and not _DATE.match(key)))


def _rows(sheet: Sheet) -> Iterator[_Row]:
    """The header, if there is one, is the fullest row above the first point."""
    first = next((at for at, row in enumerate(sheet.rows) if any(map(_POINT.match, row))), 0)
    above = range(min(first, MAX_TITLE_ROWS))
    header_row = max(above, key=lambda at: (_known(sheet.rows[at]), _filled(sheet.rows[at]), at), default=None)
    if header_row is None or _filled(sheet.rows[header_row]) < max(2, _filled(sheet.rows[first]) - 1):
        yield from _bare_rows(sheet.rows)
    else:
        yield from _bare_rows([row for row in sheet.rows[: header_row + 1] if _filled(row) == 1])
        yield from _table_rows(Table(_NAME, sheet, header_row))


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _known(row: list[str]) -> int:
    return sum(loose_key(cell) in _WORDS or _says_metered(cell) for cell in row[:_MAX_HEADINGS])


def _says_metered(heading: str) -> bool:
    return chooses_rows(heading) or bool(_SAYS_METERED.fullmatch(loose_key(heading)))


def _bare_rows(rows: Rows) -> Iterator[_Row]:
    crowded = [row for row in rows if any(map(_POINT.match, row)) and _filled(row) > 1]
    if marked := [row for row in crowded if any(heading_key(cell) in ("x", "y", "yes", "true") for cell in row)]:
        raise InputError(
            f"{_NAME} has a tick in the row “{', '.join(marked[0])[:80]}”, but no header that says what it means. "
            "Head the columns, as in point,metered."
        )
    places = [at for at, row in enumerate(rows) if any(map(_POINT.match, row))] or [0]
    for row in rows[places[0] : places[-1]]:
        text = " ".join(filter(None, row))[:200]
        if not any(map(_POINT.match, row)) and not _SECTION.fullmatch(heading_key(text)):
            raise _stray(text)
    return map(_with_quantities, rows)


def _stray(text: str) -> InputError:
    return InputError(
        f"{_NAME} has “{text[:60]}” among its points. Write names such as bus.14, and start a remark with #."
    )


def _with_quantities(cells: list[str]) -> _Row:
    points = [cell for cell in cells if _POINT.match(cell)]
    if points and (denials := [cell for cell in cells if _denies(cell)]):
        raise InputError(
            f"{_NAME} has “{denials[0]}” beside {points[0][:60]}. Mark the points Y or N in a column “metered”."
        )
    return cells, set[str]().union(*filter(None, map(_named_quantities, cells))) or None


def _denies(cell: str) -> bool:
    key = loose_key(cell)
    return (key in NO and not key[0].isdigit()) or key in ERRORS or bool(_DENIAL.fullmatch(key))


def _named_quantities(cell: str) -> set[str] | None:
    """Of "vm_pu" or "P, Q". None if the cell says anything else."""
    parts = [cell] if loose_key(cell) in _WORDS else re.split(r"[,;/+&\s]+", cell[:200])
    found = [_WORDS.get(loose_key(part), set()) for part in parts]
    return set[str]().union(*found) if all(found) else None


def _table_rows(table: Table) -> Iterator[_Row]:
    keys = [loose_key(split_brackets(heading)[0]) for heading in table.header]
    has_points = [any(map(_POINT.match, cells)) for cells in table.columns]
    others = [at for at, points in enumerate(has_points) if not points]
    matrix = [at for at in others if keys[at] in _WORDS and keys[at] != "kv"]
    choices = [at for at in others if _says_metered(table.header[at])]
    if [keys[at] for at in matrix] == ["status"]:  # Alone, it is the meter's status rather than a quantity.
        choices.append(matrix.pop())
    rest = [at for at in range(len(keys)) if at not in matrix and at not in choices]
    refuse_ticks(table, rest, "metered")
    for at in others:
        if at in rest and not is_remarks(keys[at]) and "none" in map(heading_key, table.columns[at]):
            raise InputError(f"{_NAME} has “none” in the column {table.header[at]}. Remove the rows with no meter.")
        if _SAYS_QUANTITY.fullmatch(keys[at]):
            _check_quantities(table, at)
    ticked = [(ticks(table, at), _WORDS[keys[at]]) for at in matrix]
    for number, row in compress(enumerate(table.rows), chosen_rows(table, choices)):
        cells, quantities = _with_quantities([row[at] for at in rest])
        if not any(map(_POINT.match, cells)):  # Whatever stands among the points is meant as one.
            strays = [row[at] for at in rest if has_points[at] and row[at]]
            if strays and _filled(row) > 1:
                raise _stray(strays[0])
        if ticked:
            quantities = set[str]().union(*(names for column, names in ticked if column[number]))
        yield cells, quantities


def _check_quantities(table: Table, at: int) -> None:
    cells = dict.fromkeys(table.columns[at])
    if unknown := [
        f"“{cell[:40]}”" for cell in cells if cell.lower() not in ("", "all") and not _named_quantities(cell)
    ]:
        raise InputError(
            f"{_NAME} has {name_some(unknown)} in the column {table.header[at]}. Write one of {', '.join(QUANTITIES)}."
        )
