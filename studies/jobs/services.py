"""Deleting a network, sample set or study, with its job and its files."""

from collections.abc import Iterable

from django.db import transaction
from django.db.models import Model, ProtectedError, RestrictedError

from engine.errors import InputError, name_some
from studies.core import files
from studies.jobs import queue
from studies.models import Job, Network, SampleSet, Status, Study
from studies.models.jobs import ACTIVE, ERRANDS
from studies.teams import audit_log
from studies.teams.models import Role, User
from studies.teams.scope import require_role


@transaction.atomic
def delete(*, user: User, record: Network | SampleSet | Study) -> None:
    """A study goes with its samples and its model. A record that others depend on is refused."""
    require_role(user, record.team, Role.PLANNER)
    if not isinstance(record, Study) and record.studies.exists():
        raise InputError(f"“{record}” still has studies. Delete those first.")
    if isinstance(record, SampleSet) and record.study:
        raise InputError(f"“{record}” goes with the study that made it. Delete that.")
    if isinstance(record, Network) and record.variants.filter(job__status__in=ACTIVE).exists():
        raise InputError(f"A variant of “{record}” is still being made. Try again when it is ready.")
    try:
        discard(record.job)
    except ProtectedError as error:
        raise InputError(_why_kept(record, error.protected_objects)) from None
    except RestrictedError as error:
        raise InputError(_why_kept(record, error.restricted_objects)) from None
    audit_log.record(record.team, user, "deleted", f"{record._meta.verbose_name} {record}")


@transaction.atomic
def discard(job: Job) -> None:
    """Stop it, and delete it with its files, its errands and its owner's uploads."""
    for errand in Job.objects.filter(after=job, pipeline__in=ERRANDS):
        discard(errand)
    uploads = files.uploads_of(job)
    queue.end(job.pk, Status.CANCELLED)
    job.delete()

    def delete_files() -> None:
        files.delete_folder(files.results_folder(job))
        files.delete_folder(files.scratch_folder(job))
        files.delete(*uploads)

    transaction.on_commit(delete_files, robust=True)


def _why_kept(record: Network | SampleSet | Study, dependants: Iterable[Model]) -> str:
    names = sorted(f"{dependant._meta.verbose_name} “{dependant}”" for dependant in dependants)
    return f"“{record}” cannot be deleted, since it is needed by {name_some(names)}."
