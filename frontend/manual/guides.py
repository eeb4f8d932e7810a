"""Which guide of the manual belongs to which page."""

from collections.abc import Mapping
from typing import Any

from django.template import Context

from studies.models import Family

OF_KIND = {
    "actions": "find-corrective-actions",
    "audit": "audit-a-model",
    "clearing_times": "find-clearing-times",
    "compare": "learn-from-your-samples",
    "fault_locator": "build-a-fault-locator",
    "fault_sweep": "import-a-feeder",
    "power_flow": "find-the-margin",
    "pv_margins": "find-the-margin",
    "select": "learn-from-your-samples",
    "severity": "estimate-outage-severity",
    "simulation": "simulate-a-fault",
    "train": "learn-from-your-samples",
    "transfer_limits": "set-a-transfer-limit",
    "transient_rules": "learn-transient-rules",
    "voltage_rules": "learn-voltage-rules",
}
# By the start of a route's name. The first that fits counts.
OF_ROUTE = {
    "account": "manage-a-team",
    "assess": "assess-measurements",
    "contingency-list": "list-outages",
    "dynamic-data": "add-dynamic-data",
    "fault-event": "locate-a-fault",
    "invitation": "manage-a-team",
    "member": "manage-a-team",
    "model-assess": "assess-measurements",
    "model-audit": "audit-a-model",
    "model": "approve-a-model",
    "monitor-alarms": "send-alarms",
    "monitor-cases": "check-against-live-cases",
    "monitor": "monitor-a-grid",
    "network": "import-a-grid",
    "password-reset": "manage-a-team",
    "promotion": "approve-a-model",
    "regist": "approve-a-model",
    "replay": "monitor-a-grid",
    "sample-set": "learn-from-your-samples",
    "series": "use-your-own-hours",
    "server": "run-a-server",
    "study-compar": "try-a-change",
    "study-run-again": "try-a-change",
    "team": "manage-a-team",
    "token": "use-the-api",
    "variant": "try-a-change",
    "version": "approve-a-model",
    "webhook": "send-alarms",
}
_TUTORIAL = "tutorial.md"
_OF_FEEDER = "import-a-feeder"


def guide_of(route: str, arguments: Mapping[str, Any], shown: Context) -> str | None:
    """The guide's path in the manual. `shown` is the page's context."""
    if route == "home":
        return _TUTORIAL
    if route == "study" and "study" in shown:
        name = OF_KIND[shown["study"].kind]
    elif route == "network" and "network" in shown and shown["network"].family == Family.FEEDER:
        name = _OF_FEEDER
    else:
        of_route = (guide for start, guide in OF_ROUTE.items() if route.startswith(start))
        name = OF_KIND.get(arguments.get("kind", "")) or next(of_route, "")
    return f"guides/{name}.md" if name else None
