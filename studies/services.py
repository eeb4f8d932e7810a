"""What a user can do with studies. Pages and the API are thin callers of these."""

from collections.abc import Iterable, Mapping
from importlib.metadata import version
from typing import Any

from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Model, ProtectedError, RestrictedError
from rest_framework.exceptions import ValidationError

from engine.errors import InputError
from engine.grid.network import name_some
from studies import files
from studies.jobs import queue
from studies.kinds import KINDS
from studies.models import Family, Network, SampleSet, Status, Study
from studies.teams import audit
from studies.teams.models import Role, User
from studies.teams.scope import require_role

PRODUCT_VERSION = version("gridlore")


def start_study(
    *, user: User, kind: str, subject: Network | SampleSet, parameters: Mapping[str, Any], name: str = ""
) -> Study:
    """The study belongs to its subject's team. It waits for a subject that is still being read."""
    require_role(user, subject.team, Role.PLANNER)
    declared = KINDS[kind]
    if declared.takes not in (subject.family, "any"):
        takes, given = Family(declared.takes).label, Family(subject.family).label
        raise InputError(f"A {kind} study takes {takes}, and “{subject}” is {given}.")
    checked = declared.parameters(data=parameters, context={"user": user, "team": subject.team})
    if not checked.is_valid():
        raise ValidationError({"parameters": checked.errors})
    if not subject.job.is_active:
        if not subject.file:
            raise InputError(f"The {subject._meta.verbose_name} “{subject}” could not be read. {subject.job.error}")
        checked.check(subject)
    with transaction.atomic():
        study = Study.objects.create(
            team=subject.team,
            created_by=user,
            name=name or f"{declared.title} for {subject.name}"[:200],
            kind=kind,
            network=subject if isinstance(subject, Network) else None,
            source=subject if isinstance(subject, SampleSet) else None,
            parameters=checked.validated_data,
            product_version=PRODUCT_VERSION,
            job=queue.submit(subject.team, kind, after=subject.job),
        )
        audit.record(study.team, user, "started", f"study {study}", f"{declared.title} of {subject}")
    return study


def cancel_study(*, user: User, study: Study) -> None:
    require_role(user, study.team, Role.PLANNER)
    with transaction.atomic():
        study.job.refresh_from_db()
        if study.job.is_active:
            queue.end(study.job_id, Status.CANCELLED)
            audit.record(study.team, user, "cancelled", f"study {study}")
    study.job.refresh_from_db()


@transaction.atomic
def delete(*, user: User, record: Network | SampleSet | Study) -> None:
    """A study goes with its samples and its model. A record that others depend on is refused."""
    require_role(user, record.team, Role.PLANNER)
    if not isinstance(record, Study) and record.studies.exists():
        raise InputError(f"“{record}” still has studies. Delete those first.")
    if isinstance(record, SampleSet) and record.study:
        raise InputError(f"“{record}” goes with the study that made it. Delete that.")
    job, uploads = record.job, [] if isinstance(record, Study) else record.uploads
    queue.end(job.pk, Status.CANCELLED)
    try:
        job.delete()
    except ProtectedError as error:
        raise InputError(_why_kept(record, error.protected_objects)) from None
    except RestrictedError as error:
        raise InputError(_why_kept(record, error.restricted_objects)) from None
    audit.record(record.team, user, "deleted", f"{record._meta.verbose_name} {record}")

    def delete_files() -> None:
        files.delete_folder(files.results_folder(job))
        for upload in uploads:
            default_storage.delete(upload["file"])

    transaction.on_commit(delete_files)


def _why_kept(record: Network | SampleSet | Study, dependants: Iterable[Model]) -> str:
    names = sorted(f"{dependant._meta.verbose_name} “{dependant}”" for dependant in dependants)
    return f"“{record}” cannot be deleted, since it is needed by {name_some(names)}."
