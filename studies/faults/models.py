"""A team's fault events."""

from typing import Any

from django.db import models
from django.urls import reverse
from django.utils import timezone

from studies.models import TrainedModel
from studies.models.storage import StoresFiles
from studies.teams.scope import TeamOwned


class LineZones(models.Model):
    """What it takes to score a locator's answer. It stays for as long as any of the locator's events."""

    locator_key = models.UUIDField(unique=True)
    zones = models.JSONField()
    """By line, its zone's head bus."""

    def __str__(self) -> str:
        return f"the zones of locator {self.locator_key}"


class FaultEvent(TeamOwned, StoresFiles):
    model = models.ForeignKey(TrainedModel, models.SET_NULL, null=True, related_name="fault_events")
    """The locator. The event outlives it."""
    line_zones = models.ForeignKey(LineZones, models.PROTECT, null=True, related_name="events")
    """None for an event whose locator was deleted before these were kept."""
    simulated = models.BooleanField(default=False)
    """Made up, for trying the locator. It counts in no hit rate."""
    occurred_at = models.DateTimeField()
    uploads = models.JSONField(default=list)
    """The relay's files, as a network keeps its own. Empty for an event given as phasors."""
    wiring = models.JSONField(default=dict)
    """The user's choice of channels and ratios."""
    channels = models.JSONField(default=list)
    """The record's: `number`, `name`, `unit`, and the `role` in which it was used, if any."""
    waveforms = models.JSONField(null=True)
    given = models.JSONField(default=dict)
    """The measurements that the user gave."""
    snapshot = models.JSONField(default=dict)
    """Those, with the record's phasors."""
    result = models.JSONField()
    zone = models.CharField(max_length=500, blank=True)
    fault_type = models.CharField(max_length=4, blank=True)
    confirmed_line = models.CharField(max_length=500, blank=True)
    note = models.TextField(blank=True)
    zone_hit = models.BooleanField(null=True)
    section_hit = models.BooleanField(null=True)
    """Whether the confirmed line was among those to search. Both are None until the crew confirms."""

    def get_absolute_url(self) -> str:
        return reverse("fault-event", args=[self.pk])

    def editable_values(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "confirmed_line": self.confirmed_line,
            "note": self.note,
            "model": self.model_id,
            "wiring": self.wiring,
            "measurements": self.given,
            "occurred_at": f"{timezone.localtime(self.occurred_at):%F %T}",
        }
