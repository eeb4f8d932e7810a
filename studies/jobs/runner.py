"""A worker's loop: claim a chunk, run it, commit it."""

import errno
import logging
import os
import socket
import time
from contextlib import suppress

import psutil
from django import db
from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from engine.errors import InputError, Stopped
from studies.core import files
from studies.jobs import queue, shares
from studies.jobs.pipeline import ON_START, PIPELINES, Step, forget_ended_jobs
from studies.models import Chunk, Job, Worker
from studies.models.jobs import ACTIVE

DATABASE_DOWN = (db.OperationalError, db.InterfaceError)
_WATCH_SECONDS = 0.2
_RETRY_SECONDS = 0.5
_RENEWALS_PER_LEASE = 8

logger = logging.getLogger(__name__)


def worker_name(pid: int | str) -> str:
    return f"{socket.gethostname()}:{pid}"


class Runner:
    def __init__(self, state: Worker.Mode = Worker.Mode.READY, among: shares.Jobs = shares.jobs_with_work) -> None:
        self.name = worker_name(os.getpid())
        self.state = state
        self.among = among
        self.current: Step | None = None

    def work(self) -> None:
        """Run chunks until none is waiting."""
        while self.run_one():
            pass
        forget_ended_jobs()

    def run_one(self) -> bool:
        began = time.process_time()
        step = self.current = queue.claim(self.name, self.among)
        if step is None:
            return False
        try:
            taken = _attempt(step, began)
        except DATABASE_DOWN as error:
            # Its files stay: a commit whose answer was lost may have taken effect.
            logger.warning("The database failed during %s: %s", step.chunk, error)
            self._hand_back(step, error)
            return True
        finally:
            self.current = None
        about = {"job": step.job.pk, "stage": step.chunk.stage, "chunk": step.chunk.index, "taken": taken}
        logger.info("Ran %s", step.chunk, extra=about | {"cpu_seconds": round(time.process_time() - began, 3)})
        if not taken:
            files.delete(*step.saved)
            if not Job.objects.filter(Q(status__in=ACTIVE) | Q(resumable=True), pk=step.job.pk).exists():
                files.delete_folder(files.scratch_folder(step.job))
        return True

    def _hand_back(self, step: Step, error: Exception) -> None:
        """Waits for the database, since there is no other work to do without it."""
        cause = "the server's disk was full" if is_disk_full(error) else "the database failed"
        while True:
            with suppress(*DATABASE_DOWN):
                return queue.release(Chunk.objects.filter(pk=step.chunk.pk, attempt=step.chunk.attempt), cause)
            db.close_old_connections()
            time.sleep(_RETRY_SECONDS)

    def keep_watch(self) -> None:
        """On a thread of its own: show that the worker lives, renew its lease, and pass on a cancel."""
        due = 0.0
        reported = None
        while True:
            with suppress(db.Error):
                db.close_old_connections()
                step = self.current
                state = self.state
                if step and not queue.is_wanted(step.chunk):
                    step.stop.set()
                if time.monotonic() >= due or state != reported:
                    if step:
                        queue.renew(step.chunk)
                    now = {
                        "seen_at": timezone.now(),
                        "state": state,
                        "memory_bytes": psutil.Process().memory_info().rss,
                    }
                    Worker.objects.update_or_create(name=self.name, defaults=now)
                    due = time.monotonic() + settings.LEASE_SECONDS / _RENEWALS_PER_LEASE
                    reported = state
                    forget_ended_jobs()  # Another worker may have ended one.
            time.sleep(_WATCH_SECONDS)


def is_disk_full(error: BaseException) -> bool:
    """As the system, SQLite or PostgreSQL says it."""
    return (
        getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        or getattr(error.__cause__, "sqlite_errorname", None) == "SQLITE_FULL"
        or getattr(error.__cause__, "sqlstate", None) == "53100"
    )


def _attempt(step: Step, began: float) -> bool:
    """Run the step and record how it went. Returns whether its results were taken."""
    try:
        stages = PIPELINES[step.job.pipeline]
        if step.chunk.stage == stages[0].name:
            for hook in ON_START:
                hook(step)
        next(stage for stage in stages if stage.name == step.chunk.stage).run(step)
        return queue.commit(step, time.process_time() - began)
    except DATABASE_DOWN:
        raise
    except Exception as error:
        resumable = not isinstance(error, InputError)
        return queue.commit(step, time.process_time() - began, _why(step, error), resumable=resumable)


def _why(step: Step, error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error).replace("\0", "\N{REPLACEMENT CHARACTER}")  # It may quote a file. PostgreSQL refuses NUL.
    if isinstance(error, Stopped):
        return "Stopped."
    if isinstance(error, MemoryError):
        return "The worker ran out of memory."
    if is_disk_full(error):
        return "The server's disk is full."
    if queue.is_wanted(step.chunk):  # A cancel deletes the files that a step may be reading.
        logger.error("%s crashed", step.chunk, exc_info=error)
    cause = getattr(error, "strerror", None) or type(error).__name__
    return f"Gridlore failed while {step.job.activity.lower()} ({cause}). The server's log has the details."
