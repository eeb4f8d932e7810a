"""Tags for the lists of series on a network's page and on the study form."""

from django import template
from django.db.models import Q, QuerySet

from studies.models import Network, Status
from studies.series.models import StoredSeries

register = template.Library()
_MAX_LISTED = 200


@register.simple_tag
def series_of(network: Network) -> QuerySet[StoredSeries]:
    return StoredSeries.objects.filter(network__in=network.line).select_related("job")[:_MAX_LISTED]


@register.simple_tag
def series_choices(network: Network, chosen: str) -> dict[str, StoredSeries]:
    """By id: its own and its parents', and that of the study which is being run again on it."""
    wanted = Q(network__in=network.line) & ~Q(job__status__in=(Status.FAILED, Status.CANCELLED))
    if chosen.isdecimal():
        wanted |= Q(pk=int(chosen[:18]))
    found = StoredSeries.objects.filter(wanted, team=network.team).select_related("job")
    return {str(each.pk): each for each in found[:_MAX_LISTED]}
