"""A worker's process, seen from outside. It can be started before Django is, so that both load side by side."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from functools import cached_property

import psutil

# The extra workers: for teams that long chunks keep waiting, and for errands that they do.
RELIEF = "relief"
ERRANDS = "errands"
PID_PREFIX = "Worker pid: "
# Workers give the parallelism. Threads inside them would only compete for the same cores.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")
# By default glibc hands each large temporary array back to the system, and the next must fault its pages in again.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 * 2**20), "MALLOC_TRIM_THRESHOLD_": str(128 * 2**20)}


class WorkerProcess:
    def __init__(self, place: str) -> None:
        """`place` is the worker's number on this host, RELIEF or ERRANDS."""
        # -P keeps an engine.py in the user's folder from shadowing ours.
        command = [sys.executable, "-P", "-m", "webapp.worker", place, str(os.getpid())]
        environment = _KEEP_FREED_MEMORY | os.environ | _ONE_THREAD | {"CELERY_SKIP_CHECKS": "1"}
        # A group of its own keeps Ctrl-C to the supervisor. In a session of its own, Linux would ignore its niceness.
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, process_group=0, bufsize=0
        )
        self.place = place
        self.started = time.monotonic()
        self._cpu_seconds = 0.0

    @property
    def is_extra(self) -> bool:
        return not self.place.isdecimal()

    @cached_property
    def _interpreter(self) -> psutil.Process | None:
        """The process that does the work. In a virtual environment on Windows, `process` is only its launcher."""
        for line in self.process.stdout or ():
            if line.startswith(PID_PREFIX.encode()):
                with suppress(psutil.NoSuchProcess):
                    return psutil.Process(int(line.removeprefix(PID_PREFIX.encode())))
                break
        return None

    @property
    def pid(self) -> int:
        """As the worker knows it, unless the worker has died at its start."""
        return int((self._interpreter or self.process).pid)

    def begin(self) -> "WorkerProcess":
        """Tell it that the database and the broker are prepared."""
        with suppress(OSError):
            if self.process.stdin:
                self.process.stdin.write(b"\n")
        return self

    def memory_bytes(self) -> int:
        try:
            return int(psutil.Process(self.pid).memory_info().rss)
        except psutil.Error:
            return 0

    def has_computed(self) -> bool:
        """Whether it has used any CPU time since this was last asked."""
        before = self._cpu_seconds
        with suppress(psutil.Error):
            self._cpu_seconds = sum(psutil.Process(self.pid).cpu_times()[:2])
        return self._cpu_seconds > before

    def kill(self) -> None:
        """Nothing is lost by this: a chunk's results count only once they are committed."""
        with self.process:
            if self._interpreter:
                with suppress(psutil.NoSuchProcess):
                    self._interpreter.kill()
            self.process.kill()
