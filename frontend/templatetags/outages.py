"""Tags that show contingency lists on other pages."""

from typing import Any

from django import template
from django.db.models import QuerySet

from frontend.study_form import COPIED, SAVED, FormField
from studies.models import Network
from studies.outages.models import ContingencyList, lists_of

register = template.Library()


@register.simple_tag(takes_context=True)
def saved_lists(context: template.RequestContext, network: Network) -> QuerySet[ContingencyList]:
    """Those checked against this network, or against one that it was made from."""
    return _of_team(context, network).filter(lists_of(network))


@register.inclusion_tag("outages/options.html", takes_context=True)
def saved_list_options(context: template.RequestContext, network: Network, field: FormField) -> dict[str, Any]:
    """The team's lists, for the study form. An earlier study's copy is offered too, unless its list is as it was."""
    line = network.line
    lists = _of_team(context, network)
    options = {f"{SAVED}{saved.pk}": saved for saved in sorted(lists, key=lambda saved: saved.network_id not in line)}
    chosen = field.value
    if chosen == COPIED:
        saved = options.get(f"{SAVED}{field.data['list']}")
        if saved and (saved.name, saved.outages) == (field.data["name"], field.data["outages"]):
            chosen = f"{SAVED}{saved.pk}"
    return {
        "options": options,
        "chosen": chosen,
        "network": network,
        "copy": field.data if chosen == COPIED else None,
        "is_missing": chosen.startswith(SAVED) and chosen not in options,
    }


def _of_team(context: template.RequestContext, network: Network) -> QuerySet[ContingencyList]:
    lists = ContingencyList.objects.visible_to(context.request.user).filter(team=network.team_id)
    return lists.select_related("network", "team").defer("outages", "warnings")
