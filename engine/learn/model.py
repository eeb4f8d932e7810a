"""A trained rule model: measurements in, a class and the rule behind it out. It needs numpy alone."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from math import isfinite, isnan
from typing import Any

import numpy as np

from engine.arrays import Bools, Floats, Ints
from engine.learn.attributes import Attribute, bounds, compute, measurements_of
from engine.learn.fallback import possible_outcomes
from engine.learn.model_file import FORMAT_VERSION, check_definition
from engine.learn.readings import Snapshot, read_snapshots
from engine.learn.rules import Condition, Rule, paths
from engine.learn.tree import Tree

DECLINED = -1
# How far beyond its training range an attribute may be, as a share of that range, before the state counts as unseen.
STRETCH = 0.5
# With more than this share of the attributes unseen, only the most severe class is still given.
MOST_UNSEEN = 0.25


_Answer = tuple[str, str, int, float, list[float] | None]


@dataclass
class Verdict:
    label: str | None
    """None where the model declines; the warnings then say why."""
    rule: str | None
    rule_number: int | None
    confidence: float | None
    confidence_interval: list[float] | None
    conditions: list[dict[str, Any]]
    """The rule's tests: `attribute`, `unit`, its `value` (None if unknown), and `above`, `at_most` or both."""
    warnings: list[str]


@dataclass(frozen=True)
class RuleModel:
    classes: tuple[str, ...]
    attributes: tuple[Attribute, ...]
    """Those that the rules test, then any that are only compared with their training range."""
    tree: Tree
    ranges: Floats
    """The lowest and highest training value of each attribute."""
    confidence: Floats
    """By node; only the leaves' entries are used."""
    safe_class: str | None = None
    """The class that is never given for a state unlike the training data."""
    plausible: dict[str, tuple[float, float]] = field(default_factory=dict)
    """By the ending of a measurement's name, the readings that can be true. Others count as missing."""
    intervals: Floats | None = None
    """By node, the 95% interval of the confidence. None until the model has been validated."""
    gaps: Floats | None = None
    """For each attribute, a stretch of its range with no training value, as between a dead bus and a live one."""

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

    @cached_property
    def class_mix(self) -> dict[str, float]:
        """Each class's share of the samples. The confidences hold for states that come in this mix."""
        return dict(zip(self.classes, self.tree.distribution[0].round(4).tolist(), strict=True))

    def classify(self, values: Floats) -> tuple[Ints, Ints]:
        """From attribute values: each row's class (or DECLINED) and the node at which it stopped."""
        nodes = self.tree.descend(values)
        labels = self.tree.distribution.argmax(axis=1)[nodes]
        unseen = self._unseen(values)
        declined = (self.tree.child_count[nodes] > 0) | (self._is_safe[nodes] & unseen.any(axis=1))
        return np.where(declined | self._too_strange(nodes, unseen), DECLINED, labels), nodes

    def assess(self, snapshots: Sequence[Snapshot]) -> list[Verdict]:
        """A verdict for each snapshot of named measurements. Those that the model does not need are ignored."""
        return list(self.verdicts(snapshots))

    def verdicts(self, snapshots: Sequence[Snapshot]) -> Iterator[Verdict]:
        """The same one at a time, so that a large batch need not hold them all."""
        given = read_snapshots(snapshots, self.measurements)
        usable = (given >= self._plausible_readings[0]) & (given <= self._plausible_readings[1])
        readings, missing = np.where(usable, given, np.nan), np.isnan(given)
        impossible, values = ~usable & ~missing, compute(self.attributes, readings)
        unseen = self._unseen(values)
        warnings: list[list[str]] = [[] for _ in snapshots]
        self._warn_of_missing(warnings, missing)
        for row, column, value in _first_few(impossible, given):
            name = self.measurements[column]
            warnings[row].append(f"{name} = {value:g} cannot be right, and was not used. Check its unit.")
        for row, column, value in _first_few(unseen, values):
            before, after = self._unseen_words[column]
            warnings[row].append(f"{before}{value:.5g}{after}")

        leaves = self.tree.descend(values)
        self._fall_back(leaves, readings, warnings)
        safe = (leaves != DECLINED) & self._is_safe[leaves]
        for doubted, reason in (
            (impossible.any(axis=1), "a reading is impossible, which puts the others in doubt"),
            (missing.sum(axis=1) > len(self.measurements) / 2, "most of its measurements are missing"),
            (unseen.any(axis=1), "it has not seen a state like this one"),
        ):
            for row in np.flatnonzero(safe & doubted & (leaves != DECLINED)).tolist():
                warnings[row].append(f"No answer: the model cannot call this state safe, since {reason}.")
            leaves[safe & doubted] = DECLINED
        # Dead telemetry or a wrong unit would otherwise pass for an unsafe state, at its rule's full confidence.
        for row in np.flatnonzero(self._too_strange(leaves, unseen) & (leaves != DECLINED)).tolist():
            warnings[row].append("No answer: too many of the readings are unlike any that the model has seen.")
            leaves[row] = DECLINED

        for leaf, row_values, row_warnings in zip(
            leaves.tolist(), map(np.ndarray.tolist, values), warnings, strict=True
        ):
            if leaf == DECLINED:
                yield Verdict(None, None, None, None, None, [], row_warnings)
            else:
                answer, tests = self._answers[leaf]
                conditions = [
                    dict(test, value=None if isnan(value := row_values[column]) else value) for column, test in tests
                ]
                yield Verdict(*answer, conditions, row_warnings)

    def _too_strange(self, nodes: Ints, unseen: Bools) -> Bools:
        milder = self.tree.distribution.argmax(axis=1)[nodes] < len(self.classes) - 1
        return milder & (unseen.sum(axis=1) > MOST_UNSEEN * len(self.attributes)) & (self.safe_class is not None)

    def _fall_back(self, nodes: Ints, readings: Floats, warnings: list[list[str]]) -> None:
        """Move each row that is stuck at a test to a leaf, if it is unsafe whatever is missing, or else to DECLINED."""
        stuck = np.flatnonzero(self.tree.child_count[nodes])
        if not len(stuck):
            return
        possible, weakest = possible_outcomes(self.tree, *bounds(self.attributes, readings[stuck]), self.confidence)
        settled = (possible.sum(axis=1) == 1) & ~self._is_safe[weakest]
        tested = self.tree.attribute[nodes[stuck]].tolist()
        for row, column, known, classes in zip(
            stuck.tolist(), tested, settled.tolist(), possible.tolist(), strict=True
        ):
            needed, names = self.attributes[column].label, list(compress(self.classes, classes))
            if known:
                text = f"“{needed}” is unknown, but every rule that could apply agrees. The least certain is shown."
            elif len(names) > 1 and self.safe_class not in (None, *names):
                text = f"No answer: the class is {' or '.join(names)}, and the rules need “{needed}” to say which."
            else:
                text = f"No answer: the rules need “{needed}”."
            warnings[row].append(text)
        nodes[stuck] = np.where(settled, weakest, DECLINED)

    def _warn_of_missing(self, warnings: list[list[str]], missing: Bools) -> None:
        texts: dict[bytes, str] = {}
        for row in np.flatnonzero(missing.any(axis=1)).tolist():
            if (pattern := missing[row].tobytes()) not in texts:
                names = list(compress(self.measurements, pattern))
                rest = f" and {len(names) - 10} more" if len(names) > 10 else ""
                texts[pattern] = f"Missing: {', '.join(names[:10])}{rest}."
            warnings[row].append(texts[pattern])

    @cached_property
    def _answers(self) -> dict[int, tuple[_Answer, list[tuple[int, dict[str, Any]]]]]:
        """By leaf: what every verdict of its rule holds, and its tests with the column of each."""
        answers = {}
        for number, (leaf, rule) in enumerate(self.rules.items(), 1):
            interval = None if self.intervals is None else self.intervals[leaf].round(4).tolist()
            answer = self.classes[rule.label], rule.text(self.attributes), number, rule.confidence, interval
            answers[leaf] = answer, [(test.attribute, self._described(test)) for test in rule.conditions]
        return answers

    def _described(self, test: Condition) -> dict[str, Any]:
        attribute = self.attributes[test.attribute]
        thresholds = {side: bound for side in ("above", "at_most") if isfinite(bound := getattr(test, side))}
        return {"attribute": attribute.label, "unit": attribute.unit, "value": None} | thresholds

    @cached_property
    def _is_safe(self) -> Bools:
        """By node."""
        return np.array([name == self.safe_class for name in self.classes])[self.tree.distribution.argmax(axis=1)]

    @cached_property
    def _plausible_readings(self) -> Floats:
        endings = (name.rpartition(".")[2] for name in self.measurements)
        return np.array([self.plausible.get(ending, (-1e300, 1e300)) for ending in endings]).reshape(-1, 2).T

    @cached_property
    def _seen(self) -> Floats:
        """Four rows: where each attribute's training values start, pause, resume and end."""
        low, high = self.ranges.T
        return np.array([low, *((low, low) if self.gaps is None else self.gaps.T), high])

    def _unseen(self, values: Floats) -> Bools:
        low, pause, resume, high = self._seen
        slack = STRETCH * (high - low)
        in_gap = np.minimum(values - pause, resume - values) > STRETCH * (high - resume + pause - low)
        return (values < low - slack) | (values > high + slack) | in_gap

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
            "format_version": FORMAT_VERSION,
            "type": "tree",
            "classes": list(self.classes),
            "attributes": [attribute.to_json() for attribute in self.attributes],
            "tree": self.tree.to_json(),
            "ranges": self.ranges.tolist(),
            "confidence": self.confidence.tolist(),
            "safe_class": self.safe_class,
            "plausible": self.plausible,
            "intervals": None if self.intervals is None else self.intervals.tolist(),
            "gaps": None if self.gaps is None else self.gaps.tolist(),
        }

    @classmethod
    def from_json(cls, data: Any) -> "RuleModel":
        """Raises InputError if anything in it is malformed."""
        check_definition(data)
        return cls(
            classes=tuple(data["classes"]),
            attributes=tuple(map(Attribute.from_json, data["attributes"])),
            tree=Tree.from_json(data["tree"]),
            ranges=_pairs(data["ranges"]),
            confidence=np.array(data["confidence"], float),
            safe_class=data["safe_class"],
            plausible={ending: (low, high) for ending, (low, high) in data["plausible"].items()},
            intervals=None if data["intervals"] is None else _pairs(data["intervals"]),
            gaps=None if data["gaps"] is None else _pairs(data["gaps"]),
        )


def _pairs(rows: list[list[float]]) -> Floats:
    return np.array(rows, float).reshape(-1, 2)


def _first_few(marked: Bools, values: Floats) -> Iterable[tuple[int, int, float]]:
    """The row, column and value of each row's first marked cells."""
    rows, columns = marked.nonzero()
    few = np.arange(len(rows)) - rows.searchsorted(rows) < 3
    return zip(rows[few].tolist(), columns[few].tolist(), values[rows[few], columns[few]].tolist(), strict=True)
