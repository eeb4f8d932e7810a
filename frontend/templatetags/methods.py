"""Filters for the pages that offer studies."""

from django import template

from frontend.methods import METHODS
from studies.kinds import KINDS
from studies.kinds.base import Kind
from studies.models import Network
from studies.teams.models import Role, User
from studies.teams.scope import teams_of

register = template.Library()

_TYPE_TITLES = {"locator": "Fault locator", "severity": "Contingency severity"}


@register.filter
def study_kinds(network: Network) -> list[Kind]:
    """The kinds that suit it. The methods come first, and then the plain calculations."""
    names = dict.fromkeys([*(method.kind for method in METHODS), *KINDS])
    return [KINDS[name] for name in names if KINDS[name].takes == network.family]


@register.filter
def planning_teams(user: User) -> list[int]:
    return list(teams_of(user, Role.PLANNER).values_list("pk", flat=True))


@register.filter
def type_title(model_type: str) -> str:
    return _TYPE_TITLES.get(model_type, model_type.replace("_", " ").capitalize())
