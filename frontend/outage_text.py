"""Outages as they are typed into a form: one a line, as "a", "a + b" or "Name: a + b"."""

import re
from collections.abc import Iterable
from typing import Any

from engine.grid.contingencies import Outage
from engine.grid.elements import ELEMENT, split_elements


def to_text(outages: Iterable[Outage]) -> str:
    return "\n".join((f"{outage.label}: " if outage.label else "") + " + ".join(outage.elements) for outage in outages)


def from_text(text: str) -> list[str | dict[str, Any]]:
    """On a line with no name, only a plus sign joins elements: commas and spaces separate outages."""
    outages = []
    for line in filter(None, (line.strip().strip(",;") for line in text.splitlines())):
        if named := re.match(rf"(.+):\s*(?={ELEMENT})", line):
            outages.append(Outage(tuple(split_elements(line[named.end() :])), named[1].strip()))
        else:
            outages += map(Outage.parse, re.split(rf"(?<![\s,;+])[\s,;]+(?={ELEMENT})", line))
    return [outage.written for outage in outages]
