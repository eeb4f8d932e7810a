"""Tells an uploaded case from a table, and reads it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from engine.grid.formats.archive import extension
from engine.grid.formats.draft import Case
from engine.grid.readers import case_files, read_case
from engine.tables.tabular import MAX_BYTES
from engine.tables.workbook import sheet_names
from studies.core import files
from studies.core.serializers import Upload

# Other formats need pandapower or pypowsybl, which only workers load, or may unpack to far more than was sent.
_SHORT_CASES = ("raw", "rawx", "m", "mat")
_SHORT_BYTES = 500_000
# A workbook is compressed, and slow to read.
_SHORT_WORKBOOK_BYTES = 100_000


def is_case(uploads: Sequence[Upload]) -> bool:
    """Otherwise it is a table. A workbook may be either."""
    first, *others = uploads
    name = first.name or ""
    if others or extension(name) != "xlsx":
        return bool(others or case_files([name]) or extension(name) == "zip")
    sheets = sheet_names(first.read(MAX_BYTES))
    first.seek(0)
    return {"bus", "parameters"} <= set(sheets)


def is_large(uploads: Sequence[Upload]) -> bool:
    has_workbook = any(extension(upload.name or "") == "xlsx" for upload in uploads)
    return sum(upload.size or 0 for upload in uploads) > (_SHORT_WORKBOOK_BYTES if has_workbook else _SHORT_BYTES)


def is_long(uploads: Sequence[Upload]) -> bool:
    """Whether a worker must assess this case or table."""
    formats = {extension(upload.name or "") for upload in uploads}
    return is_large(uploads) or (is_case(uploads) and not formats.issubset(_SHORT_CASES))


def read_uploaded(uploads: Sequence[Upload]) -> Case:
    return read_case({upload.name or "": upload.read() for upload in uploads})


def read_stored(uploads: Iterable[Mapping[str, Any]]) -> Case:
    return read_case({upload["name"]: files.read(upload["file"], lambda file: file.read()) for upload in uploads})
