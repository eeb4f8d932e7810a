"""What a diagram or a map tells the browser, so that it can name, find and show each element. See diagram.js."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.arrays import Complexes, Ints

# Marks a trace whose points are in rising order of interest. Of those in view, the browser draws only the last.
# A size for each point is added to the size that suits the number of buses in view.
THINNED = {"meta": "thinned"}
# Marks a trace that would hide the rest, and so is drawn only while few of its points are in view.
WHEN_CLOSE = {"meta": "close"}


def bus_places(ids: Sequence[str], names: Sequence[str], positions: Complexes, about: Sequence[str]) -> dict[str, Any]:
    """In rising order of interest, since the last are labelled first. The text is plain, not HTML."""
    return {"id": ids, "name": names, "x": np.real(positions), "y": np.imag(positions), "about": about}


def places_between(keys: Sequence[str], start: Ints, end: Ints, about: Sequence[str]) -> dict[str, Any]:
    """Branches, lines and units, by keys such as gen.30-1. Their ends count among the buses; a unit's are the same."""
    return {"key": keys, "start": start, "end": end, "about": about}
