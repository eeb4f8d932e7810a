"""Snapshots of named measurements, as callers give them."""

from collections.abc import Mapping, Sequence
from itertools import chain
from math import inf, nan
from numbers import Real
from typing import Any

import numpy as np

from engine.arrays import Floats
from engine.errors import InputError

MAX_READINGS = 20_000_000

Snapshot = Mapping[str, Any]


class SnapshotError(InputError):
    def __init__(self, number: int, reason: str) -> None:
        super().__init__(f"In snapshot {number}, {reason}")
        self.number = number
        self.reason = reason


def as_number(value: Any) -> float | None:
    """A reading: NaN if it is empty, and None if it is not a number at all. Text such as "0.98" or "NaN" is read."""
    if value is None or value == "":
        return nan
    if not isinstance(value, str | Real):
        return None
    try:
        return float(value)
    except OverflowError:
        return inf
    except ValueError:
        return None


def merge_readings(typed: Snapshot, listed: Snapshot, where: str) -> dict[str, Any]:
    """One state from its own fields and from `where`, a list or table. Neither may override the other."""
    merged = dict(listed)
    for name, value in typed.items():
        other = listed.get(name)
        if _is_empty(other):
            merged[name] = value
        elif not _is_empty(value) and _comparable(value) != _comparable(other):
            raise InputError(
                f"{name} is {str(value)[:40]} in its own field, but {str(other)[:40]} in {where}. Remove one."
            )
    return merged


def _is_empty(value: Any) -> bool:
    return value is None or value == "" or value != value


def _comparable(value: Any) -> float | str:
    number = as_number(value)
    return str(value).strip().casefold() if number is None else number


def read_snapshots(
    snapshots: Sequence[Snapshot], names: Sequence[str], categories: Mapping[str, Sequence[str]] | None = None
) -> Floats:
    """One row for each snapshot and one column for each name, with NaN for what is missing.

    A measurement that has `categories` is read as the position of its value among them, or infinity if it is not one.
    """
    if len(snapshots) * len(names) > MAX_READINGS:
        raise InputError(f"This model takes at most {MAX_READINGS // len(names):,} snapshots at a time.")
    rows = [list(map(snapshot.get, names)) for snapshot in snapshots]
    for name, known in (categories or {}).items():
        column = names.index(name)
        codes = {text.casefold(): float(code) for code, text in enumerate(known)}
        for row in rows:
            value = row[column]
            text = "" if value is None or value != value else str(value).strip().casefold()
            text = text.removesuffix(".0") if isinstance(value, float) else text
            row[column] = codes.get(text, inf) if text else nan
    cells = list(chain.from_iterable(rows))
    if set(map(type, cells)) <= {float}:
        return np.fromiter(cells, float, len(cells)).reshape(len(rows), len(names))
    for number, row in enumerate(rows, 1):
        for column, value in enumerate(row):
            if type(value) is not float:
                row[column] = as_number(value)
                if row[column] is None or (type(value) is bool and not _is_switch(names[column])):
                    raise SnapshotError(number, f"{names[column]} is {str(value)[:40]!r}, not a number.")
    return np.array(rows, float).reshape(len(rows), len(names))


def _is_switch(name: str) -> bool:
    return name.endswith(".status") or name.startswith("indicator.")
