"""Fills the registry quickly. The benchmark uses this too."""

import uuid
from copy import copy

from django.utils import timezone

from studies.models import TrainedModel
from studies.registry.models import ProductionChange, Promotion, RegisteredModel, Tag, Version


def fill(model, user, names, versions_each, *, published=False):
    """Copies of a trained model. Each name has two tags, and every version has been approved in its turn."""
    first = RegisteredModel.objects.count()
    owner = {"team": model.team, "created_by": user, "published": published, "last_number": versions_each}
    for registered in RegisteredModel.objects.bulk_create(
        RegisteredModel(name=f"area-{first + number}", **owner) for number in range(names)
    ):
        copies = [copy(model) for _ in range(versions_each)]
        for number, each in enumerate(copies, 1):
            each.pk, each.key, each.study, each.sample_set = None, uuid.uuid4(), None, None
            each.name, each.published = f"{registered}@{number}", published
        versions = Version.objects.bulk_create(
            Version(registered=registered, number=number, model=each, created_by=user, notes=f"Week {number}")
            for number, each in enumerate(TrainedModel.objects.bulk_create(copies, batch_size=100), 1)
        )
        approval = {"state": "approved", "requested_by": user, "decided_by": user, "decided_at": timezone.now()}
        Promotion.objects.bulk_create(Promotion(version=version, **approval) for version in versions)
        ProductionChange.objects.bulk_create(
            ProductionChange(registered=registered, action="promoted", version=version, actor=user)
            for version in versions
        )
        Tag.objects.bulk_create(Tag(registered=registered, name=name) for name in ("voltage", f"t{registered.pk % 9}"))
        registered.production = versions[-1]
        registered.save()
    return registered


def lists(registered):
    api = ("registered-models/", "versions/", "versions/?search=week+1&tag=voltage", "versions/?in_production=true")
    api += ("models/", "promotions/", "production-changes/")
    pages = ("/registry/", "/registry/?search=area+volt&ordering=name", f"/registry/{registered}/", "/models/")
    return [*pages, *(f"/api/v1/{path}" for path in api)]
