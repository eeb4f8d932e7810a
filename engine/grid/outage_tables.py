"""Contingency lists in users' tables."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress

from engine.errors import InputError, name_some
from engine.grid.contingencies import INTACT, Outage
from engine.grid.elements import ELEMENT, split_elements
from engine.tables.headings import heading_key, loose_key
from engine.tables.numbers import as_whole_number
from engine.tables.table import Table, find_header
from engine.tables.tabular import MAX_TITLE_ROWS, read_sheet
from engine.tables.ticks import chooses_rows, chosen_rows, refuse_ticks
from engine.tables.workbook import Rows

_MAX_COLUMNS = 500
_NUMBERED = r"(number|num|no|nr|id)?"
# By a column's meaning, its headings without spaces, signs or a number at the end.
_COLUMNS = {
    "name": r"(contingency|outage)(name|id|label)?|name|label",
    "element": r"elements?(name)?",
    "from": rf"(from(bus)?|busfrom|[fi]bus){_NUMBERED}|i",
    "to": rf"(to(bus)?|busto|[tj]bus){_NUMBERED}|j",
    "third": rf"((last|third|tertiary)(bus)?|kbus){_NUMBERED}|k",
    "circuit": rf"(line|branch)?(circuit|ckt|cct|ck|circ)(name|{_NUMBERED})|parallel{_NUMBERED}",
    "id": r"(line|branch)?id",
    "action": r"action|operation|event",
}
_BRANCH_PARTS = ("from", "to", "third", "circuit")
_CIRCUIT = re.compile(r"'?(\d\w?|[A-Z&@]\w|) ?'?")
_DESCRIBES = re.compile(r"name|area|zone|owner|kv|volt|type|kind|category|class")
_GROUPS = re.compile(r"case|group|scenario|contingenc|outage|ctg")
_FORMULA_GUARD = re.compile(r"^'(?=[=+\-@])")
_CLOSES = re.compile(r"(re)?(closed?|connect(ed)?)( (line|branch|unit|machine|transformer|bus))?")
_REMOVES = re.compile(r"(open|trip|remove|disconnect|outage|out)( (line|branch|unit|machine|transformer|bus))?|")


def read_outage_table(name: str, data: bytes) -> tuple[list[Outage], list[str]]:
    sheet = read_sheet(name, data, _fit)
    rows = sheet.rows
    if max(map(len, rows)) > _MAX_COLUMNS:
        raise InputError(f"{name} is over the limit of {_MAX_COLUMNS} columns for a contingency list.")
    first = next((at for at, row in enumerate(rows) if _has_elements(row)), len(rows))
    if (header_row := find_header(rows, _score)) is not None:
        table = Table(name, sheet, header_row)
        meanings = _meanings(table)
        unread = [at for at, meaning in enumerate(meanings) if not meaning]
        refuse_ticks(table, unread, "include")
        for at in unread:
            _check_unread(table, meanings, at)
    elif 0 < first < len(rows) and "name" in map(_meaning, rows[first - 1]):
        # Such as a study's table of margins, whose outages are named after their elements.
        table = Table(name, sheet, first - 1)
        meanings = [meaning if meaning in ("choice", "action") else "" for meaning in map(_meaning, table.header)]
        meanings[list(map(_meaning, table.header)).index("name")] = "element"
    elif first < len(rows):
        skipped = [f"Not read: {name_some(f'“{row[0][:40]}”' for row in rows[:first])}."] if first else []
        return _joined(_bare_row([cell for cell in row if cell]) for row in rows[first:]), sheet.notes + skipped
    else:
        raise InputError(
            f"{name} needs a column “element” with names such as branch.21-22-1, or columns “from”, “to” and "
            "“circuit”. A column “contingency” may name each outage. A PSS/E list's name must end in .con."
        )
    table.refuse_errors(at for at, meaning in enumerate(meanings) if meaning)
    table.note_unread(at for at, meaning in enumerate(meanings) if not meaning)
    return _joined(_gather(table, meanings)), table.notes


def _meaning(heading: str) -> str:
    letters = re.sub(r"[\W_]|\d+$", "", heading_key(heading[:100]))
    known = (meaning for meaning, pattern in _COLUMNS.items() if re.fullmatch(pattern, letters))
    return next(known, "choice" if chooses_rows(heading[:100]) else "")


def _score(row: list[str]) -> int:
    meanings = set(map(_meaning, row[:_MAX_COLUMNS]))
    return len(meanings - {""}) if "element" in meanings or meanings >= {"from", "to"} else 0


def _has_elements(row: list[str]) -> bool:
    return any(re.match(ELEMENT, cell) for cell in row)


def _fit(rows: Rows) -> int:
    head = rows[:MAX_TITLE_ROWS]
    header_row = find_header(head, _score)
    by_buses = header_row is not None and "from" in map(_meaning, head[header_row]) and header_row < len(head) - 1
    return 2 * (by_buses or any(map(_has_elements, head))) + (header_row is not None)


def _meanings(table: Table) -> list[str]:
    meanings = list(map(_meaning, table.header))
    for at in [at for at, meaning in enumerate(meanings) if meaning == "id"]:
        meanings[at] = _meaning_of_id(table, meanings, at)
    if meanings.count("name") > 1:
        raise InputError(f"{table.name} has several columns that could name the outages. Keep only “contingency”.")
    branches = meanings.count("from")
    if branches and any(meanings.count(part) not in (0, branches) for part in _BRANCH_PARTS):
        headings = [heading for heading, part in zip(table.header, meanings, strict=True) if part in _BRANCH_PARTS]
        raise InputError(
            f"In {table.name}, the columns {name_some(headings, 10)} do not give each branch one “from”, “to” and "
            "“circuit”. Remove those that are too many."
        )
    if not branches and "circuit" in meanings and any(table.columns[meanings.index("circuit")]):
        raise InputError(
            f"The column “{table.header[meanings.index('circuit')]}” of {table.name} would be ignored. Write the "
            "circuit in the element's name, as in branch.21-22-2, and remove the column."
        )
    return meanings


def _check_unread(table: Table, meanings: list[str], at: int) -> None:
    """A column under an unknown heading may yet hold actions or circuits, or join rows into one outage."""
    heading = table.header[at]
    cells = [as_whole_number(cell) for cell in table.columns[at] if cell]
    keys = set(map(loose_key, set(cells)))
    if any(map(_CLOSES.fullmatch, keys)) and any(map(_REMOVES.fullmatch, keys)):
        raise InputError(
            f"The column “{heading[:80]}” of {table.name} ({name_some(dict.fromkeys(cells), 3)}) may say what each row "
            "does, and nothing can be closed. Head it “action” if it does, or else remove it."
        )
    if _DESCRIBES.search(heading_key(heading)):
        return
    lacks_circuits = "from" in meanings and "circuit" not in meanings
    if lacks_circuits and set(cells) - {"1"} and all(map(_CIRCUIT.fullmatch, cells)):
        raise InputError(
            f"The column “{heading[:80]}” of {table.name} ({name_some(cells, 3)}) may give the circuits. "
            "Head it “circuit” if it does, or else add such a column."
        )
    if "name" not in meanings and _GROUPS.search(heading_key(heading)) and len(set(cells)) < len(cells):
        raise InputError(
            f"The column “{heading[:80]}” of {table.name} may join rows into one outage. "
            "Head it “contingency” if it does, or else remove it."
        )


def _meaning_of_id(table: Table, meanings: list[str], at: int) -> str:
    """PSS/E heads a branch's circuit "Id". Elsewhere an id numbers the rows, or joins those of one outage."""
    ids = [cell for cell in table.columns[at] if cell]
    if "from" not in meanings or "to" not in meanings or meanings.count("circuit") >= meanings.count("from"):
        return "name" if "name" not in meanings and len(set(ids)) < len(ids) else ""
    leads = at < meanings.index("from") < meanings.index("to")
    if leads and "id" in meanings[at + 1 :]:
        return ""
    if leads and len(ids) > 1 and len(set(ids)) == len(ids):
        raise InputError(
            f"The column “{table.header[at]}” of {table.name} ({name_some(ids, 3)}) could number the outages or "
            "give their circuits. Head it “contingency” or “circuit”."
        )
    return "circuit"


def _bare_row(cells: list[str]) -> Outage:
    """With no header, a row is one outage, and may start with its name."""
    if sum(_has_elements([cell]) for cell in cells) == len(cells) > 1:
        problem = f"The row “{', '.join(cells)[:80]}” could be one outage or several. Name it, or write one a row."
        return Outage((), problem=problem)
    label = " ".join(cells.pop(0).split()) if len(cells) > 1 and not _has_elements(cells[:1]) else ""
    return Outage(tuple(element for cell in cells for element in split_elements(cell)), label)


def _gather(table: Table, meanings: list[str]) -> Iterator[Outage]:
    """An outage for each row."""
    places = {key: [at for at, meaning in enumerate(meanings) if meaning == key] for key in (*_COLUMNS, "choice")}
    has_names = any(any(table.columns[at]) for at in places["name"])
    for number, written in compress(enumerate(table.rows), chosen_rows(table, places["choice"])):
        row = [" ".join(cell.split()) for cell in written]
        elements = [element for at in places["element"] if row[at] for element in split_elements(row[at])]
        elements = elements or _branches(row, places)
        problem = ""
        for at in places["action"]:
            if not _REMOVES.fullmatch(loose_key(row[at])):
                problem = f"In {table.cell_name(at, number)} is no outage, such as “open” or “trip”."
        # A downloaded list has an apostrophe before a name that starts like a formula.
        label = _FORMULA_GUARD.sub("", row[places["name"][0]]) if has_names else ""
        if not label and elements in ([], [INTACT.name]):
            continue
        if has_names and not label:
            raise InputError(
                f"The row with {'+'.join(elements)[:80]} has no name, so it could be part of the outage above it or "
                "one of its own. Name every row, and repeat the name for each element of an outage."
            )
        yield Outage(tuple(elements), label, problem=problem)


def _joined(rows: Iterable[Outage]) -> list[Outage]:
    """Rows with the same name, in any letter case, are one outage."""
    outages: dict[str | int, Outage] = {}
    further = defaultdict[str | int, list[str]](list)
    for number, row in enumerate(rows):
        key = heading_key(row.label) or number
        if (first := outages.setdefault(key, row)) is not row:
            further[key] += row.elements
            if row.problem:
                outages[key] = replace(first, problem=row.problem)
    for key, elements in further.items():
        first = outages[key]
        outages[key] = Outage((*first.elements, *elements), first.label, problem=first.problem)
    return list(outages.values())


def _branches(row: Sequence[str], places: dict[str, list[int]]) -> list[str]:
    branches = []
    for number in range(len(places["from"])):
        cells = (row[places[part][number]] if places[part] else "" for part in _BRANCH_PARTS)
        start, end, third, circuit = (as_whole_number(cell.strip("' ")) for cell in cells)
        if start or end:
            buses = [start, end] if third in ("", "0") else [start, end, third]
            branches.append(f"branch.{'-'.join(buses)}-{circuit or '1'}")
    return branches
