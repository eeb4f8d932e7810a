"""Invitation links. Nobody is put in a team without following one, since its admins may then reset their password."""

import secrets
from datetime import timedelta

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from studies.people.tokens import digest
from studies.teams import audit_log
from studies.teams.models import Invitation, Membership, Team, User
from studies.teams.scope import require_manager

DEFAULT_DAYS = 7
MAX_DAYS = 30


def pending() -> QuerySet[Invitation]:
    invitations = Invitation.objects.filter(expires_at__gt=timezone.now(), created_by__is_active=True)
    return invitations.select_related("team", "created_by")


@transaction.atomic
def invite(*, user: User, team: Team, role: str, note: str = "", days: int = DEFAULT_DAYS) -> tuple[Invitation, str]:
    """The invitation and its link's path, which cannot be had again."""
    require_manager(user, team)
    secret = secrets.token_urlsafe(32)
    invitation = team.invitations.create(
        role=role, note=note, digest=digest(secret), created_by=user, expires_at=timezone.now() + timedelta(days)
    )
    audit_log.record(team, user, "created", invitation, f"As {role}")
    return invitation, reverse("invitation", args=[secret])


@transaction.atomic
def withdraw(*, user: User, invitation: Invitation) -> None:
    require_manager(user, invitation.team)
    audit_log.record(invitation.team, user, "withdrew", invitation)
    invitation.delete()


def find_invitation(secret: str) -> Invitation | None:
    return pending().filter(digest=digest(secret)).first()


def hold_invitation(secret: str) -> Invitation | None:
    """Until the transaction ends, so that a second request waits to see what the first has done."""
    return pending().select_for_update(of=("self",)).filter(digest=digest(secret)).first()


@transaction.atomic
def accept(*, user: User, invitation: Invitation | None) -> Membership:
    """A new user is saved only if the invitation still holds."""
    if invitation is None or not pending().filter(pk=invitation.pk).delete()[0]:
        raise ValidationError("This invitation has been used, was withdrawn or has expired. Ask for a new one.")
    if user.pk is None:
        user.full_clean()
        user.save()
    member, is_new = Membership.objects.get_or_create(
        user=user, team=invitation.team, defaults={"role": invitation.role}
    )
    if not is_new:
        raise ValidationError(f"You are already in {member.team}. The invitation is still good for someone else.")
    audit_log.record(member.team, user, "accepted", invitation, f"As {member.role}, invited by {invitation.created_by}")
    return member
