"""The columns in which a user's table names its own rows."""

import re
from collections.abc import Sequence

from engine.tables.headings import loose_key
from engine.tables.layout import HEAD_ROWS
from engine.tables.numbers import MISSING, is_number
from engine.tables.table import Table

_MAX_COLUMNS = 3
_LONGEST_NAME = 200
_NUMBERED = r"name|id|no\.?|nr\.?|number|#"
_NAMED = r"case|scenario|state|snapshot|event|fault|hour|row|sample|run|(?:operating )?point"
_HEADING = re.compile(rf"{_NUMBERED}|index|description|(?:{_NAMED})(?: ?(?:{_NUMBERED}))?")


def naming_columns(table: Table, unread: Sequence[int]) -> list[int]:
    """Those that are headed like names. Otherwise the first, if it holds words or is an index with no heading."""
    filled = (at for at in unread if any(table.columns[at]))
    if headed := [at for at in filled if _HEADING.fullmatch(loose_key(table.header[at]))]:
        return headed[:_MAX_COLUMNS]
    first = next((at for at, cells in enumerate(table.columns) if any(cells)), None)
    if first is None or first not in unread:
        return []
    cells = [cell for cell in table.columns[first][:HEAD_ROWS] if cell.lower() not in MISSING]
    holds_words = 2 * sum(map(is_number, cells)) < len(cells)
    return [first] if holds_words or not table.header[first] else []


def row_names(table: Table, columns: Sequence[int]) -> list[str]:
    rows = zip(*(table.columns[at] for at in columns), strict=True)
    return [", ".join(filter(None, cells))[:_LONGEST_NAME] for cells in rows]
