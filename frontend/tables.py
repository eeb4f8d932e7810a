"""One page of a result table, searched and sorted, with each column in plain words."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.core.paginator import Paginator
from django.http import QueryDict

from engine.arrays import Ints
from frontend.result_words import in_words
from frontend.table_search import ABOUT, MISSES, NAMES, Search, column_kind, natural_ranks

_PAGE_ROWS = 12
_LONGEST_UNWRAPPED = 26
# By the last word of a column's name: its unit and its number format.
_UNITS = {
    "mw": ("MW", "z,.1f"),
    "mvar": ("Mvar", "z,.1f"),
    "mva": ("MVA", ",.0f"),
    "pu": ("pu", ".4f"),
    "deg": ("°", "z.2f"),
    "kv": ("kV", ".4g"),
    "a": ("A", ",.1f"),
    "v": ("V", ",.0f"),
    "kw": ("kW", "z,.1f"),
    "km": ("km", ",.3f"),
    "ohm": ("Ω", ".4g"),
    "pct": ("%", "z.2f"),
    "s": ("s", ",.4g"),
    "confidence": ("", ".1%"),
    "weight": ("", ".4f"),
    "participation": ("", ".4f"),
    "support": ("samples", ","),
    "missing": ("", ","),
}
_SHARES = {"accuracy", "accuracy_if_unseen", "too_mild"}
_HEADINGS = {
    "vm_pu": "Voltage",
    "va_deg": "Angle",
    "rf_ohm": "Resistance",
    "fault_a": "In the fault",
    "vm_set_pu": "Setpoint",
    "p_max_mw": "Load at collapse",
    "cost_per_mwh": "Cost per MWh",
    "q_min_mvar": "Qmin",
    "q_max_mvar": "Qmax",
    "lowest_vm_pu": "Lowest voltage at collapse",
    "p_capacity_mw": "Capacity runs out",
    "p_low_voltage_mw": "First low voltage",
    "low_voltage_bus": "Low voltage at",
    "p_overload_mw": "First overload",
    "overloaded_branch": "Overload on",
    "contingency": "Outage",
    "conditions": "If all of these hold",
    "label": "The state is",
    "in_rules": "In the rules",
    "cct_s": "Clearing time",
    "accuracy_if_unseen": "Accuracy had it not been studied",
    "too_mild": "Called safer than it was",
    "interval": "95% interval",
    "end": "How it ends",
    "outage_at": "Where the outage is",
    "weakest_bus_at": "Where the weakest bus is",
    "bus_at": "Where",
    "fault_at": "Where",
    "base_kv": "Nominal voltage",
    "p_mw": "Active power",
    "q_mvar": "Reactive power",
    "r_pu": "Resistance",
    "x_pu": "Reactance",
    "emergency_mva": "Emergency rating",
    **{f"v{phase}_{unit}": f"Voltage {phase.upper()}" for phase in "abc" for unit in ("pu", "v")},
    **{f"i{phase}_a": f"Current {phase.upper()}" for phase in "abc"},
}


def _heading(column: str, cells: pa.ChunkedArray) -> dict[str, str]:
    stem, _, ending = column.rpartition("_")
    unit, pattern = ("", "") if pa.types.is_string(cells.type) else _UNITS.get(ending, ("", ""))
    if column in _SHARES:
        pattern = ".1%"
    if unit in ("MW", "Mvar") and 0 < (pc.max(pc.abs(cells)).as_py() or 0) < 5:
        pattern = ".4f"  # A feeder's loads would otherwise all read 0.0.
    words = (stem if unit and stem else column).replace("_", " ").capitalize()
    return {"name": column, "title": _HEADINGS.get(column, words), "unit": unit, "pattern": pattern}


def _cell(value: Any, pattern: str) -> str:
    if isinstance(value, bool):
        return "Yes" if value else "No"
    if isinstance(value, float) and not pattern:
        pattern = "z,.0f" if 1e5 <= abs(value) < 1e15 else "z,.5g"
    return "" if value is None else value if isinstance(value, str) else format(value, pattern)


def _is_text(cells: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(cells.type))


def _longest(cells: pa.ChunkedArray) -> int:
    return pc.max(pc.utf8_length(cells)).as_py() or 0


def _filled(table: pa.Table) -> list[str]:
    """A column with nothing in it, such as names in a case that has none, is only noise on the page."""
    return [
        name
        for name, cells in zip(table.column_names, table.columns, strict=True)
        if (_longest(cells) if _is_text(cells) else cells.null_count < len(cells))
    ]


def _sorted(table: pa.Table, sort: str) -> Ints:
    name = sort.removeprefix("-")
    if name not in table.column_names:
        return np.arange(table.num_rows)
    keys = natural_ranks(table[name]) if _is_text(table[name]) else table[name]
    return np.asarray(pc.array_sort_indices(keys, "descending" if sort.startswith("-") else "ascending"), int)


def _matching(rows: Ints, grades: Ints, is_sorted: bool) -> Ints:
    """The best matches come first. In an order that the user chose, only the exact match does."""
    rows = rows[grades[rows] < MISSES]
    return rows[np.argsort(grades[rows] > ABOUT if is_sorted else grades[rows], kind="stable")]


def _row_of(table: pa.Table, rows: Ints, elements: list[str]) -> int | None:
    """The first of the rows that is about one of the elements, or else the first that names one."""
    grades = Search([element.lower() for element in elements], []).grades(table)[rows]
    return int(rows[grades.argmin()]) if len(rows) and grades.min() <= NAMES else None


def _column(name: str, cells: pa.ChunkedArray, sort: str) -> dict[str, Any]:
    return _heading(name, cells) | {
        "numeric": not _is_text(cells),
        "wraps": _is_text(cells) and _longest(cells) > _LONGEST_UNWRAPPED,
        "kind": column_kind(name) if _is_text(cells) else "",
        "sort": f"-{name}" if sort == name else name,
    }


def table_page(table: pa.Table, query: QueryDict, buses: pa.Table | None = None) -> dict[str, Any]:
    """Besides `q`, `sort` and `page`, the query may have:

    - `columns`: those to show, in order, with commas between. `all` adds the rest after them.
    - `pick`: a column whose cells are buttons, so that the keyboard reaches a row that answers a click.
    - `find`: elements, such as bus.14. The page is the one with their row, and a search that hides it is dropped.

    With `buses`, a search also finds a bus by its name where the table has only its number.
    """
    table = in_words(table)
    search = query.get("q", "").strip()[:100]
    sort = query.get("sort", "")
    number: int | str | None = query.get("page")
    rows = every_row = _sorted(table, sort)
    if search:
        rows = _matching(rows, Search.of(search, buses).grades(table), bool(sort))
    if "find" in query and (found := _row_of(table, every_row, query.getlist("find"))) is not None:
        if found not in rows:
            search, rows = "", every_row
        number = int(np.argmax(rows == found)) // _PAGE_ROWS + 1
    page = Paginator(range(len(rows)), _PAGE_ROWS).get_page(number)

    filled = _filled(table)
    chosen = [name for name in dict.fromkeys(query.get("columns", "").split(",")) if name in filled] or filled
    others = [name for name in filled if name not in chosen]
    columns = [_column(name, table[name], sort) for name in (chosen + others if "all" in query else chosen)]
    shown = table.take(rows[(page.number - 1) * _PAGE_ROWS :][:_PAGE_ROWS]).to_pylist()
    return {
        "columns": columns,
        "rows": [[(column, _cell(row[column["name"]], column["pattern"])) for column in columns] for row in shown],
        "page": page,
        "search": search,
        "sort": sort,
        "other_columns": len(others),
        "pick": query.get("pick", ""),
    }
