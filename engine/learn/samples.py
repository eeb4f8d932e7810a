"""The sample table: labelled states, and how they hang together."""

import json
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from engine.arrays import Array, Bools, Floats, Ints
from engine.errors import InputError
from engine.measurements.attributes import Attribute, readings_of

FORMAT_VERSION = 1


def unused_name(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_"
    return name


def as_cells(attribute: Attribute, values: Floats) -> pa.Array:
    """A nominal value as its text, and a missing one as null."""
    cells = pa.array(values, from_pandas=True)
    return pa.array(attribute.categories).take(cells.cast("int32")) if attribute.categories else cells


@dataclass(frozen=True)
class Samples:
    attributes: tuple[Attribute, ...]
    values: Floats
    """One row per sample, one column per attribute."""
    classes: tuple[str, ...]
    """From the safest to the most severe."""
    labels: Ints
    notes: dict[str, Array]
    """Columns that describe the samples but are never learned from, such as the number that their class came from."""
    groups: dict[str, str]
    """For each validation scheme that holds out whole groups, the note that names a sample's group."""

    def class_counts(self) -> dict[str, int]:
        """Of the samples that are scored."""
        labels = self.labels[~self.notes["steered"]] if "steered" in self.notes else self.labels
        return dict(zip(self.classes, np.bincount(labels, minlength=len(self.classes)).tolist(), strict=True))

    def group_codes(self, scheme: str) -> Ints:
        """Each sample's group, numbered from 0. In a scheme without groups, each sample is one."""
        if scheme not in self.groups:
            return np.arange(len(self.labels))
        return np.unique(self.notes[self.groups[scheme]], return_inverse=True)[1]

    def of_columns(self, columns: Ints) -> "Samples":
        attributes = tuple(self.attributes[column] for column in columns)
        return replace(self, attributes=attributes, values=part_of(self, np.arange(len(self.labels)), columns))

    def readings(self) -> dict[str, Floats]:
        return readings_of(self.attributes, self.values)

    def to_arrow(self) -> pa.Table:
        """The label, the notes, then the attributes."""
        names = [attribute.name for attribute in self.attributes]
        leading: list[str] = []
        for name in ("label", *self.notes):
            leading.append(unused_name(name, names + leading))
        columns = [pa.array(self.classes).take(self.labels), *self.notes.values()]
        columns += map(as_cells, self.attributes, self.values.T)
        return pa.table(columns, leading + names)

    def save(self, file: IO[bytes]) -> None:
        about = {
            "format_version": FORMAT_VERSION,
            "attributes": [attribute.to_json() for attribute in self.attributes],
            "classes": self.classes,
            "notes": list(self.notes),
            "groups": self.groups,
        }
        table = self.to_arrow().replace_schema_metadata({"gridlore": json.dumps(about)})
        texts = [field.name for field in table.schema if pa.types.is_string(field.type)]
        pq.write_table(table, file, use_dictionary=texts, write_statistics=False)

    @classmethod
    def load(cls, file: IO[bytes]) -> "Samples":
        stored = SampleFile(file)
        values = stored.values(range(len(stored.attributes)))
        notes = {name: stored.note(name) for name in stored.notes}
        return cls(stored.attributes, values, stored.classes, stored.labels(), notes, stored.groups)


def part_of(samples: Samples, rows: Ints, columns: Ints) -> Floats:
    """A copy in which each column is contiguous."""
    part = np.empty((len(columns), len(rows)))
    for position, column in enumerate(columns):
        part[position] = samples.values[:, column][rows]
    return part.T


def in_blocks(rows: Ints) -> list[Ints]:
    """So that a large table is not copied whole."""
    return np.array_split(rows, 1 + len(rows) // 4000)


class SampleFile:
    """Stored samples, read one column at a time: a figure needs few, and a whole table is never held twice."""

    def __init__(self, file: IO[bytes]) -> None:
        self._table = pq.ParquetFile(file, pre_buffer=False)
        about = json.loads(self._table.metadata.metadata[b"gridlore"])
        if about["format_version"] != FORMAT_VERSION:
            raise InputError("This sample set was stored by a newer release of Gridlore.")
        self.attributes = tuple(map(Attribute.from_json, about["attributes"]))
        self.classes: tuple[str, ...] = tuple(about["classes"])
        self.notes: list[str] = about["notes"]
        self.groups: dict[str, str] = about["groups"]
        self.rows: int = self._table.metadata.num_rows

    def labels(self) -> Ints:
        return pc.index_in(self._column(0), pa.array(self.classes)).to_numpy().astype(np.int64)

    def scored(self) -> Bools:
        """As `validation.scored`."""
        return ~self.note("steered") if "steered" in self.notes else np.ones(self.rows, bool)

    def note(self, name: str) -> Array:
        return self._column(1 + self.notes.index(name)).to_numpy()

    def values(self, columns: Sequence[int]) -> Floats:
        """Of the attributes at these positions. Each column is contiguous."""
        values = np.empty((len(columns), self.rows))
        for row, column in zip(values, columns, strict=True):
            cells = self._column(1 + len(self.notes) + column)
            categories = self.attributes[column].categories
            row[:] = (pc.index_in(cells, pa.array(categories)) if categories else cells).to_numpy()
        return values.T

    def _column(self, position: int) -> pa.ChunkedArray:
        # By position, since `ParquetFile.read` takes the dots in a name for nesting.
        return self._table.reader.read_column(position)
