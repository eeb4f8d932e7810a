"""An earlier commit, as a peer. It needs the project's git history."""

import io
import subprocess
import tarfile
from pathlib import Path

from engine.compiled import cache_root

FIRST_RELEASE = "643afe6"


def checkout(commit):
    """Its code, kept in one place so that its kernels are compiled once."""
    folder = cache_root() / f"release-{commit}"
    if not folder.exists():
        archive = subprocess.check_output(["git", "archive", commit], cwd=Path(__file__).parents[1])
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
    return folder
