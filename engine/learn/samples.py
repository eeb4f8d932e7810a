"""The sample table: labelled states, and how they hang together."""

import json
from dataclasses import dataclass
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from engine.arrays import Array, Floats, Ints
from engine.errors import InputError
from engine.learn.attributes import Attribute

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Samples:
    attributes: tuple[Attribute, ...]
    values: Floats
    """One row per sample, one column per attribute."""
    classes: tuple[str, ...]
    """From the safest to the most severe."""
    labels: Ints
    notes: dict[str, Array]
    """Columns that describe the samples but are never learned from, such as the margin or the outage."""
    groups: dict[str, str]
    """For each validation scheme that holds out whole groups, the note that names a sample's group."""

    def to_arrow(self) -> pa.Table:
        """The label, the notes, then the attributes."""
        columns = [np.array(self.classes)[self.labels], *self.notes.values(), *self.values.T]
        return pa.table(columns, ["label", *self.notes, *(attribute.name for attribute in self.attributes)])

    def save(self, file: IO[bytes]) -> None:
        about = {
            "format_version": FORMAT_VERSION,
            "attributes": [attribute.to_json() for attribute in self.attributes],
            "classes": self.classes,
            "notes": list(self.notes),
            "groups": self.groups,
        }
        table = self.to_arrow().replace_schema_metadata({"gridlore": json.dumps(about)})
        pq.write_table(table, file, use_dictionary=["label", *self.notes], write_statistics=False)

    @classmethod
    def load(cls, file: IO[bytes]) -> "Samples":
        table = pq.ParquetFile(file).read(use_threads=False)
        about = json.loads(table.schema.metadata[b"gridlore"])
        if about["format_version"] != FORMAT_VERSION:
            raise InputError("This sample set was stored by a newer release of Gridlore.")
        label, *columns = (column.to_numpy() for column in table.columns)
        code = {name: position for position, name in enumerate(about["classes"])}
        return cls(
            attributes=tuple(map(Attribute.from_json, about["attributes"])),
            values=np.array(columns[len(about["notes"]) :]).T,
            classes=tuple(code),
            labels=np.array([code[name] for name in label]),
            notes=dict(zip(about["notes"], columns, strict=False)),
            groups=about["groups"],
        )
