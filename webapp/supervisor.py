"""Keeps the workers running, and does the upkeep that no request or message triggers."""

import logging
import os
import subprocess
import sys
import threading
import time
from datetime import timedelta

from django.db import close_old_connections
from django.db.models import Q
from django.utils import timezone

from studies.jobs import queue
from studies.jobs.runner import worker_name
from studies.models import Chunk, Worker
from studies.networks import add_examples
from webapp.celery import tidy_broker

_TICK_SECONDS, _SWEEP_SECONDS, _RESTART_SECONDS = 0.2, 2.0, 2.0
# A worker in a library call cannot see a cancel. After this long it is replaced instead.
_CANCEL_GRACE = timedelta(seconds=1.2)
_CHUNK_LIMIT = timedelta(minutes=30)
# Workers give the parallelism. Threads inside them would only compete for the same cores.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")

logger = logging.getLogger(__name__)


class _WorkerProcess:
    def __init__(self, number: int) -> None:
        # -P keeps an engine.py in the user's folder from shadowing ours. A new session keeps Ctrl-C to the supervisor.
        command = [sys.executable, "-P", "-m", "webapp.worker", str(number)]
        environment = os.environ | _ONE_THREAD
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, env=environment, start_new_session=True)
        self.name, self.started = worker_name(self.process.pid), time.monotonic()

    def stop(self, *, lost: bool) -> None:
        """Nothing is lost by a kill: a chunk's results count only once they are committed."""
        with self.process:
            self.process.kill()
        Worker.objects.filter(name=self.name).delete()
        queue.release(Chunk.objects.filter(worker=self.name), lost=lost)


class Supervisor:
    def __init__(self, workers: int, *, examples: bool) -> None:
        self.examples = examples
        self.workers = [_WorkerProcess(number) for number in range(workers)]
        self._swept = 0.0

    def run(self, stopping: threading.Event) -> None:
        try:
            while not stopping.is_set():
                try:
                    close_old_connections()
                    self._tick()
                except Exception:
                    logger.exception("Upkeep failed, and will be tried again")
                time.sleep(_TICK_SECONDS)
        finally:
            for worker in self.workers:
                worker.stop(lost=False)

    def _tick(self) -> None:
        if self.examples:
            add_examples()
        # An overdue chunk is tried again like any lost one, since a computer that slept looks just the same.
        now = timezone.now()
        overdue = Q(job__finished_at__lt=now - _CANCEL_GRACE) | Q(started_at__lt=now - _CHUNK_LIMIT)
        stuck = set(Chunk.objects.filter(overdue, state=Chunk.State.RUNNING).values_list("worker", flat=True))
        for number, worker in enumerate(self.workers):
            dead = worker.process.poll() is not None and time.monotonic() - worker.started > _RESTART_SECONDS
            if not dead and worker.name not in stuck:
                continue
            logger.warning("Replacing worker %s", worker.name)
            worker.stop(lost=True)
            self.workers[number] = _WorkerProcess(number)
        if time.monotonic() - self._swept > _SWEEP_SECONDS:
            self._swept = time.monotonic()
            queue.sweep()
            tidy_broker()
