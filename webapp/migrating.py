"""Brings the database up to date. Of the processes that start together, one migrates while the others wait."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.core.management import call_command
from django.db import connection
from filelock import FileLock

_ADVISORY_LOCK = int.from_bytes(b"gridlore")


@contextmanager
def _alone(folder: Path) -> Iterator[None]:
    if connection.vendor == "sqlite":
        with FileLock(folder / "migrate.lock"):
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [_ADVISORY_LOCK])
    try:
        yield
    finally:
        connection.close()  # The lock ends with its session.


def migrate(folder: Path) -> None:
    with _alone(folder):
        call_command("migrate", verbosity=0, skip_checks=True)
        call_command("createcachetable", verbosity=0)
