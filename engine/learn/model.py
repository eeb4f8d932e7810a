"""A trained rule model: measurements in, a class and the rule behind it out. It needs numpy alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from engine.arrays import Bools, Floats, Ints
from engine.errors import InputError
from engine.learn.attributes import Attribute, compute, measurements_of
from engine.learn.rules import Rule, paths
from engine.learn.tree import Tree

FORMAT_VERSION = 1
DECLINED = -1
# How far beyond its training range an attribute may be, as a share of that range, before the state counts as unseen.
_STRETCH = 0.5


@dataclass(frozen=True)
class Verdict:
    label: str | None
    """None where the model declines; the warnings then say why."""
    rule: str | None
    rule_number: int | None
    confidence: float | None
    warnings: list[str]


@dataclass(frozen=True)
class RuleModel:
    classes: tuple[str, ...]
    attributes: tuple[Attribute, ...]
    tree: Tree
    ranges: Floats
    """The lowest and highest training value of each attribute."""
    confidence: Floats
    """By node; only the leaves' entries are used."""
    safe_class: str | None = None
    """The class that is never given for a state unlike the training data."""
    plausible: dict[str, tuple[float, float]] = field(default_factory=dict)
    """By the ending of a measurement's name, the readings that can be true. Others count as missing."""

    @cached_property
    def measurements(self) -> list[str]:
        return measurements_of(self.attributes)

    @cached_property
    def rules(self) -> dict[int, Rule]:
        """By leaf, in the order in which they are numbered."""
        labels, support = self.tree.distribution.argmax(axis=1), self.tree.counts.sum(axis=1)
        return {
            leaf: Rule(conditions, int(labels[leaf]), round(support[leaf]), float(self.confidence[leaf]))
            for leaf, conditions in paths(self.tree)
        }

    def classify(self, values: Floats) -> tuple[Ints, Ints]:
        """From attribute values: each row's class (or DECLINED) and the node at which it stopped."""
        nodes = self.tree.descend(values)
        labels = self.tree.distribution.argmax(axis=1)[nodes]
        declined = self.tree.child_count[nodes] > 0
        if self.safe_class is not None:
            declined |= (labels == self.classes.index(self.safe_class)) & self._unseen(values).any(axis=1)
        return np.where(declined, DECLINED, labels), nodes

    def assess(self, snapshots: Sequence[Mapping[str, Any]]) -> list[Verdict]:
        """A verdict for each snapshot of named measurements. Those that the model does not need are ignored."""
        given = self._read(snapshots)
        usable = (given >= self._plausible_readings[0]) & (given <= self._plausible_readings[1])
        values = compute(self.attributes, np.where(usable, given, np.nan))
        labels, nodes = self.classify(values)
        unseen = self._unseen(values)
        doubtful = (~usable.all(axis=1) | unseen.any(axis=1)).tolist()
        verdicts = []
        for row, (label, node) in enumerate(zip(labels.tolist(), nodes.tolist(), strict=True)):
            warnings = self._warnings(given[row], usable[row], values[row], unseen[row]) if doubtful[row] else []
            if label == DECLINED:
                verdicts.append(Verdict(None, None, None, None, [*warnings, self._why_declined(node)]))
            else:
                verdicts.append(Verdict(self.classes[label], *self._answers[node], warnings))
        return verdicts

    @cached_property
    def _answers(self) -> dict[int, tuple[str, int, float]]:
        numbered = enumerate(self.rules.items(), 1)
        return {leaf: (rule.text(self.attributes), number, rule.confidence) for number, (leaf, rule) in numbered}

    @cached_property
    def _plausible_readings(self) -> Floats:
        endings = (name.rpartition(".")[2] for name in self.measurements)
        return np.array([self.plausible.get(ending, (-1e300, 1e300)) for ending in endings]).reshape(-1, 2).T

    def _unseen(self, values: Floats) -> Bools:
        low, high = self.ranges.T
        return (values < low - _STRETCH * (high - low)) | (values > high + _STRETCH * (high - low))

    def _read(self, snapshots: Sequence[Mapping[str, Any]]) -> Floats:
        rows = [list(map(snapshot.get, self.measurements)) for snapshot in snapshots]
        for number, row in enumerate(rows, 1):
            if not set(map(type, row)) <= {float, type(None)}:
                for name, value in zip(self.measurements, row, strict=True):
                    if not isinstance(value, int | float | np.number | None) or (
                        type(value) is int and abs(value) > 1e300
                    ):
                        raise InputError(f"In snapshot {number}, {name} is {str(value)[:40]!r}, not a number.")
        return np.array(rows, float).reshape(len(rows), len(self.measurements))

    def _warnings(self, given: Floats, usable: Bools, values: Floats, unseen: Bools) -> list[str]:
        warnings = []
        if missing := [self.measurements[column] for column in np.flatnonzero(np.isnan(given))]:
            rest = f" and {len(missing) - 10} more" if len(missing) > 10 else ""
            warnings.append(f"Missing: {', '.join(missing[:10])}{rest}.")
        for column in np.flatnonzero(~usable & ~np.isnan(given))[:5]:
            warnings.append(
                f"{self.measurements[column]} = {given[column]:g} cannot be right, and was not used. Check its unit."
            )
        for column in np.flatnonzero(unseen)[:5]:
            attribute, (low, high) = self.attributes[column], self.ranges[column]
            amount = f"{values[column]:.5g} {attribute.unit}".rstrip()
            warnings.append(f"{attribute.label} is {amount}, far outside the training data ({low:.5g} to {high:.5g}).")
        return warnings

    def _why_declined(self, node: int) -> str:
        if self.tree.child_count[node]:
            return f"No answer: the rules need “{self.attributes[self.tree.attribute[node]].label}”."
        return "No answer: the model has not seen a state like this one, so it cannot call it safe."

    def to_json(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "type": "tree",
            "classes": list(self.classes),
            "attributes": [attribute.to_json() for attribute in self.attributes],
            "tree": self.tree.to_json(),
            "ranges": self.ranges.tolist(),
            "confidence": self.confidence.tolist(),
            "safe_class": self.safe_class,
            "plausible": self.plausible,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "RuleModel":
        if data["format_version"] != FORMAT_VERSION:
            raise InputError("This model was stored by a newer release of Gridlore.")
        return cls(
            classes=tuple(data["classes"]),
            attributes=tuple(map(Attribute.from_json, data["attributes"])),
            tree=Tree.from_json(data["tree"]),
            ranges=np.array(data["ranges"], float).reshape(-1, 2),
            confidence=np.array(data["confidence"], float),
            safe_class=data["safe_class"],
            plausible={ending: (low, high) for ending, (low, high) in data["plausible"].items()},
        )
