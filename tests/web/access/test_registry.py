"""The registry's routes, as a visitor, another team and each role."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from engine.learn.models.rule_model import RuleModel
from engine.voltage.transfer.model import TransferLimitModel
from studies.models import TrainedModel
from studies.registry import production, services
from studies.registry.exports import EXPORTS
from studies.registry.model_files import write_model_file
from tests.rule_models import stored_model
from tests.web.access.callers import Callers
from tests.web.conftest import SMALL_RULES, Caller
from tests.web.kinds.test_transfer_limits import SMALL
from tests.web.registry.conftest import add_version, promote

LIMIT_READS = {f"api:model-{name}" for name, each in EXPORTS.items() if each.of is TransferLimitModel}
LISTS = {"registry", "api:registered-list", "api:version-list", "api:promotion-list", "api:production-change-list"}
# By route, whose id it takes. Other teams may use the first kind once the model is published, but never the second.
SHARED_READS = {
    "registered": "registered",
    "api:registered-detail": "registered",
    "api:version-detail": "candidate",
    **dict.fromkeys(("model-rules", "model-guide", "model-guide-api"), "model"),
    **{f"api:model-{name}": "model" for name in EXPORTS if EXPORTS[name].of is RuleModel},
}
OWN_READS = {
    "api:model-model.json": "model",
    "model-register": "unregistered",
    "api:version-lineage": "candidate",
    "api:promotion-detail": "promotion",
    "api:production-change-detail": "change",
}
# By route: whose id it takes, the least role, and the body.
DEEDS = {
    "model-register": ("unregistered", "planner", {"name": "amps"}),
    "registered-describe": ("registered", "planner", {"description": "New"}),
    "registered-publish": ("registered", "approver", {"comment": "To share"}),
    "registered-unpublish": ("registered", "approver", {"comment": "Too old"}),
    "registered-delete": ("registered", "admin", {}),
    "version-request": ("candidate", "planner", {}),
    "version-notes": ("candidate", "planner", {"notes": "New"}),
    "version-delete": ("candidate", "approver", {}),
    **{
        f"{api}{name}": row
        for api in ("", "api:")
        for name, row in {
            "registered-rollback": ("registered", "approver", {"from_version": 2, "comment": "Worse"}),
            "registered-retire": ("registered", "approver", {"from_version": 2, "comment": "Too old"}),
            "promotion-approve": ("promotion", "approver", {}),
            "promotion-reject": ("promotion", "approver", {}),
            "promotion-withdraw": ("promotion", "approver", {}),
            "version-run-again": ("candidate", "planner", {}),
        }.items()
    },
}
OTHERS = {"version-compare", "api:version-compare", "api:version-resolve", "registry-import", "api:version-import"}

ROUTES = {*LISTS, *SHARED_READS, *LIMIT_READS, *OWN_READS, *DEEDS, *OTHERS}


@pytest.fixture
def things(ada):
    bob, study = (
        Caller("bob", "North", "approver"),
        ada.run("voltage_rules", ada.upload(name="Secret grid"), **SMALL_RULES),
    )
    for _ in range(2):
        promote(current := add_version(ada, "volts"), ada, bob)
    candidate = add_version(ada, "volts", TrainedModel.objects.get(pk=study["model"]))
    return {
        "bob": bob.user,
        "registered": candidate.registered,
        "current": current,
        "candidate": candidate,
        "model": candidate.model,
        "unregistered": stored_model(ada.user),
        "promotion": production.request_promotion(user=ada.user, version=candidate, reason="Secret reason"),
        "change": candidate.registered.history.first(),
    }


@pytest.mark.parametrize("published", [False, True])
def test_each_route_admits_only_those_it_should(things, published):
    services.publish(user=things["bob"], registered=things["registered"], published=published)
    callers, read, write = Callers(), *((200, 403) if published else (404, 404))

    def url(name, *owners):
        return reverse(name, args=[things[owner].pk for owner in owners])

    for name in LISTS | {"registry-import"}:
        callers.check("get", url(name), outsider=200)
    for name, owner in SHARED_READS.items():
        callers.check("get", url(name, owner), outsider=read)
    for name, owner in OWN_READS.items():
        callers.check("get", url(name, owner), outsider=write if owner == "model" else 404)
    for name, (owner, least, body) in DEEDS.items():
        ok = 302 if not name.startswith("api:") else 201 if name.endswith("again") else 200
        outsider = write if owner in ("registered", "candidate") else 404
        callers.check("post", url(name, owner), body, least=least, ok=ok, outsider=outsider)

    for name in ("registered-rollback", "registered-retire", f"registered-{'un' * published}publish"):
        callers.check("get", url(name, "registered"), least="approver", outsider=write)

    old, new = things["current"].pk, things["candidate"].pk
    callers.check("get", url("version-compare"), {"old": old, "new": new}, outsider=read)
    callers.check("get", url("api:version-compare", "current", "candidate"), outsider=read)
    callers.check("get", url("api:version-resolve"), {"reference": "North/volts@production"}, outsider=read)
    callers.check("post", url("api:promotion-list"), {"version": new}, least="planner", ok=201, outsider=write)
    body = {"model": things["unregistered"].pk, "name": "amps"}
    callers.check("post", url("api:version-list"), body, least="planner", ok=201)
    body = {"model": things["model"].pk, "name": "volts"}
    callers.check("post", url("api:version-list"), body, least="planner", ok=201, outsider=write)
    registered, version = url("api:registered-detail", "registered"), url("api:version-detail", "candidate")
    callers.check("patch", registered, {"tags": ["new"]}, least="planner", outsider=write)
    callers.check("patch", registered, {"published": True}, least="approver", outsider=write)
    callers.check("delete", registered, least="admin", ok=400, outsider=write)
    callers.check("patch", version, {"notes": "New"}, least="planner", outsider=write)
    callers.check("delete", version, least="approver", ok=204, outsider=write)

    def upload():
        return {"team": "North", "file": SimpleUploadedFile("model.json", write_model_file(things["model"]))}

    for name, ok in (("registry-import", 302), ("api:version-import", 201)):
        callers.check("post", url(name), upload, least="planner", ok=ok, outsider=400, format="multipart")


def test_a_limit_is_exported_to_other_teams_only_once_it_is_published(ada):
    model = TrainedModel.objects.get(pk=ada.run("transfer_limits", ada.upload("case9"), **SMALL)["model"])
    bob, callers = Caller("bob", "North", "approver"), Callers()
    registered = add_version(ada, "pocket", model).registered
    for published, status in (False, 404), (True, 200):
        services.publish(user=bob.user, registered=registered, published=published)
        for name in LIMIT_READS:
            callers.check("get", reverse(name, args=[model.pk]), outsider=status)


def test_lists_and_comparisons_keep_to_ones_own_teams(ada, things):
    eve = Caller("eve", "South", "admin")
    assert ["volts" in caller.get("/registry/").text for caller in (ada, eve)] == [True, False]
    for name in LISTS - {"registry"}:
        assert [caller.get(reverse(name)).json()["count"] > 0 for caller in (ada, eve)] == [True, False]
    own, theirs = add_version(eve).pk, things["current"].pk
    assert eve.get(f"/api/v1/versions/{own}/compare/{theirs}/").status_code == 404
    assert eve.get(f"/registry/compare/?old={own}&new={theirs}").status_code == 404


def test_publishing_shows_nothing_of_the_network_the_study_or_the_samples(ada, things):
    services.publish(user=things["bob"], registered=things["registered"], published=True)
    eve, model = Caller("eve", "South", "admin"), things["model"]
    urls = [reverse(name, args=[things[owner].pk]) for name, owner in SHARED_READS.items()]
    urls += [reverse(name) for name in (*LISTS, "models", "api:model-list")]
    urls += [
        reverse(name, args=[model.pk]) for name in ("model", "model-confusion", "model-assess", "api:model-detail")
    ]
    secrets = [b"Secret", b"case.m", model.study.network.uploads[0]["sha256"].encode()]
    secrets += [
        f"{record.get_absolute_url()}".encode() for record in (model.study, model.study.network, model.sample_set)
    ]
    assert all(secret in ada.get(model.get_absolute_url()).content for secret in secrets)
    for url in urls:
        response = eve.get(url)
        assert (response.status_code, [secret for secret in secrets if secret in response.getvalue()]) == (200, []), url
    assert eve.read(f"models/{model.pk}/").items() >= {"study": None, "sample_set": None}.items()
    assert eve.read(f"versions/{things['current'].pk}/compare/{things['candidate'].pk}/")["scores"] == []
    assert eve.send(f"models/{model.pk}/assess/", {"snapshots": [{}]}).status_code == 200
    services.publish(user=things["bob"], registered=things["registered"], published=False)
    assert eve.send(f"models/{model.pk}/assess/", {"snapshots": [{}]}).status_code == 404
