"""Contingencies: which elements an outage removes, and how users name them."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np

from engine.errors import InputError
from engine.grid.network import Network


@dataclass(frozen=True)
class Contingency:
    """The branches and generators removed, by position."""

    name: str
    branches: tuple[int, ...] = ()
    generators: tuple[int, ...] = ()


INTACT = Contingency("intact")


def list_contingencies(network: Network, choice: str | Sequence[str]) -> list[Contingency]:
    """The intact grid, then the outages chosen by "none", "branches", "n-1" or a list of element names."""
    branches, units = network.branch_names, network.generator_names
    outages = [Contingency(branches[row], (row,)) for row in np.flatnonzero(network.branches.in_service).tolist()]
    if choice != "branches":
        outages += [
            Contingency(units[row], (), (row,)) for row in np.flatnonzero(network.generators.in_service).tolist()
        ]
    if choice in ("none", "branches", "n-1"):
        return [INTACT] if choice == "none" else [INTACT, *outages]

    known = {outage.name: outage for outage in [INTACT, *outages]}
    for name in choice:
        if name not in known:
            raise InputError(_why_unknown(name, known, switched_off=name in branches or name in units))
    return [known[name] for name in dict.fromkeys([INTACT.name, *choice])]


def _why_unknown(name: str, known: dict[str, Contingency], *, switched_off: bool) -> str:
    if switched_off:
        return f"{name} is already out of service, so it cannot be a contingency."
    nearest = get_close_matches(name.lower(), known)
    hint = f"Nearest: {', '.join(nearest)}." if nearest else "Names look like branch.21-22-1 or gen.30-1."
    return f"The network has no element “{name}”. {hint}"
