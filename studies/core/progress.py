"""How far a long piece of work has come, for whoever runs it. Where nobody listens, a report does nothing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_listener: ContextVar[Callable[[float], None] | None] = ContextVar("listener", default=None)


@contextmanager
def reported_to(listener: Callable[[float], None]) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(share: float) -> None:
    """From 0 to 1. It may raise Stopped."""
    if listener := _listener.get():
        listener(share)
