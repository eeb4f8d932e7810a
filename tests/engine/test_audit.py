"""How an audit's answers are judged."""

import numpy as np
import pytest

from engine.learn.evaluation.audit import Claim, Marks, judge

# Validation gave 95%, and called 1 emergency in 1,000 normal.
CONFUSION = [[950, 50, 0, 0], [25, 950, 25, 0], [1, 49, 950, 0]]
FIGURES = {"accuracy": 0.95, "recall": dict.fromkeys("NAE", 0.95), "confusion": CONFUSION}
CLAIM = Claim(tuple("NAE"), {"N": "Normal", "A": "Alert", "E": "Emergency"}, "N", FIGURES)


def marks(confusion, copies=1):
    true = np.repeat([*"NNNNAAAAEEEE"], np.ravel(confusion))
    given = np.repeat([*"NAE", ""] * 3, np.ravel(confusion))
    return Marks(true.repeat(copies), given.repeat(copies), np.arange(len(true)).repeat(copies))


@pytest.mark.parametrize(
    ("confusion", "verdict", "words"),
    [
        (CONFUSION, "passed", "bears out the stated 95.0%"),
        ([[900, 100, 0, 0], [25, 900, 75, 0], [1, 99, 900, 0]], "failed", "more than 2 points below"),
        ([[800, 50, 0, 150], *CONFUSION[1:]], "failed", "right on 90.0%"),
        ([*CONFUSION[:2], [20, 0, 980, 0]], "failed", "20 of 1,000 “Emergency” states safe"),
        ([[19, 1, 0, 0], [0, 19, 1, 0], [0, 1, 19, 0]], "inconclusive", "More states are needed"),
        ([[3000, 0, 0, 0], [0] * 4, [0] * 4], "inconclusive", "are untested: “Alert”, “Emergency”"),
    ],
)
def test_the_verdict_and_its_main_reason(confusion, verdict, words):
    result = judge(CLAIM, marks(confusion))
    assert result["verdict"] == verdict
    assert words in result["findings"][0]["text"]
    assert [each["given"] for each in result["classes"]] == confusion


def test_many_alike_states_prove_no_more_than_a_few():
    few = [[19, 1, 0, 0], [0, 19, 1, 0], [0, 1, 19, 0]]
    assert judge(CLAIM, marks(few, copies=100))["verdict"] == "inconclusive"
    assert judge(CLAIM, marks(100 * np.array(few)))["verdict"] == "passed"


def test_an_easy_mix_cannot_hide_a_fall():
    figures = FIGURES | {"accuracy": 0.8, "recall": {"N": 1.0, "A": 0.7, "E": 0.7}}
    result = judge(
        Claim(CLAIM.classes, CLAIM.names, "N", figures), marks([[2700, 300, 0, 0], [0, 70, 30, 0], [0, 30, 70, 0]])
    )
    assert result["accuracy"] > result["stated_accuracy"]
    assert result["verdict"] == "inconclusive"


def test_a_model_with_no_safe_class_calls_nothing_safe():
    answers = marks([[1, 0, 0, 1], [1, 1, 0, 1], [0, 0, 1, 0]])
    assert (answers.called_safe("N").sum(), answers.called_safe(None).sum()) == (1, 0)
    assert judge(Claim(CLAIM.classes, CLAIM.names, None, FIGURES), answers)["called_safe"] == []


def test_a_hard_mix_is_no_failure_unless_the_hard_class_has_got_worse():
    claim = Claim(CLAIM.classes, CLAIM.names, "N", FIGURES | {"recall": {"N": 1.0, "A": 0.85, "E": 1.0}})
    verdicts = [
        judge(claim, marks([[100, 0, 0, 0], [0, right, 2000 - right, 0], [0, 0, 100, 0]]))["verdict"]
        for right in (1700, 1500)
    ]
    assert verdicts == ["inconclusive", "failed"]
