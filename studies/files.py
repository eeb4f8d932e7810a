"""The file store. Files are written once, and a row names one only after it is complete."""

import hashlib
import io
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, TypeVar

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import UploadedFile

from studies.models import Job
from studies.teams.models import Team

Loaded = TypeVar("Loaded")


def results_folder(job: Job) -> str:
    return f"results/{job.key}"


def scratch_folder(job: Job) -> str:
    return f"scratch/{job.key}"


def write(name: str, writer: Callable[[IO[bytes]], object]) -> str:
    """Returns the name under which the file was stored."""
    buffer = io.BytesIO()
    writer(buffer)
    return default_storage.save(name, ContentFile(buffer.getvalue()))


def store_upload(team: Team, upload: "UploadedFile[Any]") -> dict[str, str]:
    """Keep a user's file. The record that owns it holds what this returns."""
    digest = hashlib.sha256()
    for piece in upload.chunks():
        digest.update(piece)
    file = default_storage.save(f"uploads/{uuid.uuid4()}", upload)
    return {"name": upload.name or "", "sha256": digest.hexdigest(), "file": file}


def read(name: str, reader: Callable[[IO[bytes]], Loaded]) -> Loaded:
    with default_storage.open(name) as file:
        return reader(file)


def delete(name: str) -> None:
    default_storage.delete(name)


def delete_folder(folder: str) -> None:
    # A worker that has not yet seen a cancel may still be writing here. It deletes its own files.
    with suppress(OSError):
        for name in default_storage.listdir(folder)[1]:
            default_storage.delete(f"{folder}/{name}")
        default_storage.delete(folder)
