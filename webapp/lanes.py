"""The web server's threads, in two lanes, so that people who browse never keep a program's call waiting."""

from typing import Any

from waitress.task import ThreadedTaskDispatcher

from studies.jobs.answers import MAX_WAITING

# More would not draw pages sooner, since they share the GIL. They would only take more of it from the other lane.
_PAGE_THREADS = 3
_OTHER_THREADS = 4 + MAX_WAITING
_FOR_PROGRAMS = ("/api/", "/healthz", "/metrics")


class Lanes:
    """Stands in for waitress's one pool of threads."""

    def __init__(self) -> None:
        self._pages = ThreadedTaskDispatcher()
        self._others = ThreadedTaskDispatcher()
        self._pages.set_thread_count(_PAGE_THREADS)
        self._others.set_thread_count(_OTHER_THREADS)

    def add_task(self, channel: Any) -> None:
        request = channel.requests[0]
        is_page = not request.error and request.command == "GET" and not request.path.startswith(_FOR_PROGRAMS)
        (self._pages if is_page else self._others).add_task(channel)

    def shutdown(self) -> None:
        self._pages.shutdown()
        self._others.shutdown()
