"""Registering, describing, publishing and deleting. Pages and the API are thin callers of these."""

from collections.abc import Iterable
from datetime import date
from typing import Any

from django.db import transaction
from django.db.models import ProtectedError, QuerySet

from engine.errors import InputError
from studies.models import Study, TrainedModel
from studies.models.jobs import ACTIVE
from studies.registry.models import DeletedModel, RegisteredModel, Tag, Version
from studies.registry.text import MAX_TAGS
from studies.runs.services import start_study
from studies.teams import audit_log
from studies.teams.models import AuditEntry, Role, User
from studies.teams.scope import require_role

_PUBLISHED = "published"
_UNPUBLISHED = "unpublished"


def locked(user: User, registered: RegisteredModel, role: Role) -> RegisteredModel:
    """The model as it stands now, held until the transaction ends, so that its changes happen one at a time."""
    require_role(user, registered.team, role)
    current = RegisteredModel.objects.select_for_update().filter(pk=registered.pk).first()
    if current is None:
        raise InputError(f"“{registered}” has just been deleted.")
    return current


@transaction.atomic
def register(
    *,
    user: User,
    model: TrainedModel,
    name: str,
    notes: str = "",
    tags: Iterable[str] = (),
    valid_from: date | None = None,
    valid_until: date | None = None,
) -> Version:
    """Make the model the next version of `name` in its team. Sending the same again gives the same version."""
    require_role(user, model.team, Role.PLANNER)
    if valid_from and valid_until and valid_until < valid_from:
        raise InputError(f"The validity would end on {valid_until}, before it starts on {valid_from}.")
    registered, created = RegisteredModel.objects.select_for_update().get_or_create(
        team=model.team, name__iexact=name, defaults={"name": name, "created_by": user}
    )
    if known := Version.objects.filter(model=model).first():
        if (known.registered, known.model.valid_from, known.model.valid_until) != (registered, valid_from, valid_until):
            raise InputError(f"This model is already registered as {known}, and a version cannot change.")
        return known
    if created:
        namesakes = DeletedModel.objects.filter(team=model.team, name__iexact=name)
        registered.last_number = max(namesakes.values_list("last_number", flat=True), default=0)
    registered.last_number += 1
    registered.save(update_fields=["last_number"])
    version = Version.objects.create(
        registered=registered, number=registered.last_number, model=model, notes=notes, created_by=user
    )
    # Its study's name, which it had until now, often names the network: that is not for other teams to see.
    model.name = str(version)
    model.published = registered.published
    model.valid_from = valid_from
    model.valid_until = valid_until
    model.save(update_fields=["name", "published", "valid_from", "valid_until"])
    _add_tags(registered, tags)
    audit_log.record(registered.team, user, "registered", version, notes)
    return version


def _add_tags(registered: RegisteredModel, tags: Iterable[str]) -> None:
    Tag.objects.bulk_create((Tag(registered=registered, name=tag.lower()) for tag in tags), ignore_conflicts=True)
    if registered.tags.count() > MAX_TAGS:
        raise InputError(f"A model can have at most {MAX_TAGS} tags.")


@transaction.atomic
def describe(
    *,
    user: User,
    registered: RegisteredModel,
    description: str | None = None,
    tags: list[str] | None = None,
    published: bool | None = None,
    comment: str = "",
) -> None:
    """What is None stays as it is."""
    if published is not None:
        publish(user=user, registered=registered, published=published, comment=comment)
    registered = locked(user, registered, Role.PLANNER)
    if description is not None and description != registered.description:
        registered.description = description
        registered.save(update_fields=["description"])
        audit_log.record(registered.team, user, "described", registered, description)
    if tags is not None and {tag.lower() for tag in tags} != {tag.name for tag in registered.tags.all()}:
        registered.tags.all().delete()
        _add_tags(registered, tags)
        audit_log.record(registered.team, user, "tagged", registered, ", ".join(tags))


@transaction.atomic
def edit_notes(*, user: User, version: Version, notes: str | None = None) -> None:
    team = locked(user, version.registered, Role.PLANNER).team
    if notes is not None and Version.objects.filter(pk=version.pk).exclude(notes=notes).update(notes=notes):
        audit_log.record(team, user, "changed the notes of", version, notes)


@transaction.atomic
def publish(*, user: User, registered: RegisteredModel, published: bool, comment: str = "") -> None:
    """Let every other team read and apply all of its versions, or stop them."""
    registered = locked(user, registered, Role.APPROVER)
    if registered.published != published:
        registered.published = published
        registered.save(update_fields=["published"])
        TrainedModel.objects.filter(version__registered=registered).update(published=published)
        audit_log.record(registered.team, user, _PUBLISHED if published else _UNPUBLISHED, registered, comment)


def publications(user: User, registered: RegisteredModel) -> QuerySet[AuditEntry]:
    """When it was published or no longer so, by whom and why. A deleted model may have had its name."""
    entries = audit_log.entries_for(user).filter(team=registered.team, time__gte=registered.created_at)
    return entries.filter(action__in=(_PUBLISHED, _UNPUBLISHED), subject=registered.name)


@transaction.atomic
def run_again(*, user: User, version: Version) -> Study:
    """A new study with the same network, parameters and seed, unless such a one is still running."""
    locked(user, version.registered, Role.PLANNER)
    study = version.model.study
    if study is None:
        raise InputError(f"{version} was imported, so there is no study to run again.")
    same: dict[str, Any] = {"kind": study.kind, "subject": study.subject, "parameters": study.parameters}
    name = f"{version}, run again"
    running = Study.objects.filter(
        job__status__in=ACTIVE, name=name, network=study.network, source=study.source
    ).first()
    return running or start_study(user=user, name=name, **same)


@transaction.atomic
def delete_version(*, user: User, version: Version) -> None:
    team = locked(user, version.registered, Role.APPROVER).team
    if version.changes.exists():
        raise InputError(f"{version} has been in production, so it stays on record.")
    audit_log.record(team, user, "deleted", version)
    _remove(version, [version.model])


@transaction.atomic
def delete_registered(*, user: User, registered: RegisteredModel) -> None:
    """It goes with its versions and their history. The audit log keeps what was done."""
    registered = locked(user, registered, Role.ADMIN)
    if registered.production or registered.published:
        first = "Take it out of production" if registered.production else "Stop publishing it"
        raise InputError(f"“{registered}” may be in use. {first} first.")
    audit_log.record(registered.team, user, "deleted", registered)
    DeletedModel.objects.create(team=registered.team, name=registered.name, last_number=registered.last_number)
    _remove(registered, list(TrainedModel.objects.filter(version__registered=registered).defer("definition")))


def _remove(record: RegisteredModel | Version, models: list[TrainedModel]) -> None:
    """A trained model goes back to its study. An imported one has no other home, and goes too."""
    try:
        record.delete()
        for model in models:
            if model.study is None:
                model.delete()
            else:
                TrainedModel.objects.filter(pk=model.pk).update(
                    name=model.study.name, published=False, valid_from=None, valid_until=None
                )
    except ProtectedError as error:
        # What holds it may belong to another team, so it is not named.
        holder = next(iter(error.protected_objects))._meta.verbose_name
        raise InputError(f"“{record}” cannot be deleted while a {holder} uses it.") from None
