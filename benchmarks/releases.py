"""An earlier commit, as a peer. It needs the project's git history."""

import io
import subprocess
import tarfile
from pathlib import Path

from engine.compiled import cache_root
from tests.cases import SHARED_CASES

FIRST_RELEASE = "643afe6"


def checkout(commit):
    """Its code, kept in one place so that its kernels are compiled once. The public cases are beside it."""
    folder = cache_root() / f"release-{commit}"
    if not folder.exists():
        archive = subprocess.check_output(["git", "archive", commit], cwd=Path(__file__).parents[1])
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
    if not (shared := folder.with_name("shared")).is_symlink():
        shared.symlink_to(SHARED_CASES.parent)
    return folder
