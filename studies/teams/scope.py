"""The one place that decides which team's objects a user may see or change."""

from typing import Any, ClassVar, Self, TypeVar

from django.core.exceptions import PermissionDenied
from django.db import models

from studies.teams.models import Role, Team, User

Owned = TypeVar("Owned", bound=models.Model, covariant=True)


def teams_of(user: Any, role: Role = Role.VIEWER) -> models.QuerySet[Team]:
    """The teams in which the user has at least this role. An anonymous user has none."""
    roles = Role.values[Role.values.index(role) :]
    if not user.is_authenticated:
        return Team.objects.none()
    return Team.objects.filter(memberships__user=user, memberships__role__in=roles)


def require_role(user: User, team: Team, role: Role) -> None:
    if not teams_of(user, role).filter(pk=team.pk).exists():
        raise PermissionDenied(f"This needs the {role} role in team {team}.")


def teams_with_people_for(user: Any, role: Role = Role.VIEWER) -> models.QuerySet[Team]:
    """The teams whose members the user may see or, with the admin role, manage. The server's admin has them all."""
    return Team.objects.all() if user.is_superuser else teams_of(user, role)


def require_manager(user: User, team: Team) -> None:
    if not user.is_superuser:
        require_role(user, team, Role.ADMIN)


class TeamOwnedManager(models.Manager[Owned]):
    def visible_to(self, user: Any) -> models.QuerySet[Owned]:
        return self.filter(team__in=teams_of(user).values("pk"))


class TeamOwned(models.Model):
    """Pages, downloads and the API reach these only through `objects.visible_to(user)`."""

    team = models.ForeignKey(Team, models.PROTECT, related_name="+")
    name = models.CharField(max_length=200)
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    objects: ClassVar[TeamOwnedManager[Self]] = TeamOwnedManager()

    class Meta:
        abstract = True
        ordering = ("-id",)

    def __str__(self) -> str:
        return self.name
