"""Tags that show a network's variants, and a variant's changes."""

from typing import Any

from django import template
from django.db.models import QuerySet

from engine.measurements.quantities import QUANTITIES, in_words, split
from studies.core.tables import read_table
from studies.models import Network

register = template.Library()
_MAX_LISTED = 50
_QUANTITIES = {name: f"{words} ({unit})" if unit else words for name, (words, unit, _) in QUANTITIES.items()} | {
    "added_shunt_mvar": "added shunt (Mvar)",
    "q_max_mvar": "most reactive output (Mvar)",
    "q_min_mvar": "least reactive output (Mvar)",
    "r_pu": "resistance (pu)",
    "x_pu": "reactance (pu)",
    "b_pu": "charging (pu)",
    "rating_mva": "rating (MVA)",
    "tap_pu": "ratio (pu)",
    "shift_deg": "phase shift (°)",
}


@register.simple_tag
def variants_of(network: Network) -> QuerySet[Network]:
    return network.variants.select_related("job", "team").defer("changes")[:_MAX_LISTED]


@register.filter
def change_rows(variant: Network) -> list[dict[str, Any]]:
    return [row | {"words": _in_words(row["change"])} for row in read_table(variant.job, "changes").to_pylist()]


def _in_words(change: str) -> str:
    element, quantity = split(change)
    return f"{in_words(element)} {_QUANTITIES.get(quantity, quantity)}"
