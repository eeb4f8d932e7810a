"""A worker's loop: claim a chunk, run it, commit it."""

import logging
import os
import socket
import time
from contextlib import suppress

from django.core.files.storage import default_storage
from django.db import DatabaseError, OperationalError, close_old_connections
from django.utils import timezone

from engine.errors import InputError, Stopped
from studies import files
from studies.jobs import queue
from studies.jobs.pipeline import PIPELINES, Step
from studies.models import Chunk, Job, Worker
from studies.models.jobs import ACTIVE

_WATCH_SECONDS, _RENEW_SECONDS = 0.2, 4.0

logger = logging.getLogger(__name__)


def worker_name(pid: int) -> str:
    return f"{socket.gethostname()}:{pid}"


class Runner:
    def __init__(self) -> None:
        self.name = worker_name(os.getpid())
        self.current: Step | None = None

    def work(self) -> None:
        """Run chunks until none is waiting."""
        while self.run_one():
            pass

    def run_one(self) -> bool:
        began = time.process_time()
        step = self.current = queue.claim(self.name)
        if step is None:
            return False
        try:
            error = _attempt(step)
            taken = queue.commit(step, time.process_time() - began, error)
        except OperationalError:
            logger.exception("The database failed during %s, which will be run again", step.chunk)
            queue.release(Chunk.objects.filter(pk=step.chunk.pk, worker=self.name), lost=True)
            taken = False
        finally:
            self.current = None
        if not taken:
            for name in step.saved:
                default_storage.delete(name)
            if not Job.objects.filter(pk=step.job.pk, status__in=ACTIVE).exists():
                files.delete_folder(files.scratch_folder(step.job))
        return True

    def keep_watch(self) -> None:
        """On a thread of its own: show that the worker lives, renew its lease, and pass on a cancel."""
        renewed = -_RENEW_SECONDS
        while True:
            with suppress(DatabaseError):
                close_old_connections()
                step = self.current
                if step and not queue.is_wanted(step.chunk):
                    step.stop.set()
                if time.monotonic() - renewed >= _RENEW_SECONDS:
                    Worker.objects.update_or_create(name=self.name, defaults={"seen_at": timezone.now()})
                    if step:
                        queue.renew(step.chunk)
                    renewed = time.monotonic()
            time.sleep(_WATCH_SECONDS)


def _attempt(step: Step) -> str:
    """Run the step. Returns why it failed, if it did."""
    try:
        next(stage for stage in PIPELINES[step.job.pipeline] if stage.name == step.chunk.stage).run(step)
    except InputError as error:
        return str(error)
    except OperationalError:
        raise
    except Stopped:
        return "Stopped."
    except MemoryError:
        return "The worker ran out of memory."
    except Exception as error:
        if queue.is_wanted(step.chunk):  # A cancel deletes the files that a step may be reading.
            logger.exception("%s crashed", step.chunk)
        cause = error.strerror if isinstance(error, OSError) else type(error).__name__
        return f"Gridlore failed while {step.job.activity.lower()} ({cause}). The server's log has the details."
    return ""
