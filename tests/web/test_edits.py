"""The guard against lost edits, on every page and call that changes a shared record."""

from dataclasses import dataclass
from urllib.parse import urlsplit

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import URLResolver, get_resolver, resolve, reverse

from studies.people.accounts import ensure_member
from studies.registry import production, services
from tests.small_model import V1, V2
from tests.web.conftest import Caller
from tests.web.faults import LINE, add_event, stored_locator
from tests.web.forms import form_with, forms_of
from tests.web.monitors.conftest import put_in_production
from tests.web.registry.conftest import add_version, promote

# The routes that take a POST and overwrite nothing: each makes, deletes or starts something, or only answers.
NOT_EDITS = """
    assess model-assess model-audit model-register registry-import network-upload dynamic-data-add dynamic-data-delete
    network-master variant-new study-run-again study-plan-variant
    network-delete study-new samples-study-new study-cancel study-resume study-delete sample-set-upload
    sample-set-columns sample-set-again sample-set-delete contingency-list-new contingency-list-delete fault-event-new
    fault-event-simulate fault-event-delete monitor-new monitor-replay monitor-delete replay-delete registered-delete
    version-request version-run-again version-delete teams team-invite invitation invitation-withdraw member-remove
    member-reset-link password-reset sign-in-link sso-start sso-disconnect token-new token-revoke
    monitor-alarms webhook-test webhook-secret webhook-delete series-upload series-delete
    monitor-cases monitor-retrain livecase-actions
"""
NOT_EDITING_ACTIONS = (
    "create destroy assess assess_by_name estimate cancel resume import_file run_again reject withdraw"
)
NOT_EDITING_ACTIONS += " retrain find_actions"
NOT_EDITING_ACTIONS += " send_test renew_secret"
NOT_EDITING_ACTIONS += " reset_link accept start master preview variants"


def routes(patterns):
    for pattern in patterns:
        yield from routes(pattern.url_patterns) if isinstance(pattern, URLResolver) else [pattern]


def is_guarded(view):
    return getattr(view, "is_guarded", False)


def test_every_route_that_edits_has_the_guard(rf):
    pages = set()
    actions = set()
    for route in routes(get_resolver().url_patterns):
        view = route.callback
        if hasattr(view, "actions"):
            changing = {action for method, action in view.actions.items() if method not in ("get", "head")}
            actions |= changing - set(view.cls.edits)
        elif (
            view.__module__.startswith("frontend.") and not is_guarded(view) and "POST" in view(rf.trace("/"))["Allow"]
        ):
            pages.add(route.name)
    assert pages - set(NOT_EDITS.split()) == set(), "Decorate these with frontend.views.edits.edits."
    assert actions - set(NOT_EDITING_ACTIONS.split()) == set(), "Add these to their viewsets' `edits`."


@pytest.fixture
def ada(db):
    return Caller("ada", "North", "admin")


@pytest.fixture
def bob(db):
    return Caller("bob", "North", "admin")


def monitor(ada):
    put_in_production(ada)
    pk = ada.send("monitors/", {"name": "Desk", "model": "volts@production"}).json()["id"]
    return reverse("monitor-settings", args=[pk]), f"monitors/{pk}/"


def event(ada):
    made = add_event(ada, stored_locator(ada).pk)
    return urlsplit(made["page"]).path, f"fault-events/{made['id']}/"


def outage_list(ada):
    pk = ada.send("contingency-lists/", {"network": ada.upload()["id"], "outages": ["gen.2-1"]}).json()["id"]
    return reverse("contingency-list-edit", args=[pk]), f"contingency-lists/{pk}/"


def registered(ada):
    model = add_version(ada).registered
    return model.get_absolute_url(), f"registered-models/{model.pk}/"


def version(ada):
    made = add_version(ada)
    return made.get_absolute_url(), f"versions/{made.pk}/"


def team(ada):
    north = ada.user.memberships.get().team
    return north.get_absolute_url(), f"teams/{north.pk}/"


def member(ada):
    first = ensure_member("abe", "North", "viewer")
    return first.team.get_absolute_url(), f"members/{first.pk}/"


@dataclass
class Edit:
    make: object
    name: str
    theirs: str
    mine: str
    method: str = "patch"
    stored: object = str

    def __str__(self):
        return f"{self.make.__name__}-{self.name}"


EDITS = [
    Edit(monitor, "stale_after_s", "120", "300", stored=int),
    Edit(event, "confirmed_line", LINE, "head"),
    Edit(event, "note", "A branch", "A <b>fox</b>"),
    Edit(event, "name", "Ticket 7", "Ticket 8"),
    Edit(outage_list, "outages", "gen.3-1", "gen.6-1", stored=lambda text: [text]),
    Edit(outage_list, "name", "Winter", "Summer"),
    Edit(registered, "description", "Theirs", "Mine"),
    Edit(registered, "tags", "north", "south", stored=lambda text: [text]),
    Edit(version, "notes", "Theirs", "Mine"),
    Edit(team, "name", "East", "West", "put"),
    Edit(member, "role", "planner", "approver", "put"),
]


@pytest.mark.parametrize("edit", EDITS, ids=str)
def test_an_older_tab_is_refused_told_who_and_keeps_what_was_typed(ada, bob, edit):
    page, resource = edit.make(ada)
    older, newer = (form_with(caller, page, edit.name) for caller in (ada, bob))
    assert [newer.send(**{edit.name: edit.theirs}).status_code for _ in range(2)] == [302, 302]
    bob.get(page)

    refused = older.send(**{edit.name: edit.mine})
    assert (refused.status_code, "was changed by bob at" in refused.text) == (409, True)
    assert 'role="status"' not in refused.text
    assert ada.read(resource)[edit.name] == edit.stored(edit.theirs)
    assert form_with(ada, refused, edit.name).send().status_code == 302
    assert ada.read(resource)[edit.name] == edit.stored(edit.mine)


@pytest.mark.parametrize("edit", EDITS, ids=str)
def test_over_rest_the_revision_is_optional(ada, bob, edit):
    resource = edit.make(ada)[1]
    seen = {"revision": ada.read(resource)["revision"]}

    def send(caller, text, **more):
        return getattr(caller, edit.method)(f"/api/v1/{resource}", {edit.name: edit.stored(text)} | more, format="json")

    first, repeat = (send(bob, edit.theirs, **seen) for _ in range(2))
    assert (first.status_code, repeat.status_code) == (200, 200)
    assert first.json()["revision"] == ada.read(resource)["revision"] != seen["revision"]
    refused = send(ada, edit.mine, **seen)
    assert (refused.status_code, f"{edit.name} was changed by bob" in refused.text) == (409, True)
    assert ada.read(resource)[edit.name] == edit.stored(edit.theirs)
    assert send(ada, edit.mine).json()[edit.name] == edit.stored(edit.mine)


def test_every_form_of_a_guarded_page_states_its_revision(ada, bob):
    pages = [make(ada)[0] for make in (monitor, event, outage_list, version, team)]
    one, two, three = (add_version(ada, "amps") for _ in range(3))
    for each in (one, two):
        promote(each, ada, bob)
    production.request_promotion(user=bob.user, version=three)
    found = set()
    pages += [f"{one.registered.get_absolute_url()}{step}" for step in ("", "rollback/", "retire/", "publish/")]
    shared = add_version(ada, "watts").registered
    services.publish(user=ada.user, registered=shared, published=True)
    for page in [*pages, reverse("registered-unpublish", args=[shared.pk])]:
        for form in forms_of(ada, page):
            if is_guarded((route := resolve(form.action)).func):
                assert form["revision"], route.url_name
                found.add(route.url_name)
    guarded = {route.name for route in routes(get_resolver().url_patterns) if is_guarded(route.callback)}
    assert guarded - found == {"promotion-reject", "promotion-withdraw"}  # They share a view with the approval.


def test_a_colleagues_change_to_another_field_is_kept_and_so_is_an_uploaded_tag_map(ada, bob):
    page, resource = monitor(ada)
    older = form_with(ada, page, "tags")
    form_with(bob, page, "tags").send(keep_days="3")
    refused = older.send(name="Mine", file=SimpleUploadedFile("tags.csv", f"tag,measurement\nKV,{V1}".encode()))
    form_with(ada, refused, "tags").send()
    saved = ada.read(resource)
    assert (saved["name"], saved["keep_days"], saved["tags"][0]["tag"]) == ("Mine", 3, "KV")


def test_a_form_refused_for_a_slip_stays_as_old_as_it_was(ada, bob):
    page, resource = monitor(ada)
    older = form_with(ada, page, "tags")
    form_with(bob, page, "tags").send(tags=f"tag,measurement\nKV,{V2}")
    slipped = older.send(keep_days="0")
    refused = form_with(ada, slipped, "tags").send(keep_days="2")
    assert (slipped.status_code, refused.status_code) == (400, 409)
    assert form_with(ada, refused, "tags")["tags"] == f"tag,measurement,sign,scale\nKV,{V2},1,1\n"
    assert ada.read(resource)["keep_days"] == 7


def test_sensors_entered_in_an_older_tab_do_not_undo_a_colleagues(ada, bob):
    page, resource = event(ada)
    older = form_with(ada, page, "indicator.l4")
    form_with(bob, page, "indicator.l4").send(**{"indicator.l4": "0"})
    refused = older.send()
    assert (refused.status_code, form_with(ada, refused, "indicator.l4").send().status_code) == (409, 302)
    assert ada.read(resource)["snapshot"]["indicator.l4"] == 0


def test_an_approval_does_not_replace_a_version_that_its_approver_has_not_seen(ada, bob):
    one, two = (add_version(ada) for _ in range(2))
    page, resource = one.registered.get_absolute_url(), f"registered-models/{one.registered_id}/"
    planner = Caller("pam", "North", "planner")
    production.request_promotion(user=planner.user, version=one)
    older = form_with(ada, page, "comment")
    request = production.request_promotion(user=planner.user, version=two)
    bob.send(f"promotions/{request.pk}/approve/")

    refused = older.send(comment="Agreed")
    assert all(words in refused.text for words in ("changed by bob", "volts@2", "Agreed"))
    assert (ada.read(resource)["production"], ada.read("promotions/?outcome=pending")["count"]) == (2, 1)
    form_with(ada, refused, "comment").send()
    assert ada.read(resource)["production"] == 1


def test_a_double_click_on_roll_back_is_one_step_and_no_error(ada, bob):
    versions = [add_version(ada) for _ in range(3)]
    for each in versions:
        promote(each, ada, bob)
    page = reverse("registered-rollback", args=[versions[0].registered_id])
    older, newer = (form_with(each, page, "comment") for each in (ada, bob))
    for _ in range(2):
        shown = bob.get(newer.send(comment="Worse").url).text
        assert ("volts@2 is now in production" in shown, "Nothing was changed" in shown) == (True, False)
    assert "bob changed that at" in ada.get(older.send(comment="Worse").url).text


def test_a_change_that_came_another_way_is_guarded_and_blamed_on_nobody(ada, bob):
    page, _ = registered(ada)
    form_with(bob, page, "tags").send(tags="north")
    older = form_with(ada, page, "tags")
    add_version(ada, tags=["winter"])
    refused = older.send(description="Mine")
    assert (refused.status_code, "changed by" in refused.text) == (409, False)
