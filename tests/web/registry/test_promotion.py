from datetime import timedelta

import pytest
from django.utils import timezone

from studies.models import TrainedModel
from studies.people.accounts import ensure_member
from studies.teams.models import AuditEntry
from tests.rule_models import stored_model
from tests.web.conftest import Caller
from tests.web.registry.conftest import add_version, promote

DAY = timedelta(days=1)


def ask(caller, version):
    return caller.send("promotions/", {"version": version.pk, "reason": "Winter"}).json()


def in_force(caller, version):
    return caller.read(f"registered-models/{version.registered_id}/")["production"]


def roll_back(caller, version):
    return caller.send(f"registered-models/{version.registered_id}/rollback/", {"from_version": version.number})


def operations():
    return list(AuditEntry.objects.filter(subject__contains="volts").order_by("id").values_list("actor", "action"))


def test_a_request_takes_another_approver_and_counts_once(ada, bob):
    version, cy = add_version(ada), Caller("cy", "North", "approver")
    request = ask(bob, version)
    assert ask(ada, version) == request
    refused = bob.send(f"promotions/{request['id']}/approve/")
    assert (refused.status_code, "another approver" in refused.text, in_force(ada, version)) == (403, True, None)
    answers = [cy.send(f"promotions/{request['id']}/approve/", {"comment": "Fine"}).json() for _ in range(2)]
    assert answers[0] == answers[1]
    assert answers[0].items() >= {"outcome": "approved", "requested_by": "bob", "decided_by": "cy"}.items()
    assert (in_force(ada, version), ada.read("production-changes/")["count"]) == (1, 1)
    assert operations() == [("ada", "registered"), ("bob", "asked to promote"), ("cy", "approved")]
    assert "already been approved by cy" in bob.send(f"promotions/{request['id']}/reject/").text
    assert "already in production" in ask(ada, version)["detail"]


@pytest.mark.parametrize(("role", "status"), [("viewer", 200), ("planner", 200), ("approver", 403), ("admin", 403)])
def test_an_approver_may_approve_their_own_only_if_nobody_else_could(eve, bob, role, status):
    first, second = add_version(eve), add_version(eve)
    assert eve.send(f"promotions/{ask(eve, first)['id']}/approve/").status_code == 200
    colleague = ensure_member("vic", "South", role).user
    approval = f"promotions/{ask(eve, second)['id']}/approve/"
    assert ("Waiting for your approval" in eve.get("/").text) == (status == 200)
    assert eve.send(approval).status_code == status
    colleague.is_active = False
    colleague.save()
    assert eve.send(approval).status_code == 200


def test_home_shows_a_request_to_those_who_can_approve_it_and_its_rejection_to_who_asked(ada, bob, eve):
    version = add_version(ada)
    request = ask(ada, version)["id"]
    assert ["volts@1" in caller.get("/").text for caller in (ada, bob, eve)] == [False, True, False]
    bob.send(f"promotions/{request}/reject/", {"comment": "Audit it first"})
    bob.patch(f"/api/v1/registered-models/{version.registered_id}/", {"published": True}, format="json")
    pages = ["/", version.get_absolute_url(), version.registered.get_absolute_url()]

    def shown(caller):
        return ["bob rejected" in caller.get(page).text for page in pages]

    assert [shown(caller) for caller in (ada, bob, eve)] == [[True] * 3, [False, True, True], [False] * 3]
    ask(ada, add_version(ada))
    assert shown(ada) == [False, True, False]


def test_a_page_insists_on_a_reason_and_rest_keeps_one_if_it_is_given(ada, bob):
    versions = [add_version(ada) for _ in range(2)]
    for version in versions:
        promote(version, ada, bob)
    page, logged = versions[0].registered.get_absolute_url(), operations()
    for step in ("rollback/", "retire/", "publish/"):
        assert "Give a reason" in bob.post(page + step, {"from_version": 2, "comment": " "}, follow=True).text
    assert operations() == logged
    url = f"/api/v1/registered-models/{versions[0].registered_id}/"
    bob.patch(url, {"published": True, "comment": "For the South"}, format="json")
    assert bob.patch(url, {"published": False}, format="json").json()["published"] is False
    log = [(entry["action"], entry["detail"]) for entry in ada.read("audit/")["results"][:2]]
    assert log == [("unpublished", ""), ("published", "For the South")]


def test_a_closed_request_cannot_be_approved_but_can_be_made_again(ada, bob):
    version = add_version(ada)
    for caller, operation in ((ada, "withdraw"), (bob, "reject")):
        request = ask(ada, version)["id"]
        assert caller.send(f"promotions/{request}/{operation}/").status_code == 200
        assert bob.send(f"promotions/{request}/approve/").status_code == 400
    assert [each["outcome"] for each in ada.read("promotions/")["results"]] == ["rejected", "withdrawn"]
    assert (ada.read("promotions/?outcome=pending")["count"], in_force(ada, version)) == (0, None)


def test_rollbacks_go_back_one_step_each_and_a_second_click_does_nothing(ada, bob):
    one, two, three, four = (add_version(ada) for _ in range(4))
    for version in (one, two, three):
        promote(version, ada, bob)
    assert roll_back(bob, three).json()["production"] == 2
    assert "volts@2 is in production now" in roll_back(bob, three).json()["detail"]
    promote(four, ada, bob)
    assert [roll_back(bob, version).json()["production"] for version in (four, two)] == [2, 1]
    assert "No version was in production before" in roll_back(bob, one).text
    assert bob.send(f"registered-models/{one.registered_id}/retire/", {"from_version": 1}).json()["production"] is None
    history = ada.read(f"production-changes/?registered_model={one.registered_id}")["results"]
    assert [change["number"] for change in reversed(history)] == [1, 2, 3, 2, 4, 2, 1, None]
    assert (operations().count(("bob", "rolled back")), operations()[-1]) == (3, ("bob", "retired"))


def test_a_version_goes_into_production_only_within_its_dates(ada, bob):
    today = timezone.localdate()
    assert "was valid only until" in ask(ada, add_version(ada, valid_until=today - DAY))["detail"]
    early = ask(ada, add_version(ada, valid_from=today + DAY))
    assert "is valid only from" in bob.send(f"promotions/{early['id']}/approve/").text
    assert ada.read(f"promotions/{early['id']}/")["outcome"] == "pending"
    lapsing, later = add_version(ada, valid_from=today, valid_until=today), add_version(ada)
    for version in (lapsing, later):
        promote(version, ada, bob)
    TrainedModel.objects.filter(pk=lapsing.model_id).update(valid_until=today - DAY)
    assert ("was valid only until" in roll_back(bob, later).text, in_force(ada, later)) == (True, 4)


def test_registering_twice_gives_one_version_that_cannot_change(ada):
    body = {"model": stored_model(ada.user).pk, "name": "volts", "valid_until": "2099-01-31", "tags": ["Winter"]}
    first, again = (ada.send("versions/", body).json() for _ in range(2))
    assert (first, first["reference"]) == (again, "volts@1")
    assert ada.read(f"models/{body['model']}/").items() >= {"valid_until": "2099-01-31", "version": first["id"]}.items()
    for change in ({"name": "amps"}, {"valid_until": None}):
        assert "already registered as volts@1" in ada.send("versions/", body | change).text
    assert [each["tags"] for each in ada.read("registered-models/")["results"]] == [["winter"]]
    url = f"/api/v1/versions/{first['id']}/"
    assert ada.patch(url, {"valid_until": None}, format="json").status_code == 400
    changed = ada.patch(url, {"notes": "Seen"}, format="json").json()
    assert changed == first | {"notes": "Seen", "revision": changed["revision"]}


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"name": " "}, "blank"),
        ({"name": "two\nlines"}, "one line"),
        ({"tags": ["a,b"]}, "comma"),
        ({"valid_from": "2030-02-01", "valid_until": "2030-01-01"}, "before it starts"),
        ({"valid_from": "01/02/2030"}, "YYYY-MM-DD"),
        ({"note": "x"}, "Unknown"),
    ],
)
def test_a_bad_registration_is_explained(ada, fault, message):
    response = ada.send("versions/", {"model": stored_model(ada.user).pk, "name": "volts"} | fault)
    assert (response.status_code, message in response.text, ada.read("registered-models/")["count"]) == (400, True, 0)


def test_only_what_is_not_in_use_can_be_deleted_and_numbers_are_not_reused(ada, bob):
    boss, (one, two, three) = Caller("boss", "North", "admin"), (add_version(ada) for _ in range(3))
    url = f"/api/v1/registered-models/{one.registered_id}/"
    for version in (one, two):
        promote(version, ada, bob)
    assert "stays on record" in bob.delete(f"/api/v1/versions/{one.pk}/").text
    assert bob.delete(f"/api/v1/versions/{three.pk}/").status_code == 204
    assert add_version(ada).number == 4
    assert "out of production first" in boss.delete(url).text
    bob.post(f"{url}retire/", {"from_version": 2}, format="json")
    assert boss.delete(url).status_code == 204
    assert (ada.read("versions/")["count"], operations()[-1]) == (0, ("boss", "deleted"))
