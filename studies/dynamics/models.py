"""Dynamic data added to a network after its upload."""

from django.db import models
from django.urls import reverse

from studies.models import Network
from studies.teams.scope import TeamOwned


class DynamicFile(TeamOwned):
    """It never changes once made. A study names the one that it used."""

    network = models.ForeignKey(Network, models.CASCADE, related_name="dynamic_files")
    upload = models.JSONField()
    """The user's file: its `name`, `sha256` and `file`."""

    def get_absolute_url(self) -> str:
        return reverse("network", args=[self.network_id]) + "#dynamics"
