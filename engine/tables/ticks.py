"""Columns that say yes or no to each row, such as “metered” or “include”."""

import re
from collections.abc import Iterable

from engine.errors import InputError
from engine.tables.headings import is_remarks, loose_key
from engine.tables.numbers import as_whole_number, is_number
from engine.tables.table import Table

_YES = frozenset({
    "y", "yes", "true", "t", "1", "x", "✓", "✔", "☑", "✅", "on", "ok", "ja", "j", "wahr", "oui", "active",
    "enabled", "in service", "available", "metered",
})  # fmt: skip
NO = frozenset({
    "n", "no", "false", "f", "0", "✗", "✘", "☐", "❌", "off", "nein", "falsch", "non", "inactive", "disabled",
    "out of service", "unavailable", "not available", "unmetered", "not metered",
})  # fmt: skip
_UNTICKED = frozenset({"", "–", "—"})
_TAKES = re.compile(r"(is )?(include|included|use|used|in use|active|enable|enabled|select|selected)\??")
_SKIPS = re.compile(r"(is )?(exclude|excluded|skip|skipped|ignore|ignored|disable|disabled|inactive)\??")


def ticks(table: Table, at: int) -> list[bool]:
    """An empty cell is no tick."""
    table.refuse_errors([at])
    keys = list(map(_key, table.columns[at]))
    for row, key in enumerate(keys):
        if key not in _YES and key not in NO and key not in _UNTICKED:
            raise InputError(f"In {table.cell_name(at, row)} is neither yes nor no. Write Y or N.")
    return [key in _YES for key in keys]


def _key(cell: str) -> str:
    return loose_key(as_whole_number(cell))


def chooses_rows(heading: str) -> bool:
    return any(words.fullmatch(loose_key(heading)) for words in (_TAKES, _SKIPS))


def chosen_rows(table: Table, columns: Iterable[int]) -> list[bool]:
    """Whether each row is taken by all of these columns. One headed "skip" or the like takes those with no tick."""
    chosen = [True] * len(table.rows)
    for at in columns:
        skips = bool(_SKIPS.fullmatch(loose_key(table.header[at])))
        taken = [tick != skips for tick in ticks(table, at)]
        if left_out := taken.count(False):
            table.notes.append(f"Rows left out by the column {table.header[at][:80]}: {left_out:,}.")
        chosen = [before and now for before, now in zip(chosen, taken, strict=True)]
    return chosen


def refuse_ticks(table: Table, columns: Iterable[int], known: str) -> None:
    """Of columns that are not read, none may hold only yes and no. `known` is a heading that would be read."""
    for at in columns:
        keys = set(map(_key, set(table.columns[at])))
        marks = keys - _UNTICKED
        is_constant = len(keys) == 1 and all(map(is_number, keys))
        is_praise = is_remarks(table.header[at]) and marks <= _YES
        if marks and marks <= _YES | NO and not is_constant and not is_praise:
            raise InputError(
                f"{table.name} has yes or no in the column “{table.header[at][:80] or at + 1}”, which would be "
                f"ignored. Head it “{known}” if it says which rows count, or else remove it."
            )
