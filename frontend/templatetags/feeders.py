"""Template tags for the forms of feeder studies."""

from typing import Any

from django import template

from studies.models import Network

register = template.Library()


@register.simple_tag
def switch_choices(network: Network, value: str) -> dict[str, Any]:
    """A choice for each of the feeder's switches, and what else the value, such as `sw2=open, l7=open`, holds."""
    given = dict.fromkeys(item.strip() for item in value.split(",") if item.strip())
    offered = []
    for switch in network.job.facts.get("switches", []):
        usual, other = ("closed", "open") if switch["closed"] else ("open", "closed")
        change = f"{switch['name']}={other}"
        offered.append({"name": switch["name"], "usual": usual, "other": other, "changed": change in given})
        given.pop(change, None)
    return {"offered": offered, "typed": ", ".join(given)}
