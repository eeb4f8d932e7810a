"""A worker process, as started by the supervisor: `python -P -m webapp.worker PLACE SUPERVISOR_PID`."""

import gc
import logging
import os
import sys
import threading
import time
from contextlib import suppress

import django
import psutil

from webapp.processes import ERRANDS, PID_PREFIX, RELIEF

_RELIEF_IDLE_SECONDS = 60.0
_RELIEF_POLL_SECONDS = 0.1
_FOLLOW_SECONDS = 0.5
_NICENESS = 5  # Where they share cores, pages go before studies.

logger = logging.getLogger("webapp.worker")


def _report_pid() -> None:
    """The supervisor reads no more than this, so later output goes with the errors."""
    print(f"{PID_PREFIX}{os.getpid()}", flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())


def _follow_supervisor(pid: int) -> None:
    """Leave when it dies. This polls: on Windows, numpy and SciPy hang as they load while a thread waits on stdin."""
    with suppress(psutil.NoSuchProcess):
        supervisor = psutil.Process(pid)
        while supervisor.is_running() and supervisor.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_FOLLOW_SECONDS)
    os._exit(0)


def _relieve(place: str) -> None:
    """Serves those that the regular workers keep waiting, and leaves when none has needed it for a while."""
    from studies.jobs import shares
    from studies.jobs.runner import Runner
    from studies.models import Worker

    runner = Runner(Worker.Mode.RELIEF, shares.waiting_errands if place == ERRANDS else shares.unserved_jobs)
    needed = time.monotonic()
    threading.Thread(target=runner.keep_watch, daemon=True).start()
    while time.monotonic() - needed < _RELIEF_IDLE_SECONDS:
        if runner.run_one():
            needed = time.monotonic()
        else:
            time.sleep(_RELIEF_POLL_SECONDS)


def _serve(number: int) -> None:
    from celery.signals import worker_ready

    from studies.jobs.queue import WORK_TASK
    from studies.jobs.runner import DATABASE_DOWN, Runner
    from studies.kinds import warmup
    from studies.models import Worker
    from webapp.celery import app, poll_briskly

    runner = Runner(Worker.Mode.READY if warmup.is_compiled() else Worker.Mode.COMPILING)

    def work() -> None:
        try:
            runner.work()
        except DATABASE_DOWN as error:
            logger.warning("The database cannot be reached: %s", error)
            django.db.close_old_connections()

    def begin(**_: object) -> None:
        """Waiting work goes before each step of the warm-up, and compiles for itself only what it needs."""
        threading.Thread(target=runner.keep_watch, daemon=True).start()
        if number == 0 or runner.state == Worker.Mode.READY:
            warmup.warm_up(before_each=work)
        else:  # With work of its own, it would only compile what the first worker is compiling.
            warmup.warm_up(backwards=True)
        # What is loaded by now stays, so the collector need not look through it again in the middle of a study.
        gc.freeze()
        runner.state = Worker.Mode.READY
        work()

    poll_briskly()
    app.task(work, name=WORK_TASK)
    worker_ready.connect(begin, weak=False)
    if not sys.stdin.readline():  # A line comes once the database and the broker are prepared.
        return
    quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat", "--loglevel=WARNING"]
    app.worker_main(["--quiet", "worker", "--pool=solo", f"--hostname={runner.name}", *quiet])


def main(place: str, supervisor_pid: int) -> None:
    _report_pid()
    threading.Thread(target=_follow_supervisor, args=[supervisor_pid], daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    gc.disable()  # Imports make no garbage.
    django.setup()
    gc.freeze()
    gc.enable()
    if place in (RELIEF, ERRANDS):
        _relieve(place)
    else:
        _serve(int(place))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
