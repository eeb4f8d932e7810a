"""The ranges of a model's attributes in training, and the check that a state lies within them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Annotated, Any

import numpy as np
from msgspec import Meta
from msgspec.structs import astuple

from engine.arrays import Bools, Floats, Ints
from engine.learn.model_file import MaybeText, Number, Stored, Text, numbers, require
from engine.measurements.attributes import OPERATIONS, Attribute
from engine.measurements.findings import Bar, Finding
from engine.measurements.inputs import Inputs, first_few
from engine.measurements.units import FAMILIES, family

# How far beyond its training range an attribute may be, as a share of that range, before the state counts as unseen.
STRETCH = 0.5
# With more than this share of the attributes unseen, only the most severe class is still given.
MAX_UNSEEN = 0.25
MAX_ATTRIBUTES = 2000
MAX_INPUTS = 200_000
MAX_CATEGORIES = 1000
# A least spread says something only if it is of so many attributes and states.
_MIN_IN_FAMILY = 4
_MIN_STATES = 200


class _StoredAttribute(Stored):
    name: Text
    label: Text
    unit: MaybeText
    inputs: Annotated[tuple[Text, ...], Meta(min_length=1)]
    operation: Text
    weights: tuple[Number, ...] = ()
    categories: Annotated[tuple[Text, ...], Meta(max_length=MAX_CATEGORIES)] = ()

    def __post_init__(self) -> None:
        require(
            self.operation in OPERATIONS and OPERATIONS[self.operation].takes(len(self.inputs), len(self.weights)),
            "an attribute's operation is unknown, or does not suit the number of its inputs",
        )
        require(self.operation == "value" or not self.categories, "only a plain measurement can have categories")


class StoredGuards(Stored):
    """The keys that guards have in a model's JSON. A model's own form adds the rest."""

    attributes: Annotated[list[_StoredAttribute], Meta(max_length=MAX_ATTRIBUTES)]
    ranges: list[tuple[Number, Number]]
    gaps: list[tuple[Number, Number]] | None
    plausible: dict[Text, tuple[Number, Number]]
    least_spread: dict[Text, Number]


@dataclass(frozen=True)
class Guards:
    attributes: tuple[Attribute, ...]
    ranges: Floats
    """The lowest and highest training value of each attribute."""
    gaps: Floats | None = None
    """For each attribute, a stretch of its range with no training value, as between off and on."""
    plausible: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """By a part of a measurement's name, the readings that can be true. Others count as missing."""
    least_spread: Mapping[str, float] = field(default_factory=dict)
    """By unit, how far apart one state's attributes must lie. Readings in too large a unit are too alike."""

    @classmethod
    def fit(cls, attributes: Iterable[Attribute], columns: Iterable[Floats]) -> "Guards":
        """From the training values of each attribute."""
        seen = np.array([_extent(column) for column in columns]).reshape(-1, 4)
        return cls(tuple(attributes), seen[:, [0, 3]], seen[:, [1, 2]])

    def with_least_spread(self, column: Callable[[int], Floats]) -> "Guards":
        """Half the least in any training state. `column` gives the training values of an attribute."""
        least = {}
        for unit in FAMILIES:
            if len(members := self.family(unit)) >= _MIN_IN_FAMILY:
                spread = reduce(np.maximum, map(column, members)) - reduce(np.minimum, map(column, members))
                if len(known := spread[~np.isnan(spread)]) >= _MIN_STATES:
                    least[unit] = float(known.min() / 2)
        return replace(self, least_spread=least)

    def family(self, unit: str) -> list[int]:
        return family(self.attributes, unit)

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs(self.attributes, self.plausible)

    @property
    def measurements(self) -> list[str]:
        return self.inputs.measurements

    @property
    def possible_readings(self) -> Floats:
        """The lowest and the highest that each measurement can be."""
        return np.array([self.inputs.lowest, self.inputs.highest])

    @cached_property
    def known_ranges(self) -> Floats:
        """The ranges, stretched as far as a state still counts as seen."""
        return self.ranges + STRETCH * np.diff(self.ranges, axis=1) * [-1, 1]

    def findings(self, values: Floats) -> Iterator[Finding]:
        yield from self.too_alike(values)
        unseen = self.unseen(values).sum(axis=1)
        known = (~np.isnan(values)).sum(axis=1)
        yield Finding(2 * known < len(self.attributes), Bar.SAFE, "most of its measurements are missing", warns=False)
        yield Finding(unseen > 0, Bar.SAFE, "it has not seen a state like this one", warns=False)
        # Dead telemetry or a wrong unit would otherwise pass for an unsafe state, at its rule's full confidence.
        strange = unseen > MAX_UNSEEN * known
        reason = "too many of the readings are unlike any that the model has seen"
        yield Finding(strange, Bar.ALL_BUT_SEVEREST, reason, warns=False)

    def warn_of_unseen(self, warnings: list[list[str]], values: Floats) -> None:
        for row, column, value in first_few(self.unseen(values), values):
            before, after = self._unseen_words[column]
            warnings[row].append(f"{before}{value:.5g}{after}")

    def unseen(self, values: Floats) -> Bools:
        low, pause, resume, high = self._seen
        in_gap = np.minimum(values - pause, resume - values) > STRETCH * (high - resume + pause - low)
        return (values < self.known_ranges[:, 0]) | (values > self.known_ranges[:, 1]) | in_gap

    def too_alike(self, values: Floats) -> Iterator[Finding]:
        """Where the attributes of one unit lie much closer together than they ever did in training."""
        for unit, members in self._families.items():
            what, cause = FAMILIES[unit]
            reason = f"the {what} are far more alike than in any state that the model has seen. They may be dead, or "
            yield Finding(np.ptp(values[:, members], axis=1) < self.least_spread[unit], Bar.ALL, reason + cause)

    @cached_property
    def _families(self) -> dict[str, Ints]:
        return {unit: np.array(self.family(unit)) for unit in self.least_spread}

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
    def from_stored(cls, stored: StoredGuards) -> "Guards":
        """Raises InputError if its parts do not suit each other."""
        attributes = tuple(Attribute(*astuple(each)) for each in stored.attributes)
        size = len(attributes)
        require(len({each.name for each in attributes}) == size, "two attributes have one name")
        inputs = sum(len(each.inputs) for each in attributes)
        require(inputs <= MAX_INPUTS, f"its attributes have more than {MAX_INPUTS:,} inputs")
        require(all(low <= high for low, high in stored.plausible.values()), "plausible must give [low, high]")
        require(
            all(unit in FAMILIES and family(attributes, unit) for unit in stored.least_spread),
            "least_spread must give a number for units of the attributes",
        )
        ranges = numbers(stored.ranges, (size, 2), "ranges", np.inf)
        gaps = None if stored.gaps is None else numbers(stored.gaps, (size, 2), "gaps", np.inf)
        guards = cls(attributes, ranges, gaps, stored.plausible, stored.least_spread)
        require((np.diff(guards._seen, axis=0) >= 0).all(), "ranges must give [low, high], with any gaps within them")
        return guards


def _extent(column: Floats) -> tuple[float, float, float, float]:
    """Where the values start, pause, resume and end. They pause only for a gap that is most of their range."""
    from engine.learn.checks.kernels.extent import widest_gap  # Only workers need the compiler.

    low = float(np.fmin.reduce(column, initial=np.inf))
    high = float(np.fmax.reduce(column, initial=-np.inf))
    if low > high:
        return 0, 0, 0, 0
    pause, resume = widest_gap(np.require(column, float, ["C", "W"]), low, high)
    return low, pause, resume if resume - pause > (high - low) / 2 else pause, high
