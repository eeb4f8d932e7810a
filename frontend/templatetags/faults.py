"""Filters for a locator's answers."""

from django import template

from studies.faults.services import to_search

register = template.Library()
register.filter("to_search", to_search)


@register.filter
def fault_words(name: str) -> str:
    """Such as "Phases B and C to ground" for BCG."""
    *others, last = list(name.removesuffix("G") or "?")
    phases = f"Phases {', '.join(others)} and {last}" if others else f"Phase {last}"
    return phases + " to ground" * name.endswith("G")
