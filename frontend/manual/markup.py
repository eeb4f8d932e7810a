"""Markdown for the generated pages."""

from collections.abc import Iterable, Sequence

from django.db.models import BigIntegerField

GENERATED = "This page is made from the product's own declarations, by `python manage.py write_reference`."


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *([_cell(text) for text in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", r"\|")


def document(blocks: Iterable[str]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"


def value_range(low: float | None, high: float | None) -> str:
    """Nothing for an id, whose range is the database's."""
    if high == BigIntegerField.MAX_BIGINT:
        return ""
    if low is not None and high is not None:
        return f"From {low:,.10g} to {high:,.10g}."
    if low is not None:
        return f"At least {low:,.10g}."
    return "" if high is None else f"At most {high:,.10g}."
