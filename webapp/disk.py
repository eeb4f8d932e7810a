"""The file store of a local or shared folder."""

import os
from contextlib import suppress
from typing import Any

from django.core.files.storage import FileSystemStorage


class DurableStorage(FileSystemStorage):
    """A file is on the disk before a row names it, so a power cut cannot leave a row with half a file."""

    def _save(self, name: str, content: Any) -> str:
        try:
            name = super()._save(name, content)  # type: ignore[misc]
            path = self.path(name)
            for entry in (path, os.path.dirname(path)) if os.name == "posix" else ():
                descriptor = os.open(entry, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)
        except OSError:
            with suppress(OSError):
                self.delete(name)
            raise
        return name
