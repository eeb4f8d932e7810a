"""Monitors, their readings and webhooks. Replays have a table of their own so that they never pass for live."""

from datetime import timedelta
from typing import Any, ClassVar
from urllib.parse import urlsplit
from uuid import uuid4

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models.functions import Least
from django.http import Http404
from django.urls import reverse
from django.utils import timezone

from studies.assessment.services import AlarmLevel
from studies.monitors.clocks import CLOCK_SLACK, ClockFault
from studies.registry.lookup import PRODUCTION
from studies.registry.models import RegisteredModel, Version
from studies.teams.scope import TeamOwned

WAITING = "waiting"
STALE = "stale"
SUPERSEDED = "superseded"
NUMBER_SETTINGS = ("stale_after_s", "keep_snapshots", "keep_days", "hold_off_s", "keep_values_s", "frozen_after_s")
SETTINGS = ("tags", "good_flags", *NUMBER_SETTINGS)
ALARM_FIELDS = ("alarm_state", "observed_state", "left_at", "alarm_counts")
# A reading cannot have been taken after it arrived, whatever the sender's clock says.
TAKEN_AT = Least("time", "received_at")


def usual_good_flags() -> list[str]:
    return ["good", "ok", "valid"]


def _from_one_to(most: int) -> list[MinValueValidator | MaxValueValidator]:
    return [MinValueValidator(1), MaxValueValidator(most)]


class Monitor(TeamOwned):
    registered = models.ForeignKey(RegisteredModel, models.SET_NULL, null=True, related_name="+")
    """It follows this model's `production` alias."""
    tags = models.JSONField(default=list)
    """The `tag`, `measurement`, `sign` and `scale` of each."""
    warnings = models.JSONField(default=list)
    """On the file from which the tags were read."""
    good_flags = models.JSONField(default=usual_good_flags)
    stale_after_s = models.PositiveIntegerField(
        default=60, validators=_from_one_to(7 * 86_400), help_text="The age at which the newest snapshot is stale."
    )
    keep_snapshots = models.PositiveIntegerField(
        default=10_000, validators=_from_one_to(100_000), help_text="Only so many of the newest are kept."
    )
    keep_days = models.PositiveIntegerField(
        default=7, validators=_from_one_to(366), help_text="Those this much older than the newest are dropped."
    )
    hold_off_s = models.PositiveIntegerField(
        default=60,
        validators=[MaxValueValidator(86_400)],
        help_text="How long a calmer state must last before its alarm is sent. A worse state is sent at once.",
    )
    keep_values_s = models.PositiveIntegerField(
        default=0,
        validators=[MaxValueValidator(86_400)],
        help_text="For a feed that sends only changes: how long a value stands. With 0, each snapshot is complete.",
    )
    frozen_after_s = models.PositiveIntegerField(
        default=600,
        validators=[MaxValueValidator(7 * 86_400)],
        help_text="Warn when no voltage, angle or power has changed at all for this long. With 0, never.",
    )
    latest = models.ForeignKey("Reading", models.DO_NOTHING, null=True, db_constraint=False, related_name="+")
    """The reading that gives the current state. Retention never drops it."""
    posted_at = models.DateTimeField(null=True)
    """When snapshots last arrived, even if they were refused for their time."""
    posted_stamp = models.DateTimeField(null=True)
    """The newest time among those."""
    feed = models.JSONField(default=dict)
    """What `feeds.py` remembers from one post to the next."""
    sent_names = models.JSONField(null=True)
    """The names in the feed's newest snapshot, as it spelt them. Null until one has come."""
    alarm_state = models.CharField(max_length=10, default=WAITING)
    """The state in its last alarm."""
    observed_state = models.CharField(max_length=10, default=WAITING)
    """The state when `alarms.py` last looked."""
    left_at = models.JSONField(default=dict)
    """When each state last ended, in seconds since 1970."""
    alarm_counts = models.JSONField(default=dict)
    """By state, or by kind for an alarm that is no change of state."""
    latest_audit: str | None
    """Given by `services.monitors_of`."""

    def get_absolute_url(self) -> str:
        return reverse("monitor", args=[self.pk])

    def editable_values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("name", *SETTINGS)} | {"model": self.registered_id}

    def lock(self, *fields: str) -> None:
        """Until the transaction ends, so that it changes one writer at a time. The fields are read afresh."""
        try:
            self.refresh_from_db(fields=["id", *fields], from_queryset=Monitor.objects.select_for_update())
        except Monitor.DoesNotExist:
            raise Http404(f"“{self}” has just been deleted.") from None

    @property
    def followed(self) -> RegisteredModel | None:
        """None once the model is deleted, or its own team stops publishing it."""
        registered = self.registered
        return registered if registered and (registered.published or registered.team_id == self.team_id) else None

    @property
    def reference(self) -> str | None:
        return f"{self.followed.team}/{self.followed}@{PRODUCTION}" if self.followed else None

    @property
    def version(self) -> Version | None:
        return self.followed.production if self.followed else None

    @property
    def audit(self) -> str | None:
        """The verdict of the latest audit of the version in force."""
        return self.latest_audit if self.version else None

    @property
    def age(self) -> timedelta | None:
        """Of the newest snapshot. A sender's clock that runs fast does not keep it fresh."""
        return timezone.now() - min(self.latest.time, self.latest.received_at) if self.latest else None

    @property
    def clock_fault(self) -> ClockFault | None:
        """Old time stamps are no fault while the state is live, since a feed may fill in its history."""
        if self.posted_at is None or self.posted_stamp is None:
            return None
        offset = self.posted_stamp - self.posted_at
        is_behind = -offset.total_seconds() > self.stale_after_s and self.state == STALE
        if not is_behind and offset <= CLOCK_SLACK:
            return None
        is_current = (timezone.now() - self.posted_at).total_seconds() <= self.stale_after_s
        return ClockFault(self.posted_at, offset.total_seconds(), is_current)

    @property
    def clock_warning(self) -> str | None:
        fault = self.clock_fault
        return fault.warning if fault else None

    @property
    def state(self) -> str:
        if self.latest is None or self.age is None:
            return WAITING
        if self.age.total_seconds() > self.stale_after_s:
            return STALE
        # An alarm stands until the next snapshot, but only the version in force may call the grid safe.
        in_force = self.version is not None and self.version.model.name == self.latest.version
        return (
            SUPERSEDED
            if not in_force and self.latest.state in (AlarmLevel.CLEAR, AlarmLevel.CAUTION)
            else self.latest.state
        )


class Assessed(models.Model):
    """One snapshot's result. It names its version in text, so that it outlives the version."""

    time = models.DateTimeField()
    version = models.CharField(max_length=300, blank=True)
    state = models.CharField(max_length=10, choices=AlarmLevel)
    headline = models.TextField()
    class_names = models.JSONField()
    result = models.JSONField()

    class Meta:
        abstract = True


class Reading(Assessed):
    monitor = models.ForeignKey(Monitor, models.CASCADE, related_name="readings", db_index=False)
    received_at = models.DateTimeField(default=timezone.now)
    digest = models.CharField(max_length=64)
    """Of the version and result. It tells a repeat from a different result for the same time."""

    class Meta:
        ordering = ("-time", "-id")
        constraints: ClassVar = [
            models.UniqueConstraint(fields=["monitor", "time", "digest"], name="no_repeated_reading")
        ]

    def __str__(self) -> str:
        return f"{self.monitor} at {self.time}"


class Replay(TeamOwned):
    monitor = models.ForeignKey(Monitor, models.CASCADE, related_name="replays")
    version = models.CharField(max_length=300)
    rows = models.PositiveIntegerField()
    warnings = models.JSONField(default=list)
    """On its file: the sheet that was read, and what was not."""

    def get_absolute_url(self) -> str:
        return reverse("replay", args=[self.pk])


class ReplayStep(Assessed):
    replay = models.ForeignKey(Replay, models.CASCADE, related_name="steps", db_index=False)

    class Meta:
        ordering = ("time",)
        constraints: ClassVar = [models.UniqueConstraint(fields=["replay", "time"], name="one_step_per_time")]

    def __str__(self) -> str:
        return f"{self.replay} at {self.time}"


class Webhook(models.Model):
    """An address that is called with each of a monitor's alarms."""

    monitor = models.ForeignKey(Monitor, models.CASCADE, related_name="webhooks", db_index=False)
    url = models.CharField(max_length=1000)
    secret = models.CharField(max_length=100)
    """Signing needs the secret itself, so it cannot be kept as a hash."""
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ("id",)
        constraints: ClassVar = [models.UniqueConstraint(fields=["monitor", "url"], name="one_webhook_per_address")]

    def __str__(self) -> str:
        """For logs, so without the path, which some receivers use as a password."""
        return f"webhook {self.pk} to {self.host}"

    def get_absolute_url(self) -> str:
        return reverse("monitor-alarms", args=[self.monitor_id])

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc


class DeliveryStatus(models.TextChoices):
    PENDING = "pending"
    DELIVERED = "delivered"
    FAILED = "failed"


class Delivery(models.Model):
    """One alarm on its way to one webhook. A webhook's deliveries go in the order of their ids."""

    webhook = models.ForeignKey(Webhook, models.CASCADE, related_name="deliveries")
    key = models.UUIDField(default=uuid4)
    """The same in each attempt, so that a receiver can tell a repeat."""
    kind = models.CharField(max_length=50)
    body = models.JSONField()
    created_at = models.DateTimeField()
    status = models.CharField(max_length=10, choices=DeliveryStatus, default=DeliveryStatus.PENDING)
    attempts = models.PositiveIntegerField(default=0)
    due_at = models.DateTimeField()
    """Of the next attempt. While one is under way, this is the end of its lease."""
    error = models.CharField(max_length=500, blank=True)
    """Why the last attempt failed."""
    finished_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ("-id",)
        indexes: ClassVar = [models.Index(fields=["status", "webhook", "id"], name="deliveries_in_order")]

    def __str__(self) -> str:
        return f"delivery {self.pk} of {self.webhook}"
