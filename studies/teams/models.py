"""Who may do what."""

from typing import Any, ClassVar

from allauth.socialaccount.models import SocialAccount
from django.contrib.auth.models import AbstractUser
from django.db import models
from django.urls import reverse
from django.utils import timezone


class User(AbstractUser):
    """`is_superuser` marks the server's admin, who manages the people of every team but reads only their own teams."""

    @property
    def has_single_sign_on(self) -> bool:
        return bool(SocialAccount.objects.filter(user=self).exists())

    @property
    def needs_password(self) -> bool:
        """Whether they have no way to sign in again."""
        return not self.has_usable_password() and not self.has_single_sign_on


class Team(models.Model):
    name = models.CharField(max_length=100, unique=True)
    has_examples = models.BooleanField(default=False)
    """Whether the example networks were added. They are added once, so that deleting them lasts."""

    class Meta:
        ordering = ("name",)

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("team", args=[self.pk])

    def editable_values(self) -> dict[str, Any]:
        return {"name": self.name}


class Role(models.TextChoices):
    """Each role may do all that the ones before it may."""

    VIEWER = "viewer"
    PLANNER = "planner"
    APPROVER = "approver"
    ADMIN = "admin"


class Membership(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    team = models.ForeignKey(Team, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=10, choices=Role)

    class Meta:
        constraints: ClassVar = [models.UniqueConstraint(fields=["user", "team"], name="one_role_per_team")]

    def __str__(self) -> str:
        return f"{self.user} in {self.team}"

    def editable_values(self) -> dict[str, Any]:
        return {"role": self.role}


class Invitation(models.Model):
    """A link that lets one person into a team. Only its SHA-256 is kept, and using it deletes it."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="invitations")
    role = models.CharField(max_length=10, choices=Role)
    note = models.CharField(max_length=100, blank=True, help_text="Whom it is for.")
    digest = models.CharField(max_length=64, unique=True)
    created_by = models.ForeignKey(User, models.CASCADE, related_name="invitations")
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField()

    class Meta:
        ordering = ("-id",)

    def __str__(self) -> str:
        return f"invitation {self.pk}" + (f" for {self.note}" if self.note else "")


class SpentLink(models.Model):
    """An invitation or a reset link that was used a moment ago. It opens nothing by itself."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64)
    form_digest = models.CharField(max_length=64)
    """Of the token in the form that was sent, which no other browser has."""
    time = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"a link that {self.user} used"


class Scope(models.TextChoices):
    FULL = "full", "All that your roles allow"
    ASSESS = "assess", "Read and assess only"


class ApiToken(models.Model):
    """Only the token's SHA-256 is kept."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    scope = models.CharField(max_length=10, choices=Scope)
    parent = models.ForeignKey(
        "self", models.CASCADE, null=True, related_name="+", help_text="The token that made it. It goes with that one."
    )
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField()
    active_on = models.DateField(default=timezone.localdate, help_text="The day it was last used, or else made.")

    class Meta:
        ordering = ("-id",)

    def __str__(self) -> str:
        return self.name

    @property
    def has_expired(self) -> bool:
        return self.expires_at <= timezone.now()


class AuditEntry(models.Model):
    """Something that a person did in a team. It names its subject in text, so that it outlives the subject."""

    team = models.ForeignKey(Team, models.PROTECT, related_name="+")
    actor = models.CharField(max_length=150)
    action = models.CharField(max_length=50)
    subject = models.CharField(max_length=300)
    detail = models.TextField(blank=True)
    time = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ("-id",)

    def __str__(self) -> str:
        return f"{self.actor} {self.action} {self.subject}"
