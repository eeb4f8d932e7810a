"""Reads a model's attributes from snapshots, and finds the readings that are missing, impossible or unseen."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import compress
from typing import Any

import numpy as np

from engine.arrays import Bools, Floats, Ints
from engine.learn.attributes import Attribute, Formulas
from engine.learn.model_file import check_attributes, is_list, is_map, is_number, is_range, require
from engine.learn.readings import Snapshot, read_snapshots

# How far beyond its training range an attribute may be, as a share of that range, before the state counts as unseen.
STRETCH = 0.5
# With more than this share of the attributes unseen, only the most severe class is still given.
MOST_UNSEEN = 0.25
KEYS = {"attributes", "ranges", "gaps", "plausible", "least_spread"}
# By unit: what the attributes are, and the usual reason for their being all alike.
_FAMILIES = {
    "°": ("angles", "in radians"),
    "pu": ("values in pu", "stuck at a default"),
    "MW": ("active powers", "in pu"),
    "Mvar": ("reactive powers", "in pu"),
}
# A least spread says something only if it is of so many attributes and states.
_FEWEST_IN_FAMILY, _FEWEST_STATES = 4, 200


@dataclass(frozen=True)
class Checked:
    """One row for each snapshot."""

    readings: Floats
    """NaN where missing or impossible."""
    values: Floats
    unseen: Bools
    """By attribute."""
    warnings: list[list[str]]
    doubts: list[tuple[Bools, str]]
    """The rows that must not be called safe, and why."""


@dataclass(frozen=True)
class Guards:
    attributes: tuple[Attribute, ...]
    ranges: Floats
    """The lowest and highest training value of each attribute."""
    gaps: Floats | None = None
    """For each attribute, a stretch of its range with no training value, as between a dead bus and a live one."""
    plausible: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """By a part of a measurement's name, such as `vm_pu`, the readings that can be true. Others count as missing."""
    least_spread: Mapping[str, float] = field(default_factory=dict)
    """By unit, how far apart one state's attributes must lie. Angles in radians are within range, but too alike."""

    @classmethod
    def fit(cls, attributes: Iterable[Attribute], columns: Iterable[Floats]) -> "Guards":
        """From the training values of each attribute."""
        seen = np.array([_extent(column) for column in columns]).reshape(-1, 4)
        return cls(tuple(attributes), seen[:, [0, 3]], seen[:, [1, 2]])

    def with_least_spread(self, column: Callable[[int], Floats]) -> "Guards":
        """Half the least in any training state. `column` gives the training values of an attribute."""
        least = {}
        for unit in _FAMILIES:
            if len(members := self.family(unit)) >= _FEWEST_IN_FAMILY:
                spread = reduce(np.maximum, map(column, members)) - reduce(np.minimum, map(column, members))
                if len(known := spread[~np.isnan(spread)]) >= _FEWEST_STATES:
                    least[unit] = float(known.min() / 2)
        return replace(self, least_spread=least)

    def family(self, unit: str) -> list[int]:
        """Reserves are left out, since their limits keep them apart whatever the meters read."""
        return [at for at, each in enumerate(self.attributes) if each.unit == unit and each.operation != "reserve"]

    @cached_property
    def formulas(self) -> Formulas:
        return Formulas(self.attributes)

    @property
    def measurements(self) -> list[str]:
        return self.formulas.measurements

    @cached_property
    def possible_readings(self) -> Floats:
        """The lowest and the highest that each measurement can be."""
        found = [
            next((self.plausible[part] for part in name.split(".")[::-1] if part in self.plausible), (-1e300, 1e300))
            for name in self.measurements
        ]
        return np.array(found, float).reshape(-1, 2).T

    def check(self, snapshots: Sequence[Snapshot]) -> Checked:
        return self.check_readings(read_snapshots(snapshots, self.measurements, self.categories))

    def usable_values(self, given: Floats) -> Floats:
        """The attributes, with NaN for any that rests on an impossible reading or is unlike the training data."""
        low, high = self.possible_readings
        values = self.formulas.compute(np.where((given >= low) & (given <= high), given, np.nan))
        return np.where(self.unseen(values) | self.too_alike(values), np.nan, values)

    def check_readings(self, given: Floats) -> Checked:
        usable = (given >= self.possible_readings[0]) & (given <= self.possible_readings[1])
        readings, missing = np.where(usable, given, np.nan), np.isnan(given)
        impossible, values = ~usable & ~missing, self.formulas.compute(readings)
        unseen = self.unseen(values)
        warnings: list[list[str]] = [[] for _ in range(len(given))]
        self._warn_of_missing(warnings, missing)
        for row, column, value in _first_few(impossible, given):
            name = self.measurements[column]
            warnings[row].append(
                f"{name} has a value that the model has not seen, and was not used."
                if name in self.categories
                else f"{name} = {value:g} cannot be right, and was not used. Check its unit."
            )
        for row, column, value in _first_few(unseen, values):
            before, after = self._unseen_words[column]
            warnings[row].append(f"{before}{value:.5g}{after}")
        doubts: list[tuple[Any, str]] = [
            (impossible.any(axis=1), "a reading is impossible, which puts the others in doubt"),
            (missing.sum(axis=1) > len(self.measurements) / 2, "most of its measurements are missing"),
            (unseen.any(axis=1), "it has not seen a state like this one"),
        ]
        return Checked(readings, values, unseen, warnings, doubts)

    def unseen(self, values: Floats) -> Bools:
        low, pause, resume, high = self._seen
        slack = STRETCH * (high - low)
        in_gap = np.minimum(values - pause, resume - values) > STRETCH * (high - resume + pause - low)
        return (values < low - slack) | (values > high + slack) | in_gap

    def too_alike(self, values: Floats) -> Bools:
        """By row and attribute, whether those of its unit lie much closer together than they ever did in training."""
        alike = np.zeros(values.shape, bool)
        for members, least in self._families:
            alike[:, members] = np.ptp(values[:, members], axis=1, keepdims=True) < least
        return alike

    def why_alike(self, attribute: int) -> str:
        what, cause = _FAMILIES[self.attributes[attribute].unit]
        return f"the {what} are far more alike than in any state that the model has seen. They may be dead, or {cause}"

    @cached_property
    def _families(self) -> list[tuple[Ints, float]]:
        return [(np.array(self.family(unit)), least) for unit, least in self.least_spread.items()]

    def too_strange(self, unseen: Bools) -> Bools:
        """The rows that look like dead telemetry or a wrong unit."""
        return unseen.sum(axis=1) > MOST_UNSEEN * len(self.attributes)

    def _warn_of_missing(self, warnings: list[list[str]], missing: Bools) -> None:
        texts: dict[bytes, str] = {}
        for row in np.flatnonzero(missing.any(axis=1)).tolist():
            if (pattern := missing[row].tobytes()) not in texts:
                names = list(compress(self.measurements, pattern))
                rest = f" and {len(names) - 10} more" if len(names) > 10 else ""
                texts[pattern] = f"Missing: {', '.join(names[:10])}{rest}."
            warnings[row].append(texts[pattern])

    @cached_property
    def categories(self) -> dict[str, tuple[str, ...]]:
        return {attribute.inputs[0]: attribute.categories for attribute in self.attributes if attribute.categories}

    @cached_property
    def _seen(self) -> Floats:
        """Four rows: where each attribute's training values start, pause, resume and end."""
        low, high = self.ranges.T
        return np.array([low, *((low, low) if self.gaps is None else self.gaps.T), high])

    @cached_property
    def _unseen_words(self) -> list[tuple[str, str]]:
        """By attribute, the words before and after a value that is far outside the training data."""
        words = []
        for attribute, (low, pause, resume, high) in zip(self.attributes, self._seen.T, strict=True):
            gap = f" to {pause:.5g}, and {resume:.5g}" if pause < resume else ""
            after = f" {attribute.unit}".rstrip() + f", far outside the training data ({low:.5g}{gap} to {high:.5g})."
            words.append((f"{attribute.label} is ", after))
        return words

    def to_json(self) -> dict[str, Any]:
        return {
            "attributes": [attribute.to_json() for attribute in self.attributes],
            "ranges": self.ranges.tolist(),
            "gaps": None if self.gaps is None else self.gaps.tolist(),
            "plausible": dict(self.plausible),
            "least_spread": dict(self.least_spread),
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Guards":
        """From a mapping that holds `KEYS`. Raises InputError if they are malformed."""
        require(is_map(data["plausible"], is_range), "plausible must give [low, high] for each quantity")
        check_attributes(data["attributes"])
        size, ranges, gaps = len(data["attributes"]), data["ranges"], data["gaps"]
        require(is_list(ranges, is_range, size, size), "ranges must give [low, high] for each attribute")
        require(
            gaps is None
            or (
                is_list(gaps, is_range, size, size)
                and all(a <= b and c <= d for (a, d), (b, c) in zip(ranges, gaps, strict=True))
            ),
            "gaps must give [low, high] within the range of each attribute",
        )
        units = _FAMILIES.keys() & {each["unit"] for each in data["attributes"] if each["operation"] != "reserve"}
        require(
            is_map(data["least_spread"], is_number) and data["least_spread"].keys() <= units,
            "least_spread must give a number for units of the attributes",
        )
        return cls(
            tuple(map(Attribute.from_json, data["attributes"])),
            np.array(ranges, float).reshape(-1, 2),
            None if gaps is None else np.array(gaps, float).reshape(-1, 2),
            {part: (low, high) for part, (low, high) in data["plausible"].items()},
            data["least_spread"],
        )


def _extent(column: Floats) -> tuple[float, float, float, float]:
    """Where the values start, pause, resume and end. They pause only for a gap that is most of their range."""
    ordered = np.sort(column[~np.isnan(column)])
    if len(ordered) < 2:
        return (float(ordered.sum()),) * 4
    widest = np.diff(ordered).argmax()
    pause, resume = ordered[widest : widest + 2]
    return ordered[0], pause, resume if resume - pause > np.ptp(ordered) / 2 else pause, ordered[-1]


def _first_few(marked: Bools, values: Floats) -> Iterable[tuple[int, int, float]]:
    """The row, column and value of each row's first marked cells."""
    rows: Ints
    rows, columns = marked.nonzero()
    few = np.arange(len(rows)) - rows.searchsorted(rows) < 3
    return zip(rows[few].tolist(), columns[few].tolist(), values[rows[few], columns[few]].tolist(), strict=True)
