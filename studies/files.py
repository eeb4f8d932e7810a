"""The file store. Files are written once, and a row names one only after it is complete."""

import io
from collections.abc import Callable
from contextlib import suppress
from typing import IO, TypeVar

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from studies.models import Job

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


def read(name: str, reader: Callable[[IO[bytes]], Loaded]) -> Loaded:
    with default_storage.open(name) as file:
        return reader(file)


def delete_folder(folder: str) -> None:
    # A worker that has not yet seen a cancel may still be writing here. It deletes its own files.
    with suppress(OSError):
        for name in default_storage.listdir(folder)[1]:
            default_storage.delete(f"{folder}/{name}")
        default_storage.delete(folder)
