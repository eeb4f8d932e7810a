"""For the pages that show a flow and its limit."""

from collections.abc import Mapping, Sequence
from math import isclose

from django import template
from django.utils.text import get_text_list

from engine.voltage.transfer.bounds import CAUSE_WORDS
from studies.runs.limit_today import cause_in_words, limit_today

register = template.Library()
register.simple_tag(limit_today)
register.filter(cause_in_words)


@register.filter
def cause_words(cause: str) -> str:
    return {str(name): words for name, words in CAUSE_WORDS.items()}.get(cause, cause)


@register.filter
def causes_in_words(causes: Sequence[str]) -> str:
    return get_text_list([cause_words(cause) for cause in causes], "and")


@register.filter
def less(value: float | None, other: float | None) -> float | None:
    return None if value is None or other is None else value - other


@register.filter
def signed(value: float | None) -> str:
    """In all its digits, since coefficients are applied as shown."""
    return "–" if value is None else f"{'−' if value < 0 else '+'}\N{NO-BREAK SPACE}{abs(value):,.12g}"


@register.filter
def as_sum(weights: Mapping[str, float]) -> str:
    if len(weights) > 1 and all(isclose(by * len(weights), 1) for by in weights.values()):
        return f"({' + '.join(weights)}) / {len(weights)}"
    parts = (
        f"{'−' if by < 0 else '+'} {name}" if abs(by) == 1 else f"{signed(by)} × {name}" for name, by in weights.items()
    )
    return " ".join(parts).removeprefix("+").strip()


@register.filter
def rough(value: float) -> str:
    return format(value, "z,.0f") if abs(value) >= 100 else format(round(value, 3), "z.4g")
