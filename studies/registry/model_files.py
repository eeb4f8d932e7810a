"""Exports a stored model as a file, and registers one from a file."""

import hashlib
from collections.abc import Iterable
from datetime import date

import msgspec
from django.core.files.uploadedfile import UploadedFile
from django.db import transaction

from engine.model_file import LONGEST_NAME, MAX_BYTES, Lineage, ModelFile
from studies.models import TrainedModel
from studies.registry.models import Version
from studies.registry.services import register
from studies.registry.text import one_line
from studies.runs.lineage import lineage
from studies.teams import audit_log
from studies.teams.models import Role, Team, User
from studies.teams.scope import require_role


def write_model_file(model: TrainedModel) -> bytes:
    version = getattr(model, "version", None)
    made_from = lineage(model)
    return ModelFile(
        name=version.registered.name if version else one_line(model.name[:LONGEST_NAME]),
        notes=version.notes if version else "",
        lineage=Lineage(**made_from) if made_from else None,
        valid_from=model.valid_from,
        valid_until=model.valid_until,
        basis=model.basis,
        class_names=model.class_names,
        validation=model.validation,
        definition=model.definition,
        limits=model.limits,
    ).to_bytes()


def import_model(
    *,
    user: User,
    team: Team,
    file: "UploadedFile[bytes]",
    name: str = "",
    notes: str = "",
    tags: Iterable[str] = (),
    valid_from: date | None = None,
    valid_until: date | None = None,
) -> Version:
    """Register the file's model. What is not given comes from the file. Approvals do not travel with it."""
    require_role(user, team, Role.PLANNER)
    content = file.read(MAX_BYTES + 1)
    given = ModelFile.from_bytes(content)
    predictor, limits = given.load()
    digest = hashlib.sha256(content).hexdigest()
    name = name or given.name
    dates = {"valid_from": valid_from or given.valid_from, "valid_until": valid_until or given.valid_until}
    with transaction.atomic():
        same = Version.objects.filter(registered__team=team, registered__name__iexact=name)
        dated = {f"model__{key}": day for key, day in dates.items()}
        for pk, origin in same.filter(**dated).values_list("pk", "model__origin"):
            if origin.get("file", {}).get("sha256") == digest:
                return same.get(pk=pk)
        model = TrainedModel.objects.create(
            team=team,
            created_by=user,
            measurements=predictor.measurements,
            type=predictor.type,
            rule_count=predictor.rule_count,
            origin={"file": {"name": file.name, "sha256": digest}, "lineage": msgspec.to_builtins(given.lineage)},
            basis=given.basis,
            class_names={label: given.class_names[label] for label in predictor.classes},
            validation=given.validation,
            definition=given.definition,
            limits=limits.to_json(),
        )
        audit_log.record(team, user, "imported", file.name, f"SHA-256 {digest}")
        return register(user=user, model=model, name=name, notes=notes or given.notes, tags=tags, **dates)
