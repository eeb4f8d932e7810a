"""Deletes what nothing needs any more: orphaned files, and records whose time is up."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta

from django.apps import apps
from django.contrib.sessions.backends.db import SessionStore
from django.core.files.storage import default_storage
from django.db import connection, models
from django.db.migrations.recorder import MigrationRecorder
from django.db.models.functions import Cast
from django.utils import timezone

from studies.core import files, idempotency
from studies.jobs import queue
from studies.live_cases.services import discard_orphans
from studies.models import Backup, Job, KeptAnswer, Worker

RESUMABLE_FOR = timedelta(days=7)
# A file is written before the row that names it, so a young one may yet find its owner.
_GRACE = timedelta(days=1)
_OWNER_FILE = "owner"

logger = logging.getLogger(__name__)


def _database_mark() -> bytes:
    """The moment of its first migration tells this database from any other."""
    return str(MigrationRecorder(connection).migration_qs.order_by("pk")[0].applied.timestamp()).encode()


def adopt_store() -> None:
    default_storage.delete(_OWNER_FILE)
    files.write(_OWNER_FILE, lambda file: file.write(_database_mark()))


def _owns_store() -> bool:
    """To a database that was pointed at another's files by mistake, all of them would look orphaned."""
    if not default_storage.exists(_OWNER_FILE):
        adopt_store()
    return files.read(_OWNER_FILE, lambda file: file.read()) == _database_mark()


def _names_in_rows(folder: str) -> Iterator[str]:
    """Every text and JSON column of every app is searched, so that no app has to declare its files."""
    for model in apps.get_models():
        for field in model._meta.concrete_fields:
            if isinstance(field, models.CharField | models.TextField | models.JSONField):
                cells = model._base_manager.order_by().annotate(as_text=Cast(field.name, models.TextField()))
                for text in cells.filter(as_text__contains=f"{folder}/").values_list("as_text", flat=True).iterator():
                    yield from files.STORED_NAME.findall(text)


def _orphans() -> list[str]:
    stored = list(files.stored_under(*files.FOLDERS))
    old = timezone.now() - _GRACE
    jobs = Job.objects.only("key", "status", "resumable")
    in_use = {files.results_folder(job) for job in jobs}
    in_use |= {files.scratch_folder(job) for job in jobs if job.is_active or job.resumable}
    loose = {
        name for name in stored if "/".join(name.split("/")[:2]) not in in_use and files.STORED_NAME.fullmatch(name)
    }
    for folder in {name.partition("/")[0] for name in loose}:
        loose.difference_update(_names_in_rows(folder))
    orphans = []
    for name in sorted(loose):
        with suppress(FileNotFoundError):
            if default_storage.get_modified_time(name) < old:
                orphans.append(name)
    return orphans


def clean_up() -> list[str]:
    """Returns the files that it deleted."""
    now = timezone.now()
    for job in Job.objects.filter(resumable=True, finished_at__lt=now - RESUMABLE_FOR).values_list("pk", flat=True):
        queue.give_up(job)
    discard_orphans()
    KeptAnswer.objects.filter(created_at__lt=now - idempotency.KEPT_FOR).delete()
    Worker.objects.filter(seen_at__lt=now - _GRACE).delete()
    SessionStore.clear_expired()
    if not _owns_store():
        logger.warning(
            "The stored files belong to another database, so none is deleted. See docs/reference/deployment.md."
        )
        return []
    if Backup.running().exists():
        return []
    orphans = _orphans()
    files.delete(*orphans)
    for folder in {name.rpartition("/")[0] for name in orphans}.difference(files.FOLDERS):
        with suppress(OSError):  # Unless it is empty.
            files.delete(folder)
    return orphans
