"""The file store. Files are written once, and a row names one only after it is complete."""

import hashlib
import io
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from tempfile import SpooledTemporaryFile
from typing import IO, Any, TypeVar

from django.core.files.base import File
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile, UploadedFile
from django.db.models import OneToOneRel

from studies.core import quotas
from studies.models import Backup, Job
from studies.teams.models import Team

Loaded = TypeVar("Loaded")

FOLDERS = ("uploads", "drafts", "results", "scratch")
STORED_NAME = re.compile(rf"(?:{'|'.join(FOLDERS)})/[\w./-]+", re.ASCII)
_MOST_IN_MEMORY = 64 * 2**20


def results_folder(job: Job) -> str:
    return f"results/{job.key}"


def scratch_folder(job: Job) -> str:
    return f"scratch/{job.key}"


def write(name: str, writer: Callable[[IO[bytes]], object]) -> str:
    """Returns the name under which the file was stored."""
    with SpooledTemporaryFile(_MOST_IN_MEMORY) as buffer:
        writer(buffer)
        return default_storage.save(name, File(buffer, name))


def sha256_of(upload: "UploadedFile[Any]") -> str:
    digest = hashlib.sha256()
    for piece in upload.chunks():
        digest.update(piece)
    upload.seek(0)
    return digest.hexdigest()


def store(upload: "UploadedFile[Any]") -> str:
    return default_storage.save(f"uploads/{uuid.uuid4()}", upload)


def store_upload(team: Team, upload: "UploadedFile[Any]") -> dict[str, str]:
    """Keep a user's file. The record that owns it holds what this returns."""
    quotas.check_room(team, upload.size or 0)
    return {"name": upload.name or "", "sha256": sha256_of(upload), "file": store(upload)}


def store_made(team: Team, name: str, writer: Callable[[IO[bytes]], object]) -> dict[str, str]:
    """Keep a file that Gridlore has made, for a record that would otherwise have an upload."""
    buffer = io.BytesIO()
    writer(buffer)
    return store_upload(team, SimpleUploadedFile(name, buffer.getvalue()))


def uploads_of(job: Job) -> list[str]:
    """The stored names of the user's files that the job's owner holds, whatever kind of record that is."""
    found = []
    for relation in Job._meta.related_objects:
        if isinstance(relation, OneToOneRel):
            for row in relation.field.model._base_manager.filter(**{relation.field.name: job}).values_list():
                found += [file for cell in row for file in _uploads_in(cell)]
    return found


def _uploads_in(cell: object) -> Iterator[str]:
    for item in cell if isinstance(cell, list) else [cell]:
        if isinstance(item, dict) and item.keys() >= {"name", "sha256", "file"}:
            yield item["file"]


def size(name: str) -> int:
    return default_storage.size(name)


def read(name: str, reader: Callable[[IO[bytes]], Loaded]) -> Loaded:
    with default_storage.open(name) as file:
        return reader(file)


def stored_under(*folders: str) -> Iterator[str]:
    for folder in folders:
        try:
            inner, names = default_storage.listdir(folder)
        except FileNotFoundError:
            continue
        yield from (f"{folder}/{name}" for name in names)
        yield from stored_under(*(f"{folder}/{name}" for name in inner))


def delete(*names: str) -> None:
    """Call this once no row names them. While a backup runs they stay, and the clean-up deletes them later."""
    if names and not Backup.running().exists():
        for name in names:
            default_storage.delete(name)


def delete_folder(folder: str) -> None:
    # A worker that has not yet seen a cancel may still be writing here. It deletes its own files.
    with suppress(OSError):
        delete(*stored_under(folder), folder)
