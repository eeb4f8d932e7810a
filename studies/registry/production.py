"""What is in force: requests, approvals and rollbacks. Each operation is safe to send twice."""

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from engine.errors import InputError
from studies.registry.models import ProductionChange, Promotion, RegisteredModel, Version
from studies.registry.services import locked
from studies.teams import audit_log
from studies.teams.models import Membership, Role, User
from studies.teams.scope import require_role, teams_of

Outcome = Promotion.Outcome
Action = ProductionChange.Action


@transaction.atomic
def request_promotion(*, user: User, version: Version, reason: str = "") -> Promotion:
    """A version has one open request at most. Asking again returns that one."""
    registered = locked(user, version.registered, Role.PLANNER)
    if registered.production_id == version.pk:
        raise InputError(f"{version} is already in production.")
    _refuse_expired(version)
    promotion, created = Promotion.objects.get_or_create(
        version=version, state=Outcome.PENDING, defaults={"requested_by": user, "reason": reason}
    )
    if created:
        audit_log.record(registered.team, user, "asked to promote", version, reason)
    return promotion


def _other_approvers(user: User) -> QuerySet[Membership]:
    return Membership.objects.filter(role__in=(Role.APPROVER, Role.ADMIN), user__is_active=True).exclude(user=user)


def has_other_approver(user: User, registered: RegisteredModel) -> bool:
    """An approver may approve their own request only where nobody else could."""
    return _other_approvers(user).filter(team=registered.team).exists()


def waiting_for(user: User) -> QuerySet[Promotion]:
    """The open requests that this user may approve."""
    requests = Promotion.objects.visible_to(user).filter(
        state=Outcome.PENDING, version__registered__team__in=teams_of(user, Role.APPROVER).values("pk")
    )
    for_others = Q(requested_by=user, version__registered__team__in=_other_approvers(user).values("team"))
    return requests.exclude(for_others)


def standing_rejections(user: User) -> QuerySet[Promotion]:
    """A rejection stands until someone asks to promote a version of the same model."""
    later = Promotion.objects.filter(
        version__registered=OuterRef("version__registered"), requested_at__gte=OuterRef("decided_at")
    ).exclude(pk=OuterRef("pk"))
    return Promotion.objects.visible_to(user).filter(~Exists(later), state=Outcome.REJECTED)


@transaction.atomic
def approve(*, user: User, promotion: Promotion, comment: str = "") -> None:
    version = promotion.version
    registered = locked(user, version.registered, Role.APPROVER)
    if _decide(user, promotion, Outcome.APPROVED, comment):
        if promotion.requested_by_id == user.pk and has_other_approver(user, registered):
            raise PermissionDenied("You made this request, so another approver of your team must approve it.")
        if registered.production_id != version.pk:  # A rollback may have brought it back meanwhile.
            last = registered.history.first() if registered.production_id else None
            _change(user, registered, Action.PROMOTED, version, last, comment)


@transaction.atomic
def reject(*, user: User, promotion: Promotion, comment: str = "") -> None:
    locked(user, promotion.version.registered, Role.APPROVER)
    _decide(user, promotion, Outcome.REJECTED, comment)


@transaction.atomic
def withdraw(*, user: User, promotion: Promotion, comment: str = "") -> None:
    team = locked(user, promotion.version.registered, Role.PLANNER).team
    if promotion.requested_by_id != user.pk:
        require_role(user, team, Role.APPROVER)
    _decide(user, promotion, Outcome.WITHDRAWN, comment)


def _decide(user: User, promotion: Promotion, state: str, comment: str) -> bool:
    """False where the request already had this outcome."""
    promotion.refresh_from_db(fields=["state", "decided_by", "decided_at", "comment"])
    if promotion.state == state:
        return False
    if promotion.state != Outcome.PENDING:
        raise InputError(f"This request has already been {promotion.state} by {promotion.decided_by}.")
    promotion.state = state
    promotion.comment = comment
    promotion.decided_by = user
    promotion.decided_at = timezone.now()
    promotion.save()
    action = "withdrew" if state == Outcome.WITHDRAWN else state
    audit_log.record(promotion.version.registered.team, user, action, promotion, comment)
    return True


def rollback_target(registered: RegisteredModel) -> ProductionChange | None:
    last = registered.history.first()
    return last.fallback if last else None


@transaction.atomic
def roll_back(*, user: User, registered: RegisteredModel, from_version: int, comment: str = "") -> None:
    """Restore the version that was in force before this one. It was approved then, so it needs no new request."""
    registered = _locked_at(user, registered, from_version)
    target = rollback_target(registered)
    if target is None:
        raise InputError(f"No version was in production before {registered.production}.")
    detail = f"From version {from_version} to {target.version}. {comment}".strip()
    _change(user, registered, Action.ROLLED_BACK, target.version, target.fallback, comment)
    audit_log.record(registered.team, user, "rolled back", registered, detail)


@transaction.atomic
def retire(*, user: User, registered: RegisteredModel, from_version: int, comment: str = "") -> None:
    """Leave no version in force."""
    registered = _locked_at(user, registered, from_version)
    audit_log.record(registered.team, user, "retired", registered.production, comment)
    _change(user, registered, Action.RETIRED, None, None, comment)


def _locked_at(user: User, registered: RegisteredModel, number: int) -> RegisteredModel:
    """The caller says which version they saw in force, so that a second click does not go a second step back."""
    registered = locked(user, registered, Role.APPROVER)
    if registered.production is None or registered.production.number != number:
        now = registered.production or "no version"
        last = registered.history.first()
        cause = f" {last.actor} changed that at {timezone.localtime(last.time):%F %T %Z}." if last else ""
        raise InputError(f"Nothing was changed: {now} is in production now, not version {number}.{cause}")
    return registered


def is_last_step(*, user: User, registered: RegisteredModel, action: str, from_version: int) -> bool:
    """Whether the user has just taken this very step."""
    match list(registered.history.values_list("actor", "action", "version__number")[:2]):
        case [(actor, taken, _), (_, _, number)]:
            return (actor, taken, number) == (user.pk, action, from_version)
    return False


def _refuse_expired(version: Version) -> None:
    if (end := version.model.valid_until) and end < timezone.localdate():
        raise InputError(f"{version} was valid only until {end}, so it cannot go into production.")


def _change(
    user: User,
    registered: RegisteredModel,
    action: str,
    version: Version | None,
    fallback: ProductionChange | None,
    comment: str,
) -> None:
    if version is not None:
        _refuse_expired(version)
        if (start := version.model.valid_from) and start > timezone.localdate():
            raise InputError(f"{version} is valid only from {start}, so it cannot go into production before then.")
    registered.history.create(action=action, version=version, fallback=fallback, actor=user, comment=comment)
    registered.production = version
    registered.save(update_fields=["production"])
