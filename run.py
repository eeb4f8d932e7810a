"""Installs Gridlore into .venv beside this file, then starts it or runs its tests.

python run.py [options of `gridlore serve`]
python run.py test [options of pytest]
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
SCRIPTS = VENV / ("Scripts" if os.name == "nt" else "bin")


def install(extras: str) -> None:
    """Does nothing if these requirements are installed already."""
    requirements = (ROOT / "pyproject.toml").read_bytes() + (ROOT / "constraints.txt").read_bytes()
    stamp = VENV / f"installed{extras}-{hashlib.sha256(requirements).hexdigest()[:12]}"
    if stamp.exists():
        return
    print(f"Installing into {VENV}. This takes a minute or two, once.", flush=True)
    if not (SCRIPTS / "pip").exists():
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    pip = [str(SCRIPTS / "python"), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if subprocess.call([*pip, "--constraint", "constraints.txt", "--editable", f".{extras}"], cwd=ROOT):
        sys.exit("The install failed. pip's message is above.")
    stamp.touch()


def main(arguments: list[str]) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("Gridlore needs Python 3.11 or newer.")
    if arguments[:1] == ["test"]:
        install("[test]")
        os.chdir(ROOT)
        # In their own order, the tests that share a server follow one another, so each process starts it once.
        in_parallel = ["--numprocesses=2", "--dist=loadfile", "--no-loadscope-reorder"]
        command = [str(SCRIPTS / "pytest"), *in_parallel, *arguments[1:]]
    else:
        install("")
        command = [str(SCRIPTS / "gridlore"), "serve", *arguments]
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)  # noqa: S606


if __name__ == "__main__":
    main(sys.argv[1:])
