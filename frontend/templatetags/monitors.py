"""Words for the pages of monitors."""

from django import template

from studies.assessment.services import AlarmLevel
from studies.monitors import coverage
from studies.monitors.models import STALE, SUPERSEDED, Monitor

register = template.Library()

_UNKNOWN = {AlarmLevel.DECLINED.value: "No answer", STALE: "Stale", SUPERSEDED: "Version changed"}


@register.filter
def why_unknown(state: str) -> str:
    """Empty for a state that has a class."""
    return _UNKNOWN.get(state, "")


@register.filter
def silenced_by(monitor: Monitor) -> list[str]:
    return coverage.silenced_by(monitor)


@register.filter
def kind_words(kind: str) -> str:
    """Of an alarm's type, such as `monitor.drift_ended`."""
    return kind.removeprefix("monitor.").replace("_", " ").capitalize()
