"""What a job's author declares, and what each chunk is given to work with."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import IO, Any, TypeVar

import numpy as np
import pyarrow as pa

from engine.arrays import Array
from engine.stop import StopFlag
from studies.core import files
from studies.core.tables import write_table
from studies.models import Chunk, Job
from studies.models.jobs import ACTIVE

Facts = Mapping[str, Any]
Kept = TypeVar("Kept")
# By job, the last used last. The time is in the key because a restored database may use an id again.
_kept: dict[tuple[int, datetime], Any] = {}


@dataclass
class Step:
    """One attempt at one chunk. What it records here takes effect together, and only if the attempt commits."""

    job: Job
    chunk: Chunk
    stop: StopFlag = field(default_factory=StopFlag)
    facts: dict[str, Any] = field(default_factory=dict)
    """New facts. Those of earlier stages are in `job.facts`."""
    messages: list[str] = field(default_factory=list)
    writes: list[Callable[[], object]] = field(default_factory=list)
    """Run inside the commit's transaction."""
    tables: dict[str, str] = field(default_factory=dict)
    saved: list[str] = field(default_factory=list)
    stored_bytes: int = 0

    def kept(self, make: Callable[[], Kept]) -> Kept:
        """What this process keeps for the job's next chunks. It may be large, so only one other job's stays."""
        key = self.job.pk, self.job.queued_at
        found = _kept.pop(key, None)
        for other in list(_kept)[:-1]:
            _kept.pop(other, None)
        _kept[key] = found = found or make()
        return found

    def save(self, name: str, writer: Callable[[IO[bytes]], object]) -> str:
        """Store a file that outlives the job."""
        stored = self._write(files.results_folder(self.job), name, writer)
        self.stored_bytes += files.size(stored)
        return stored

    def add_table(self, name: str, table: pa.Table | Mapping[str, Any]) -> None:
        self.tables[name] = self.save(f"{name}.parquet", partial(write_table, table))

    def write_output(self, writer: Callable[[IO[bytes]], object]) -> None:
        """Leave a file for later stages."""
        name = f"{self.chunk.stage}-{self.chunk.index}.npz"
        self.chunk.output = self._write(files.scratch_folder(self.job), name, writer)

    def output_files(self, stage_name: str) -> Iterator[str]:
        """What each chunk of an earlier stage left, in order."""
        chunks = self.job.chunks.filter(stage=stage_name).exclude(output="").order_by("index")
        for name in chunks.values_list("output", flat=True):
            self.stop.check()
            yield name

    def output(self, **arrays: Any) -> None:
        self.write_output(lambda file: np.savez(file, **arrays))

    def inputs(self, stage: "Stage") -> Iterator[dict[str, Array]]:
        for name in self.output_files(stage.name):
            yield files.read(name, lambda file: dict(np.load(file, allow_pickle=False)))

    def _write(self, folder: str, name: str, writer: Callable[[IO[bytes]], object]) -> str:
        self.stop.check()
        self.saved.append(files.write(f"{folder}/{self.chunk.attempt}-{name}", writer))
        return self.saved[-1]


@dataclass(frozen=True)
class Stage:
    run: Callable[[Step], None]
    activity: str
    weight: float = 1.0
    """Its rough share of the job's time, against the other stages."""
    count: Callable[[Facts], int] = lambda facts: 1
    """How many chunks it has. With none it is skipped. The first stage always has one."""
    stored_name: str = ""
    """What its chunks are stored under, if not its function's name."""

    @property
    def name(self) -> str:
        return self.stored_name or self.run.__name__


PIPELINES: dict[str, tuple[Stage, ...]] = {}
# Each is called as any job begins, with the step of its first stage. It may refuse the job with InputError.
ON_START: list[Callable[[Step], None]] = []
# Each is called once any job has succeeded, unless its worker dies just then.
ON_SUCCESS: list[Callable[[Job], None]] = []


def forget_ended_jobs() -> None:
    for key in list(_kept):
        if not Job.objects.filter(pk=key[0], status__in=ACTIVE).exists():
            _kept.pop(key, None)


def chunk_count(items: int, size: int) -> int:
    return max(-(-items // size), 1)


def chunk_items(step: Step, items: int, size: int) -> range:
    return range(items)[step.chunk.index * size :][:size]
