"""Judges a model's answers on states that it has never seen against the metrics that it states."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from engine.arrays import Bools, Ints, Texts
from engine.learn.evaluation.intervals import grouped_interval

PASSED = "passed"
INCONCLUSIVE = "inconclusive"
FAILED = "failed"
# How far accuracy may fall below the stated one.
TOLERANCE = 0.02
# Unsafe states may be called safe twice as often as in validation, and this much more.
_DANGER_ALLOWANCE = 0.001
_MAX_REPEATED = 0.1
DECLINED = ""


@dataclass(frozen=True)
class Marks:
    """One entry for each state."""

    true: Texts
    given: Texts
    """DECLINED where the model gave no answer."""
    groups: Ints

    @property
    def right(self) -> Bools:
        return self.true == self.given

    def called_safe(self, safe_class: str | None) -> Bools:
        """Unsafe states that were called safe."""
        return ~self.right & (self.given == (safe_class or DECLINED)) & (safe_class is not None)


@dataclass(frozen=True)
class Claim:
    """What the model says of itself."""

    classes: tuple[str, ...]
    names: Mapping[str, str]
    safe_class: str | None
    metrics: Mapping[str, Any]
    """Those of its stated validation scheme."""

    def called_safe(self, label: str) -> float:
        """The share of this class that was called safe in validation."""
        given = self.metrics["confusion"][self.classes.index(label)]
        return float(given[self.classes.index(self.safe_class or "")] / max(sum(given), 1))


@dataclass(frozen=True)
class Finding:
    verdict: str
    """The best verdict that it allows."""
    text: str


def judge(
    claim: Claim, marks: Marks, missing: Sequence[str] = (), repeated: float = 0, more: Sequence[Finding] = ()
) -> dict[str, Any]:
    """`missing` measurements were in no snapshot. `repeated` is the share of the states that it was trained on."""
    accuracy = float(marks.right.mean())
    (low, high) = grouped_interval(marks.right, marks.groups)
    true = [*claim.classes, *sorted(set(np.unique(marks.true).tolist()) - set(claim.classes))]
    dangers = _dangers(claim, marks)
    findings = [
        _on_accuracy(claim.metrics["accuracy"], _expected(claim, marks), accuracy, low, high),
        *(_on_danger(danger) for danger in dangers),
        *_on_states(claim, marks, true[len(claim.classes) :], repeated),
        *_on_declines(marks, missing),
        *more,
    ]
    findings.sort(key=lambda finding: (FAILED, INCONCLUSIVE, PASSED).index(finding.verdict))
    confusion = _confusion(marks, true, [*claim.classes, DECLINED])
    return {
        "verdict": findings[0].verdict,
        "findings": [vars(finding) for finding in findings],
        "accuracy": accuracy,
        "accuracy_low": low,
        "accuracy_high": high,
        "stated_accuracy": claim.metrics["accuracy"],
        "states": len(marks.true),
        "groups": len(np.unique(marks.groups)),
        "declined": float((marks.given == DECLINED).mean()),
        "called_safe": dangers,
        "missing": list(missing),
        "classes": [
            {
                "label": label,
                "name": claim.names.get(label, label),
                "given": row.tolist(),
                "recall": float(row[place] / row.sum()) if row.any() and label in claim.classes else None,
                "stated_recall": claim.metrics["recall"].get(label),
            }
            for place, (label, row) in enumerate(zip(true, confusion, strict=True))
        ],
    }


def fails_only_by_declining(claim: Claim, marks: Marks) -> bool:
    """Whether nothing can be held against the answers that the model did give."""
    answered = marks.given != DECLINED
    if not answered.any():
        return True
    verdict: str = judge(claim, Marks(marks.true[answered], marks.given[answered], marks.groups[answered]))["verdict"]
    return verdict != FAILED


def _confusion(marks: Marks, true: list[str], given: list[str]) -> Ints:
    def places(labels: Texts, known: list[str]) -> Ints:
        order = np.argsort(known)
        return order[np.searchsorted(known, labels, sorter=order)]

    cells = places(marks.true, true) * len(given) + places(marks.given, given)
    return np.bincount(cells, minlength=len(true) * len(given)).reshape(len(true), -1)


def _expected(claim: Claim, marks: Marks) -> float:
    """The accuracy that its stated recalls give for this mix of classes."""
    labels, counts = np.unique(marks.true, return_counts=True)
    recalls = [claim.metrics["recall"].get(label, claim.metrics["accuracy"]) for label in labels.tolist()]
    return float(counts @ recalls / counts.sum())


def _on_accuracy(stated: float, expected: float, accuracy: float, low: float, high: float) -> Finding:
    found = f"It is right on {accuracy:.1%} of these states (95% interval {low:.1%} to {high:.1%})"
    points = f"{100 * TOLERANCE:.0f} points"
    if accuracy < stated - TOLERANCE and high < stated:
        if accuracy >= expected - TOLERANCE or high >= expected:
            return Finding(
                INCONCLUSIVE, f"{found}. Harder classes are commoner here than behind the stated {stated:.1%}."
            )
        return Finding(FAILED, f"{found}, more than {points} below the {stated:.1%} that it states.")
    if accuracy < stated - TOLERANCE or low < stated - 2 * TOLERANCE:
        return Finding(INCONCLUSIVE, f"{found}. More states are needed to confirm or refute the stated {stated:.1%}.")
    return Finding(PASSED, f"{found}, which bears out the stated {stated:.1%} to within {points}.")


def _dangers(claim: Claim, marks: Marks) -> list[dict[str, Any]]:
    """For each unsafe class, how often it was called safe here and in validation."""
    if claim.safe_class is None:
        return []
    dangers = []
    for label in claim.classes:
        if label != claim.safe_class and (rows := marks.true == label).any():
            called_safe = marks.given[rows] == claim.safe_class
            low, high = grouped_interval(called_safe, marks.groups[rows])
            about = {"label": label, "name": claim.names[label], "count": int(called_safe.sum()), "of": int(rows.sum())}
            dangers.append(about | {"low": low, "high": high, "stated": claim.called_safe(label)})
    return dangers[::-1]


def allowed_danger(stated: float) -> float:
    return 2 * stated + _DANGER_ALLOWANCE


def _on_danger(danger: Mapping[str, Any]) -> Finding:
    share = danger["count"] / danger["of"]
    return Finding(
        FAILED if danger["low"] > allowed_danger(danger["stated"]) else PASSED,
        f"It calls {danger['count']:,} of {danger['of']:,} “{danger['name']}” states safe: {share:.2%}, "
        f"against {danger['stated']:.2%} in its validation.",
    )


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:10]) + (f" and {len(names) - 10:,} more" if len(names) > 10 else "")


def _on_states(claim: Claim, marks: Marks, unknown: list[str], repeated: float) -> list[Finding]:
    """Whether these states are a fair test."""
    findings = []
    if unknown:
        findings.append(Finding(PASSED, f"States of a class that it does not know count as wrong: {_some(unknown)}."))
    labels = np.unique(marks.true)
    recall = claim.metrics["recall"]
    if claim.safe_class and (absent := [f"“{claim.names[label]}”" for label in recall if label not in labels]):
        findings.append(Finding(INCONCLUSIVE, f"These classes have no state here, so are untested: {_some(absent)}."))
    expected = _expected(claim, marks)
    if abs(expected - claim.metrics["accuracy"]) > TOLERANCE and not unknown:
        # Many states of an easy class must not hide that it has got worse.
        flattered = claim.metrics["accuracy"] - TOLERANCE <= marks.right.mean() < expected - TOLERANCE
        text = (
            f"The classes come in another mix than in its validation. Its figures by class would give {expected:.1%}."
        )
        findings.append(Finding(INCONCLUSIVE if flattered else PASSED, text))
    if repeated:
        text = f"{repeated:.1%} of these states are also among its training samples, which flatters it."
        findings.append(Finding(INCONCLUSIVE if repeated > _MAX_REPEATED else PASSED, text))
    return findings


def _on_declines(marks: Marks, missing: Sequence[str]) -> list[Finding]:
    findings = []
    declined = marks.given == DECLINED
    if missing:
        findings.append(Finding(INCONCLUSIVE, f"It reads measurements that do not exist here: {_some(missing)}."))
    if declined.any():
        text = f"It declines to answer for {declined.sum():,} ({declined.mean():.1%}), and those count as wrong."
        findings.append(Finding(PASSED, text))
    return findings
