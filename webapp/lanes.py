"""The web server's threads, in two lanes, so that people who browse never keep a program's call waiting."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from threading import Event
from time import monotonic
from typing import Any

from waitress.task import ThreadedTaskDispatcher

from studies.jobs.answers import MAX_WAITING

# More would not draw pages sooner, since they share the GIL. They would only take more of it from the other lane.
_PAGE_THREADS = 3
_OTHER_THREADS = 4 + MAX_WAITING
_FOR_PROGRAMS = ("/api/", "/healthz", "/metrics")
# No page is begun while a call is this young. One that takes longer is not a monitor's post.
_RIGHT_OF_WAY_S = 0.06


@dataclass(frozen=True)
class _Task:
    """As waitress runs it."""

    service: Callable[[], None]
    cancel: Callable[[], None]


class Lanes:
    """Stands in for waitress's one pool of threads."""

    def __init__(self) -> None:
        self._pages = ThreadedTaskDispatcher()
        self._others = ThreadedTaskDispatcher()
        self._pages.set_thread_count(_PAGE_THREADS)
        self._others.set_thread_count(_OTHER_THREADS)
        # When each call's right of way ends, by the event of its being done.
        self._calls: dict[Event, float] = {}

    def add_task(self, channel: Any) -> None:
        request = channel.requests[0]
        if not request.error and request.command == "GET" and not request.path.startswith(_FOR_PROGRAMS):
            self._pages.add_task(_Task(partial(self._serve_page, channel), channel.cancel))
        else:
            self._others.add_task(_Task(partial(self._serve_call, channel), channel.cancel))

    def _serve_page(self, channel: Any) -> None:
        for done, until in self._calls.copy().items():
            done.wait(until - monotonic())
        channel.service()

    def _serve_call(self, channel: Any) -> None:
        done = Event()
        self._calls[done] = monotonic() + _RIGHT_OF_WAY_S
        try:
            channel.service()
        finally:
            del self._calls[done]
            done.set()

    def shutdown(self) -> None:
        self._pages.shutdown()
        self._others.shutdown()
