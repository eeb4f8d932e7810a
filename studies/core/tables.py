"""Result tables: stored as Parquet, downloaded as CSV."""

import csv
import io
from collections.abc import Iterator, Mapping
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from django.http import Http404, StreamingHttpResponse
from django.utils.http import content_disposition_header

from engine.voltage.margin_table import Summary, margins_in, with_collapses
from engine.workflow.tables import table_of
from studies.core import files, progress
from studies.core.sweep_tables import lacks_faulted_phases, with_faulted_phase, with_least
from studies.models import Job

# Tables of up to this size, as stored, are written as CSV in about 20 ms.
_SHORT_BYTES = 2**20


def write_table(table: pa.Table | Mapping[str, Any], file: IO[bytes]) -> None:
    table = table if isinstance(table, pa.Table) else table_of(table)
    pq.write_table(table, file, use_dictionary=False, write_statistics=False)


def read_parquet(name: str, columns: list[str] | None = None) -> pa.Table:
    return files.read(name, lambda file: pq.ParquetFile(file).read(columns, use_threads=False))


def read_table(job: Job, name: str) -> pa.Table:
    if name not in job.tables:
        known = ", ".join(job.tables) or f"none, since its status is {job.status}"
        raise Http404(f"There is no table “{name}”. Its tables: {known}.")
    table = read_parquet(job.tables[name])
    if name == "faults" and lacks_faulted_phases(job.facts):
        return with_faulted_phase(table)
    if name == "buses" and lacks_faulted_phases(job.facts):
        return with_least(table, read_table(job, "faults"))
    return with_collapses(table) if name == "margins" else table


def is_long_table(*stored: str | None) -> bool:
    return sum(files.size(name) for name in stored if name) > _SHORT_BYTES


def margin_summary(job: Job) -> Summary:
    return Summary(margins_in(read_table(job, "margins")))


def csv_response(table: pa.Table, filename: str) -> StreamingHttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, filename) or ""}
    return StreamingHttpResponse(_csv_pieces(table), content_type="text/csv; charset=utf-8", headers=headers)


def _as_text(cells: pa.Array) -> pa.Array:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe leads it."""
    return pc.replace_substring_regex(cells, r"^([=+\-@\t\r])", r"'\1")


def _csv_pieces(table: pa.Table) -> Iterator[bytes]:
    columns = [_as_text(column) if pa.types.is_string(column.type) else column for column in table.columns]
    table = pa.table(columns, _as_text(pa.array(table.column_names)).to_pylist())
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(table.column_names)
    yield header.getvalue().encode()
    batches = table.to_batches(max_chunksize=2000)
    for done, batch in enumerate(batches):
        progress.report(done / len(batches))
        buffer = io.BytesIO()
        pyarrow.csv.write_csv(batch, buffer, pyarrow.csv.WriteOptions(include_header=False))
        yield buffer.getvalue()
