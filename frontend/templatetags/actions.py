"""The words for the kinds of corrective action."""

from django import template

from engine.voltage.actions.settings import ActionKind
from studies.kinds.actions import ACTION_TITLES

register = template.Library()


@register.simple_tag
def action_kinds() -> dict[ActionKind, str]:
    return ACTION_TITLES
