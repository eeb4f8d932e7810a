"""A trained rule model: measurements in, a class and the rule behind it out. It needs numpy alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from math import isfinite, isnan
from typing import Any

import numpy as np

from engine.arrays import Bools, Floats, Ints
from engine.learn import guards
from engine.learn.attributes import Attribute, loosest
from engine.learn.deciders import Decider, Opaque, likeliest, load_decider
from engine.learn.guards import Checked, Guards
from engine.learn.model_file import check_classes, check_version, is_count, is_list, is_share, require, require_keys
from engine.learn.opinion import Opinion
from engine.learn.predictor import Verdict
from engine.learn.readings import Snapshot, read_snapshots
from engine.learn.rule_list import RuleList
from engine.learn.rules import UNDECIDED, Condition, Rule
from engine.learn.tree import Tree

FORMAT_VERSION = 1
DECLINED = -1
_KEYS = {"format_version", "type", "classes", "safe_class", "decider", "counts", "confidence", "intervals", "opinion"}
_KEYS |= {"weighs_missing", *guards.KEYS}

_Answer = tuple[str, str | None, int | None, float, list[float] | None]


def _mostly_missing(values: Floats) -> Bools:
    return 2 * np.isnan(values).sum(axis=1) > values.shape[1]


@dataclass(frozen=True)
class RuleModel:
    type = "rules"

    classes: tuple[str, ...]
    guards: Guards
    """Its attributes are those that the decider tests, then any that are only compared with their training range."""
    decider: Decider
    counts: Ints
    """By outcome and class, the training samples that ended there."""
    confidence: Floats
    """By outcome."""
    safe_class: str | None = None
    intervals: Floats | None = None
    """By outcome, the 95% interval of the confidence. None until the model has been validated."""
    opinion: Opinion | None = None
    weighs_missing: bool = False
    """Whether it gives the likeliest class where a missing value leaves several open. Only a model does that has no
    safe class, and whose samples lacked values too, so that its figures include such answers."""

    @property
    def attributes(self) -> tuple[Attribute, ...]:
        return self.guards.attributes

    @cached_property
    def measurements(self) -> list[str]:
        """Those of the rules, then those that only the second opinion needs."""
        return list(
            dict.fromkeys(self.guards.measurements + (self.opinion.guards.measurements if self.opinion else []))
        )

    @property
    def tree(self) -> Tree | None:
        return self.decider if isinstance(self.decider, Tree) else None

    @property
    def is_ordered(self) -> bool:
        """Whether a rule applies only where no earlier one does."""
        return isinstance(self.decider, RuleList)

    @cached_property
    def rules(self) -> dict[int, Rule]:
        """By outcome, in the order in which they are numbered."""
        labels, support = self.decider.labels.tolist(), self.counts.sum(axis=1).tolist()
        return {
            outcome: Rule(conditions, labels[outcome], support[outcome], float(self.confidence[outcome]))
            for outcome, conditions in self.decider.paths()
        }

    @property
    def rule_count(self) -> int:
        return len(self.rules)

    @cached_property
    def class_mix(self) -> dict[str, float]:
        shares = self.counts.sum(axis=0) / max(self.counts.sum(), 1)
        return dict(zip(self.classes, shares.round(4).tolist(), strict=True))

    def classify(self, values: Floats) -> tuple[Ints, Ints]:
        """From attribute values: each row's class (or DECLINED) and its outcome (or UNDECIDED)."""
        outcomes, unseen = self.decider.decide(values), self.guards.unseen(values)
        if len(stuck := np.flatnonzero(outcomes == UNDECIDED)):
            outcomes[stuck] = self._whatever_is_missing(*loosest(values[stuck]))[0]
            self._weigh(outcomes, values)
        doubtful = unseen.any(axis=1) | _mostly_missing(values)
        declined = (self._is_safe[outcomes] & doubtful) | self._too_strange(outcomes, unseen)
        declined |= self.guards.too_alike(values).any(axis=1)
        return np.where(declined | (outcomes == UNDECIDED), DECLINED, self.decider.labels[outcomes]), outcomes

    def assess(self, snapshots: Sequence[Snapshot]) -> list[Verdict]:
        """A verdict for each snapshot of named measurements. Those that the model does not need are ignored."""
        return list(self.verdicts(snapshots))

    def verdicts(self, snapshots: Sequence[Snapshot]) -> Iterator[Verdict]:
        """The same one at a time, so that a large batch need not hold them all."""
        given = read_snapshots(snapshots, self.measurements, self.guards.categories)
        verdicts = self._by_the_rules(self.guards.check_readings(given[:, : len(self.guards.measurements)]))
        return self._with_opinion(self.opinion, verdicts, given) if self.opinion else verdicts

    def _with_opinion(self, opinion: Opinion, verdicts: Iterator[Verdict], given: Floats) -> Iterator[Verdict]:
        values = opinion.guards.usable_values(given[:, self._opinion_columns])
        lacking = np.isnan(values).argmax(axis=1).tolist()
        for verdict, second, column in zip(verdicts, opinion.answers(values, self.classes), lacking, strict=True):
            if second is None:
                needed = opinion.guards.attributes[column].label
                verdict.warnings.append(f"No second opinion: “{needed}” is missing, or unlike the training data.")
            elif not second:
                why = "these readings were never seen together, as after another dispatch or an outage not studied"
                severe = verdict.label == self.classes[-1]
                verdict.warnings.append(f"No {'second opinion' if severe else 'answer'}: {why}.")
                verdict = verdict if severe else Verdict.declined(verdict.warnings)  # noqa: PLW2901
            else:
                second["agrees"] = None if verdict.label is None else second["label"] == verdict.label
                if second["agrees"] is False:
                    verdict.warnings.append(
                        f"The second opinion differs: it puts the margin at {second['margin_pct']:.2f}%, which is "
                        f"class {second['label']}. Take the more severe of the two."
                    )
            verdict.more["second_opinion"] = second or None
            yield verdict

    @cached_property
    def _opinion_columns(self) -> Ints:
        column = {name: position for position, name in enumerate(self.measurements)}
        return np.array([column[name] for name in self.opinion.guards.measurements] if self.opinion else [])

    def _by_the_rules(self, checked: Checked) -> Iterator[Verdict]:
        outcomes, warnings = self.decider.decide(checked.values), checked.warnings
        shares = self._fall_back(outcomes, checked)
        alike = self.guards.too_alike(checked.values)
        for row in np.flatnonzero(alike.any(axis=1)).tolist():
            warnings[row].append(f"No answer: {self.guards.why_alike(int(alike[row].argmax()))}.")
            outcomes[row] = UNDECIDED
        safe = self._is_safe[outcomes]
        refusals = [
            (safe & rows, f"the model cannot call this state safe, since {why}") for rows, why in checked.doubts
        ]
        # Dead telemetry or a wrong unit would otherwise pass for an unsafe state, at its rule's full confidence.
        strange = self._too_strange(outcomes, checked.unseen)
        for rows, why in (*refusals, (strange, "too many of the readings are unlike any that the model has seen")):
            for row in np.flatnonzero(rows & (outcomes != UNDECIDED)).tolist():
                warnings[row].append(f"No answer: {why}.")
            outcomes[rows] = UNDECIDED

        rows_of_values = map(np.ndarray.tolist, checked.values)
        for row, (outcome, values) in enumerate(zip(outcomes.tolist(), rows_of_values, strict=True)):
            if outcome == UNDECIDED:
                yield Verdict.declined(warnings[row])
            else:
                answer, tests = self._answers[outcome]
                conditions = [
                    dict(test, value=None if isnan(value := values[column]) else value) for column, test in tests
                ]
                if row in shares:
                    answer = *answer[:3], min(answer[3], shares[row]), None
                yield Verdict(*answer, conditions, warnings[row])

    def _too_strange(self, outcomes: Ints, unseen: Bools) -> Bools:
        """Without a safe class there is no most severe one to fall back on, so nothing is given."""
        milder = (self.decider.labels[outcomes] < len(self.classes) - 1) | (self.safe_class is None)
        return milder & self.guards.too_strange(unseen)

    def _whatever_is_missing(self, low: Floats, high: Floats) -> tuple[Ints, Bools]:
        """For rows known only to lie within bounds: the least confident outcome, if all that they could reach agree on
        an unsafe class; and the classes that they could get. Nothing is imputed."""
        classes = np.zeros((len(low), len(self.classes)), bool)
        weakest, least = np.zeros(len(low), np.int64), np.full(len(low), np.inf)
        for outcome, rows in self.decider.possible(low, high):
            classes[rows, self.decider.labels[outcome]] = True
            weaker = rows[self.confidence[outcome] < least[rows]]
            weakest[weaker], least[weaker] = outcome, self.confidence[outcome]
        return np.where((classes.sum(axis=1) == 1) & ~self._is_safe[weakest], weakest, UNDECIDED), classes

    def _weigh(self, outcomes: Ints, values: Floats) -> dict[int, float]:
        """Decides the undecided rows that have most of their values, if the model may. By row, its class's share."""
        rows = np.flatnonzero((outcomes == UNDECIDED) & ~_mostly_missing(values))
        if not (self.weighs_missing and len(rows)):
            return {}
        outcomes[rows], shares = likeliest(self.decider, self.counts, values[rows])
        return dict(zip(rows.tolist(), shares.tolist(), strict=True))

    def _fall_back(self, outcomes: Ints, checked: Checked) -> dict[int, float]:
        """Decides the rows that it can despite missing values. Gives what `_weigh` gives."""
        if not len(stuck := np.flatnonzero(outcomes == UNDECIDED)):
            return {}
        outcomes[stuck], possible = self._whatever_is_missing(*self.guards.formulas.bounds(checked.readings[stuck]))
        lacking, shares = self.decider.lacking(checked.values[stuck]), self._weigh(outcomes, checked.values)
        for row, column, classes in zip(stuck.tolist(), lacking.tolist(), possible.tolist(), strict=True):
            needed, names = self.attributes[column].label, list(compress(self.classes, classes))
            if row in shares:
                text = f"“{needed}” is unknown, so this is only the likeliest class."
            elif outcomes[row] != UNDECIDED:
                text = f"“{needed}” is unknown, but every rule that could apply agrees. The least certain is shown."
            elif len(names) > 1 and self.safe_class not in (None, *names):
                text = f"No answer: the class is {' or '.join(names)}, and the rules need “{needed}” to say which."
            else:
                text = f"No answer: the rules need “{needed}”."
            checked.warnings[row].append(text)
        return shares

    @cached_property
    def _answers(self) -> dict[int, tuple[_Answer, list[tuple[int, dict[str, Any]]]]]:
        """By outcome: what each of its verdicts holds, and its rule's tests with the column of each."""
        answers, numbers = {}, {outcome: number for number, outcome in enumerate(self.rules, 1)}
        for outcome in range(len(self.classes)) if isinstance(self.decider, Opaque) else self.rules:
            rule = self.rules.get(outcome)
            answer = (
                self.classes[self.decider.labels[outcome]],
                rule.text(self.attributes, self.is_ordered) if rule else None,
                numbers.get(outcome),
                float(self.confidence[outcome]),
                None if self.intervals is None else self.intervals[outcome].round(4).tolist(),
            )
            answers[outcome] = answer, [(t.attribute, self._described(t)) for t in (rule.conditions if rule else ())]
        return answers

    def _described(self, test: Condition) -> dict[str, Any]:
        attribute = self.attributes[test.attribute]
        described = {"attribute": attribute.label, "unit": attribute.unit, "value": None}
        described |= {side: bound for side in ("above", "at_most") if isfinite(bound := getattr(test, side))}
        return described | ({"categories": list(attribute.categories)} if attribute.categories else {})

    @cached_property
    def _is_safe(self) -> Bools:
        """By outcome."""
        return np.array([name == self.safe_class for name in self.classes])[self.decider.labels]

    def to_json(self) -> dict[str, Any]:
        return self.guards.to_json() | {
            "format_version": FORMAT_VERSION,
            "type": self.type,
            "classes": list(self.classes),
            "safe_class": self.safe_class,
            "decider": self.decider.to_json(),
            "counts": self.counts.tolist(),
            "confidence": self.confidence.tolist(),
            "intervals": None if self.intervals is None else self.intervals.tolist(),
            "opinion": self.opinion and self.opinion.to_json(),
            "weighs_missing": self.weighs_missing,
        }

    @classmethod
    def from_json(cls, data: Any) -> "RuleModel":
        """Raises InputError if anything in it is malformed."""
        check_version(data, FORMAT_VERSION)
        require_keys(data, _KEYS, "its definition")
        require(data["type"] == cls.type, f"its type must be “{cls.type}”")
        classes, guarded = check_classes(data["classes"], data["safe_class"]), Guards.from_json(data)
        decider = load_decider(data["decider"], guarded.attributes, len(classes))
        size, width, intervals = len(decider.labels), len(classes), data["intervals"]
        require(
            is_list(data["counts"], lambda row: is_list(row, is_count, width, width), size, size),
            "counts must give the samples of each class for each outcome",
        )
        require(is_list(data["confidence"], is_share, size, size), "confidence must be from 0 to 1 for each outcome")
        require(
            intervals is None
            or is_list(intervals, lambda ends: is_list(ends, is_share, 2, 2) and ends[0] <= ends[1], size, size),
            "intervals must give [low, high] within 0 to 1 for each outcome",
        )
        counts, confidence = np.array(data["counts"], np.int64), np.array(data["confidence"], float)
        intervals = None if intervals is None else np.array(intervals, float)
        opinion = None if data["opinion"] is None else Opinion.from_json(data["opinion"], len(classes))
        safe_class, weighs = data["safe_class"], data["weighs_missing"]
        require(
            weighs is False or (weighs is True and safe_class is None),
            "weighs_missing must be false, or true in a model with no safe class",
        )
        return cls(classes, guarded, decider, counts, confidence, safe_class, intervals, opinion, weighs)
