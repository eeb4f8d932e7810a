"""Tells the registry which monitors a change of version would touch."""

from studies.monitors.coverage import lacking
from studies.monitors.models import Monitor
from studies.monitors.services import with_state
from studies.registry.followers import Follower
from studies.registry.models import RegisteredModel, Version


def following(registered: RegisteredModel, version: Version | None) -> list[Follower]:
    monitors = with_state(Monitor.objects.filter(registered=registered)).order_by("name")
    return [_follower(monitor, version) for monitor in monitors if monitor.followed]


def _follower(monitor: Monitor, version: Version | None) -> Follower:
    lacks = lacking(monitor, version.model) if version else []
    return Follower(monitor.team_id, monitor.pk, monitor.name, lacks, may_stop=bool(lacks))
