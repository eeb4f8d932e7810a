"""Who has just used a one-time link, so that their second click is not told that the link has failed."""

from datetime import datetime, timedelta

from django.utils import timezone

from studies.people.tokens import digest
from studies.teams.models import SpentLink, User

REMEMBERED = timedelta(minutes=10)


def _oldest() -> datetime:
    return timezone.now() - REMEMBERED


def remember(*, user: User, path: str, form_token: str) -> None:
    """Call this in the transaction that spends the link."""
    SpentLink.objects.filter(time__lt=_oldest()).delete()
    SpentLink.objects.create(user=user, digest=digest(path), form_digest=digest(form_token))


def just_spent(path: str) -> SpentLink | None:
    recent = SpentLink.objects.filter(digest=digest(path), time__gte=_oldest(), user__is_active=True)
    return recent.select_related("user").first()


def is_same_form(link: SpentLink, form_token: str, password: str) -> bool:
    """The token comes first, so that no other holder of the link can try passwords with it."""
    return bool(form_token) and link.form_digest == digest(form_token) and link.user.check_password(password)
