"""What the page of any study with P-V curves leads with."""

from django import template

from engine.voltage.margin_table import Summary
from engine.voltage.weak_buses import WeakSpot, weak_spots
from studies.core.tables import margin_summary
from studies.models import Study
from studies.networks.services import open_network

register = template.Library()


@register.simple_tag
def summary_of_margins(study: Study) -> Summary:
    return margin_summary(study.job)


@register.filter
def margin_answer(summary: Summary, study: Study) -> str:
    return summary.answer("the sink's load" if study.parameters.get("sink") else "the load")


@register.filter
def has_ratings(study: Study) -> bool:
    """Without any, finding no overload is no reassurance."""
    branches = open_network(study.required_network).branches
    return bool((branches.rating_mva > 0).any() or (branches.emergency_mva > 0).any())


@register.filter
def weakest_buses(summary: Summary) -> list[WeakSpot]:
    return weak_spots(summary.ranked)
