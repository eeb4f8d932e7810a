"""The monitors that follow a model's production version. Their app is above this one, and says how to find them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from studies.registry.models import RegisteredModel, Version


@dataclass(frozen=True)
class Follower:
    team_id: int
    id: int | None
    name: str | None
    lacks: list[str]
    """The measurements that the version needs, and that the monitor's feed or tag map lacks."""
    may_stop: bool
    """Whether it lacks any. Of another team's monitor, nothing else is told."""


Finder = Callable[[RegisteredModel, Version | None], list[Follower]]
FINDERS: list[Finder] = []


def followers(registered: RegisteredModel, version: Version | None = None) -> list[Follower]:
    """As they would fare with that version in force. This is for the model's own team alone."""
    found = [follower for find in FINDERS for follower in find(registered, version)]
    return [each if each.team_id == registered.team_id else _anonymous(each) for each in found]


def _anonymous(follower: Follower) -> Follower:
    return replace(follower, id=None, name=None, lacks=[])
