"""Words for the pages of monitors."""

from django import template

from studies.assessment.services import AlarmLevel
from studies.monitors import coverage
from studies.monitors.models import STALE, SUPERSEDED, WAITING, Monitor

register = template.Library()

_STATE_WORDS = dict(AlarmLevel.choices) | {WAITING: "No data yet", STALE: "Stale", SUPERSEDED: "Version changed"}


@register.filter
def state_words(state: str) -> str:
    return _STATE_WORDS[state]


@register.filter
def silenced_by(monitor: Monitor) -> list[str]:
    return coverage.silenced_by(monitor)


@register.filter
def kind_words(kind: str) -> str:
    """Of an alarm's type, such as `monitor.drift_ended`."""
    return kind.removeprefix("monitor.").replace("_", " ").capitalize()
