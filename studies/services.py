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
from studies.models import Network, Status, Study
from studies.networks import open_network
from studies.teams import audit
from studies.teams.models import Role, User
from studies.teams.scope import require_role

PRODUCT_VERSION = version("gridlore")


def start_study(*, user: User, kind: str, network: Network, parameters: Mapping[str, Any], name: str = "") -> Study:
    """The study belongs to its network's team. It waits for a network that is still being read."""
    require_role(user, network.team, Role.PLANNER)
    checked = KINDS[kind].parameters(data=parameters, context={"user": user, "team": network.team})
    if not checked.is_valid():
        raise ValidationError({"parameters": checked.errors})
    if not network.job.is_active:
        checked.check(open_network(network))
    with transaction.atomic():
        study = Study.objects.create(
            team=network.team,
            created_by=user,
            name=name or f"{KINDS[kind].title} for {network.name}"[:200],
            kind=kind,
            network=network,
            parameters=checked.validated_data,
            product_version=PRODUCT_VERSION,
            job=queue.submit(network.team, kind, after=network.job),
        )
        audit.record(study.team, user, "started", f"study {study}", f"{KINDS[kind].title} of {network}")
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
def delete(*, user: User, record: Network | Study) -> None:
    """A study goes with its samples and its model. A record that others depend on is refused."""
    require_role(user, record.team, Role.PLANNER)
    if isinstance(record, Network) and record.studies.exists():
        raise InputError(f"“{record}” still has studies. Delete those first.")
    job, uploads = record.job, record.uploads if isinstance(record, Network) else []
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


def _why_kept(record: Network | Study, dependants: Iterable[Model]) -> str:
    names = sorted(f"{dependant._meta.verbose_name} “{dependant}”" for dependant in dependants)
    return f"“{record}” cannot be deleted, since it is needed by {name_some(names)}."
