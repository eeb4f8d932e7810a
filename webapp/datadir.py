"""The data folder, which holds the database, the files and the secret key of an embedded install."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from platformdirs import user_data_path

VARIABLE = "GRIDLORE_DATA_DIR"


def data_dir() -> Path:
    folder = Path(os.environ.get(VARIABLE) or user_data_path("gridlore")).expanduser().resolve()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def secret_key(folder: Path) -> str:
    """Generated on first use. Of two processes that start together, the first to link its file wins."""
    path = folder / "secret_key"
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=folder) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            os.link(draft.name, path)
    return path.read_text().strip()
