"""Tables as an XLSX workbook."""

import io
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa
import xlsxwriter
from django.http import HttpResponse
from django.utils.http import content_disposition_header

from engine.errors import InputError
from studies.core import progress

XLSX_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
# For an API view's `extend_schema(responses=...)`.
XLSX = {(200, XLSX_TYPE): bytes}

# Excel's own limits on a sheet, and ours on the time that a download may take.
_MAX_ROWS = 1_048_575
_MAX_COLUMNS = 16_384
_TITLE_LENGTH = 31
_MAX_CELLS = 5_000_000
_NARROWEST = 10
_WIDEST = 70
_BATCH_ROWS = 2000
# The share of the time that the cells take.
_BEFORE_ZIPPING = 0.8


def formula(text: str, value: float | str) -> dict[str, Any]:
    """A cell that calculates, with its value for viewers that do not. The text must hold nothing of a user's."""
    return {"formula": f"={text}", "value": value}


def workbook_response(tables: Mapping[str, pa.Table], filename: str) -> HttpResponse:
    """A sheet for each table, named by its key. Text is never taken for a formula, a link or a number."""
    cells = sum(table.num_rows * table.num_columns for table in tables.values())
    if cells > _MAX_CELLS or any(
        table.num_rows > _MAX_ROWS or table.num_columns > _MAX_COLUMNS for table in tables.values()
    ):
        raise InputError("These tables are too large for a workbook. Download each as CSV.")
    file = io.BytesIO()
    written = 0
    with xlsxwriter.Workbook(file, {"constant_memory": True}) as book:
        heading = book.add_format({"bold": True, "bg_color": "#E8EDF3", "bottom": 1})
        for title, table in zip(_sheet_titles(tables), tables.values(), strict=True):
            sheet = _new_sheet(book, title, table, heading)
            for first in range(0, table.num_rows, _BATCH_ROWS):
                batch = table.slice(first, _BATCH_ROWS)
                _write_rows(sheet, batch, first + 1)
                written += batch.num_rows * batch.num_columns
                progress.report(_BEFORE_ZIPPING * written / cells)
    headers = {"Content-Disposition": content_disposition_header(True, re.sub(r"[\s/\\]", " ", filename)) or ""}
    return HttpResponse(file.getvalue(), content_type=XLSX_TYPE, headers=headers)


def _sheet_titles(tables: Mapping[str, pa.Table]) -> Iterator[str]:
    """Excel forbids some characters, and titles that differ only in letter case."""
    taken = set()
    for number, name in enumerate(tables, 1):
        title = re.sub(r"[\[\]:*?/\\'\x00-\x1f]", " ", name)[:_TITLE_LENGTH].strip()
        while not title or title.lower() in taken:
            title = f"{number} {title}"[:_TITLE_LENGTH].strip()
        taken.add(title.lower())
        yield title


def _new_sheet(book: Any, title: str, table: pa.Table, heading: Any) -> Any:
    sheet = book.add_worksheet(title)
    for place, name in enumerate(table.column_names):
        shown = [len(str(cell)) for cell in table.column(place)[:200].to_pylist() if not isinstance(cell, float | dict)]
        sheet.set_column(place, place, min(max(_NARROWEST, len(name) + 2, *shown) + 2, _WIDEST))
        sheet.write_string(0, place, name, heading)
    sheet.freeze_panes(1, 0)
    if table.num_rows:
        sheet.autofilter(0, 0, table.num_rows, table.num_columns - 1)
    return sheet


def _write_rows(sheet: Any, table: pa.Table, first_line: int) -> None:
    rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
    for line, row in enumerate(rows, first_line):
        for place, cell in enumerate(row):
            if isinstance(cell, dict):
                value = cell["value"]
                sheet.write_formula(line, place, cell["formula"], None, "" if value != value else value)
            elif isinstance(cell, bool):
                sheet.write_boolean(line, place, cell)
            elif isinstance(cell, int | float) and math.isfinite(cell):
                sheet.write_number(line, place, cell)
            elif cell not in (None, "") and not (isinstance(cell, float) and math.isnan(cell)):
                sheet.write_string(line, place, str(cell))
