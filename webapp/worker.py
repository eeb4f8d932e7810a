"""A worker process, as started by the supervisor: `python -P -m webapp.worker NUMBER`."""

import gc
import os
import sys
import threading

import django


def _exit_with_supervisor() -> None:
    """The supervisor holds the other end of standard input, which closes however it dies."""
    os.read(0, 1)
    os._exit(0)


def main(number: int) -> None:
    threading.Thread(target=_exit_with_supervisor, daemon=True).start()
    django.setup()
    from celery.signals import worker_ready

    from studies.jobs.queue import WORK_TASK, wake
    from studies.jobs.runner import Runner
    from studies.jobs.warmup import warm_up
    from webapp.celery import app

    warm_up(number)
    runner = Runner()

    def work() -> None:
        runner.work()

    def begin(**_: object) -> None:
        # What is loaded by now stays, so the collector need not look through it again in the middle of a study.
        gc.freeze()
        threading.Thread(target=runner.keep_watch, daemon=True).start()
        wake()

    app.task(work, name=WORK_TASK)
    worker_ready.connect(begin, weak=False)
    quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat", "--loglevel=WARNING"]
    app.worker_main(["--quiet", "worker", "--pool=solo", f"--hostname={runner.name}", *quiet])


if __name__ == "__main__":
    main(int(sys.argv[1]))
