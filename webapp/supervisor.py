"""Keeps this host's workers running within their limits, and does the upkeep that no request or message triggers."""

import logging
import threading
import time
from contextlib import suppress
from datetime import timedelta

import psutil
from django import db
from django.conf import settings
from django.core.cache import cache
from django.template.defaultfilters import filesizeformat
from django.utils import timezone

from studies.jobs import errands, queue, shares
from studies.jobs.runner import DATABASE_DOWN, worker_name
from studies.models import Chunk, Worker
from studies.monitors.dispatcher import Dispatcher
from studies.networks.services import offer_examples
from studies.operations.cleanup import clean_up
from webapp.celery import tidy_broker
from webapp.processes import ERRANDS, RELIEF, WorkerProcess

_TICK_SECONDS = 0.2
_SWEEP_SECONDS = 2.0
_RESTART_SECONDS = 2.0
_CLEAN_SECONDS = 6 * 3600
_TIDY_SECONDS = 120
# A worker in a library call cannot see a cancel. After this long it is replaced instead.
_CANCEL_GRACE = timedelta(seconds=1.2)

logger = logging.getLogger(__name__)


def _name(worker: WorkerProcess) -> str:
    return worker_name(worker.pid)


def _forget(name: str, cause: str = "") -> None:
    queue.release(Chunk.objects.filter(worker=name), cause)
    Worker.objects.filter(name=name).delete()


def _fault(worker: WorkerProcess, chunk: Chunk | None) -> str | None:
    """Why the worker must be replaced, if it must."""
    if worker.process.poll() is not None:
        return queue.WORKER_DIED if time.monotonic() - worker.started > _RESTART_SECONDS else None
    if chunk is None or chunk.started_at is None:
        return None
    now = timezone.now()
    if chunk.job.finished_at and chunk.job.finished_at < now - _CANCEL_GRACE:
        return "its job has ended"
    # An overdue chunk is tried again like any lost one, since a computer that slept looks just the same.
    if (now - chunk.started_at).total_seconds() > settings.MAX_CHUNK_SECONDS:
        return f"a part of it ran past the time limit of {settings.MAX_CHUNK_SECONDS:,g} s"
    if worker.memory_bytes() > settings.MAX_WORKER_BYTES:
        return f"its worker went over the memory limit of {filesizeformat(settings.MAX_WORKER_BYTES)}"
    return None


def _vouch_for(worker: WorkerProcess) -> None:
    """A long library call can hold the GIL, and so keep a worker that is computing from renewing its own lease."""
    if worker.has_computed():
        queue.vouch_for(_name(worker))


def _keep_clean() -> None:
    """Of all the hosts, the first to ask does the full clean-up."""
    while True:
        try:
            errands.drop_old()
            if cache.add("cleaned", True, _CLEAN_SECONDS):
                logger.info("Deleted %d orphaned files", len(clean_up()))
        except Exception:
            logger.exception("The clean-up failed, and will be tried again")
        db.connection.close()
        time.sleep(_TIDY_SECONDS)


class Supervisor:
    def __init__(self, workers: list[WorkerProcess]) -> None:
        self.workers = workers
        self._swept = 0.0

    def begin(self) -> None:
        """After a crash, the work of this host's former workers need not wait for their leases to run out."""
        for name in Worker.objects.filter(name__startswith=worker_name("")).values_list("name", flat=True):
            if name in map(_name, self.workers) or not psutil.pid_exists(int(name.rpartition(":")[2])):
                _forget(name, "the server stopped unexpectedly")
        for worker in self.workers:
            worker.begin()

    def run(self, stopping: threading.Event) -> None:
        threading.Thread(target=_keep_clean, daemon=True).start()
        threading.Thread(target=Dispatcher().run, args=[stopping], daemon=True).start()
        try:
            while not stopping.is_set():
                time.sleep(_TICK_SECONDS if self._tick() else _SWEEP_SECONDS)
        finally:
            for worker in self.workers:
                worker.kill()
            with suppress(db.Error):
                for worker in self.workers:
                    _forget(_name(worker))

    def _tick(self) -> bool:
        try:
            db.close_old_connections()
            offer_examples()  # So that they have been read by the time that someone looks.
            if self.workers:
                self._tend_workers()
            if time.monotonic() - self._swept > _SWEEP_SECONDS:
                self._swept = time.monotonic()
                for worker in self.workers:
                    _vouch_for(worker)
                queue.sweep()
                tidy_broker()
        except DATABASE_DOWN as error:
            logger.warning("The database failed, and will be tried again: %s", error)
        except Exception:
            logger.exception("Upkeep failed, and will be tried again")
        else:
            return True
        return False

    def _tend_workers(self) -> None:
        running = Chunk.objects.filter(state=Chunk.Status.RUNNING, worker__in=list(map(_name, self.workers)))
        held = {
            chunk.worker: chunk
            for chunk in running.select_related("job").only("worker", "started_at", "job__finished_at")
        }
        for worker in list(self.workers):
            if cause := _fault(worker, held.get(_name(worker))):
                worker.kill()
                _forget(_name(worker), cause)
                self.workers.remove(worker)
                if not worker.is_extra:
                    logger.warning("Replacing worker %s, since %s", _name(worker), cause)
                    self.workers.append(WorkerProcess(worker.place).begin())
        if self.workers and all(_name(worker) in held for worker in self.workers if not worker.is_extra):
            self._add_extra_workers()

    def _add_extra_workers(self) -> None:
        places = {worker.place for worker in self.workers}
        for place, jobs in ((RELIEF, shares.unserved_jobs), (ERRANDS, shares.waiting_errands)):
            if place not in places and shares.is_any_kept_waiting(jobs()):
                self.workers.append(WorkerProcess(place).begin())
