"""An assessment's result, made ready for assessment/verdict.html."""

from collections.abc import Mapping
from typing import Any

from engine.grid.contingencies import INTACT
from engine.learn.models.rules import exact
from studies.assessment.services import Result

_UNITS = {"voltage": "pu", "thermal": "MVA"}


def beside(value: float, *thresholds: float) -> str:
    """The value in few digits, but enough to show on which side of each threshold it lies."""
    for digits in range(5, 17):
        shown = float(f"{value:.{digits}g}")
        if all((shown > bound, shown < bound) == (value > bound, value < bound) for bound in thresholds):
            return exact(shown)
    return exact(value)


def _answer_in_mw(result: Result) -> str:
    """What a planner asks first, if the model gives it. A model that declines leads with no figure."""
    if result["label"] is None:
        return ""
    if binding := result.get("binding"):
        headroom = result["headroom_mw"]
        side = "over" if headroom < 0 else "below"
        setter = "the intact grid" if binding == INTACT.name else binding
        return f"{abs(headroom):,.0f} MW {side} the limit of {result['limit_mw']:,.0f} MW, set by {setter}"
    if ranking := result.get("ranking"):
        worst = ranking[0]
        return f"{_margin_words(worst['margin_mw'])} after the worst outage, {worst['contingency']}"
    if second := result.get("second_opinion"):
        # A margin beside a class that it contradicts would read as the model's one answer.
        return f"{_margin_words(second['margin_mw'])}, by the second opinion" if second["agrees"] else ""
    return ""


def _margin_words(margin_mw: float) -> str:
    return f"About {abs(margin_mw):,.0f} MW {'past collapse' if margin_mw < 0 else 'of margin'}"


def present(result: Result, state: str, headline: str, class_names: Mapping[str, str]) -> dict[str, Any]:
    tests = []
    for test in result["conditions"]:
        bounds = {sign: test[side] for side, sign in (("above", ">"), ("at_most", "≤")) if side in test}
        threshold = " and ".join(f"{sign} {exact(bound)}" for sign, bound in bounds.items())
        value = "missing" if test["value"] is None else beside(test["value"], *bounds.values())
        if names := test.get("categories"):
            allowed = (
                name for code, name in enumerate(names) if test.get("above", -1) < code <= test.get("at_most", code)
            )
            threshold = " or ".join(allowed)
            value = value if test["value"] is None else names[int(test["value"])]
        tests.append(test | {"threshold": threshold, "value": value})
    broken = [
        found
        | {"value": beside(found["value"], found["limit"]), "limit": exact(round(found["limit"], 8)), "unit": unit}
        for kind, unit in _UNITS.items()
        for found in sorted(result["violations"], key=lambda found: -abs(found["value"] - found["limit"]))
        if found["kind"] == kind
    ]
    mix = ", ".join(f"{share:.0%} {class_names.get(label, label)}" for label, share in result["class_mix"].items())
    return result | {
        "class_names": class_names,
        "state": state,
        "headline": headline,
        "answer": _answer_in_mw(result),
        "conditions": tests,
        "violations": broken,
        "class_mix": mix,
    }
