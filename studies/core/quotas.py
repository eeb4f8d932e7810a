"""How much one team may ask of the server. Each check raises InputError with the limit and the way out."""

from django.apps import apps
from django.conf import settings
from django.db.models import Model, Sum
from django.template.defaultfilters import filesizeformat

from engine.errors import InputError
from studies.models import Job
from studies.models.jobs import ACTIVE, ERRANDS
from studies.models.storage import StoresFiles
from studies.teams.models import Team


def stored_bytes(team: Team) -> int:
    storing: list[type[Model]] = [model for model in apps.get_models() if issubclass(model, StoresFiles)]
    owners = (model._base_manager.filter(team=team) for model in storing)
    return sum(int(rows.aggregate(total=Sum("stored_bytes"))["total"] or 0) for rows in owners)


def check_room(team: Team, more_bytes: int = 0) -> None:
    if (used := stored_bytes(team)) + more_bytes > settings.MAX_TEAM_BYTES:
        raise InputError(
            f"Team {team} has no room for this: it stores {filesizeformat(used)}, and its limit is "
            f"{filesizeformat(settings.MAX_TEAM_BYTES)}. Delete studies or uploads that it no longer needs."
        )


def check_queue(team: Team) -> None:
    if (
        Job.objects.filter(team=team, status__in=ACTIVE).exclude(pipeline__in=ERRANDS).count()
        >= settings.MAX_ACTIVE_JOBS
    ):
        raise InputError(
            f"Team {team} has {settings.MAX_ACTIVE_JOBS:,} studies and uploads queued or running, which is its limit. "
            "Wait for some to end, or cancel them."
        )


def size_refusal(cpu_seconds: float | None) -> str:
    """Empty for a study that is within the limit, or of unknown size."""
    if cpu_seconds is None or cpu_seconds <= 3600 * settings.MAX_STUDY_CPU_HOURS:
        return ""
    return (
        f"This study would take about {cpu_seconds / 3600:,.1f} CPU hours, and the limit is "
        f"{settings.MAX_STUDY_CPU_HOURS:,g}. Ask for fewer outages, faults or samples."
    )
