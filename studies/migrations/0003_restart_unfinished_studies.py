"""A study that is unfinished at the upgrade starts again, since its steps and what they store have changed."""

from typing import Any

from django.db import migrations
from django.db.models import Q

_FIRST_STEPS = {
    "pv_margins": "plan",
    "voltage_rules": "count_outages",
    "severity": "count_outages",
    "transfer_limits": "count_outages",
    "clearing_times": "plan",
    "transient_rules": "plan",
    "fault_locator": "plan",
    "fault_sweep": "plan",
    "train": "plan",
    "compare": "plan",
}


def restart(apps: Any, schema_editor: Any) -> None:
    unfinished = Q(status__in=("queued", "running")) | Q(resumable=True)
    for job in apps.get_model("studies", "Job").objects.filter(unfinished, pipeline__in=_FIRST_STEPS):
        job.chunks.all().delete()
        job.chunks.create(stage=_FIRST_STEPS[job.pipeline], index=0)
        job.facts = {}
        job.tables = {}
        job.progress = 0
        job.chunk_count = 1
        job.chunks_done = 0
        job.save()


class Migration(migrations.Migration):
    dependencies = [("studies", "0002_checks_of_stored_models")]
    operations = [migrations.RunPython(restart, elidable=True)]
