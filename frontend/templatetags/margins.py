"""What the page of any study with P-V curves leads with."""

import numpy as np
from django import template

from engine.voltage.margin_table import Summary
from engine.voltage.weak_buses import WeakSpot, weak_spots
from studies.core.tables import margin_summary, read_parquet
from studies.models import Network, Study

register = template.Library()


@register.simple_tag
def summary_of_margins(study: Study) -> Summary:
    return margin_summary(study.job)


@register.filter
def margin_answer(summary: Summary, study: Study) -> str:
    return summary.answer("the sink's load" if study.parameters.get("sink") else "the load")


@register.filter
def has_ratings(network: Network, after_outages: bool = False) -> bool:
    """Without any, finding no overload is no reassurance. Emergency ratings count only after an outage."""
    names = ["rating_mva", "emergency_mva"] if after_outages else ["rating_mva"]
    ratings = read_parquet(network.job.tables["branches"], names)
    return any(np.isfinite(column.to_numpy()).any() for column in ratings.columns)


@register.filter
def weakest_buses(summary: Summary) -> list[WeakSpot]:
    return weak_spots(summary.ranked)
