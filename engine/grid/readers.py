"""Turns uploaded files into a checked network."""

from collections.abc import Mapping
from pathlib import PurePosixPath

from charset_normalizer import from_bytes

from engine.errors import InputError
from engine.grid.checks import check_network
from engine.grid.matpower import read_matpower
from engine.grid.network import Network, name_some

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_network(files: Mapping[str, bytes]) -> tuple[Network, list[str]]:
    """The network in the given files (name to content), and warnings about what was assumed."""
    cases = [name for name in files if PurePosixPath(name).suffix.lower() == ".m"]
    if not cases:
        raise InputError(f"{name_some(files)}: not a format that Gridlore reads. Upload a MATPOWER case (.m).")
    if len(cases) > 1:
        raise InputError(f"A network is one case, but there are several: {name_some(cases)}.")
    text = from_bytes(files[cases[0]], cp_isolation=_ENCODINGS, threshold=1.0, preemptive_behaviour=False).best()
    if text is None:
        raise InputError(f"{cases[0]} is not a text file, so it is not a MATPOWER case.")
    network, warnings = check_network(read_matpower(str(text)))
    if unread := [name for name in files if name not in cases]:
        warnings.append(f"Not read: {name_some(unread)}.")
    return network, warnings
