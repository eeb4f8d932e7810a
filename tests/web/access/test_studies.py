"""The routes of networks, studies and models, as a visitor, another team, a viewer and a planner."""

import pytest
from django.test import Client
from django.urls import reverse

from frontend.views.accounts import sign_in_path
from studies.teams.accounts import first_user
from studies.teams.models import ApiToken
from tests.web.conftest import SMALL_RULES, Caller

PUBLIC = {
    "health",
    "schema",
    "api-docs",
    "sign-in-link",
    "account_login",
    "account_logout",
    "account_signup",
    "account_inactive",
}
LISTS = {
    "home",
    "networks",
    "studies",
    "models",
    "api:network-list",
    "api:study-list",
    "api:sample-set-list",
    "api:model-list",
}
OWN = {"network-upload", "account_change_password", "account_set_password"}
# By route: whose id it takes, and its other arguments.
READS = {
    "network": ["network"],
    "network-diagram": ["network"],
    "network-progress": ["network"],
    "network-table": ["network", "buses"],
    "study-new": ["network", "voltage_rules"],
    "study": ["study"],
    "study-figure": ["study", "curves"],
    "study-progress": ["study"],
    "study-table": ["study", "rules"],
    "model": ["model"],
    "model-tree": ["model"],
    "model-confusion": ["model"],
    "api:network-detail": ["network"],
    "api:network-table": ["network", "buses"],
    "api:study-detail": ["study"],
    "api:study-table": ["study", "rules"],
    "api:sample-set-detail": ["sample_set"],
    "api:sample-set-samples": ["sample_set"],
    "api:model-detail": ["model"],
}
WRITES = {
    "study-new": ["network", "power_flow"],
    "study-cancel": ["study"],
    "api:study-cancel": ["study"],
    "study-delete": ["study"],
    "network-delete": ["network"],
}

ROUTES = {*PUBLIC, *LISTS, *OWN, *READS, *WRITES, "api:model-assess"}


@pytest.fixture
def ids(ada):
    network = ada.upload(name="Secret grid")
    study = ada.run("voltage_rules", network, **SMALL_RULES)
    return {"network": network["id"], "study": study["id"], "model": study["model"], "sample_set": study["sample_set"]}


def test_each_route_admits_only_those_it_should(ada, ids):
    outsider, viewer = Caller("eve", "South", "admin"), Caller("vic", "North", "viewer")
    for method, routes in (("get", READS), ("post", WRITES)):
        for name, (owner, *rest) in routes.items():
            url, api = reverse(name, args=[ids[owner], *rest]), name.startswith("api:")
            anonymous, other, reader, planner = (
                getattr(caller, method)(url) for caller in (Client(), outsider, viewer, ada)
            )
            assert anonymous.status_code == 401 if api else "/accounts/login/" in anonymous.url, name
            assert (other.status_code, reader.status_code) == (404, 200 if method == "get" else 403), name
            assert planner.status_code == (200 if api or method == "get" else 302), name


def test_lists_show_only_ones_own_teams(ada, ids):
    outsider = Caller("eve", "South", "admin")
    for name in LISTS:
        assert ("Secret grid" in ada.get(reverse(name)).text, "Secret grid" in outsider.get(reverse(name)).text) == (
            True,
            False,
        )
    assert {Client().get(reverse(name)).status_code for name in LISTS | OWN} == {302, 401}


def test_ids_in_bodies_and_queries_are_scoped_too(ids):
    outsider, viewer = Caller("eve", "South", "admin"), Caller("vic", "North", "viewer")
    for caller, status in ((outsider, 404), (viewer, 403)):
        assert caller.start("power_flow", {"id": ids["network"]}).status_code == status
        assert caller.delete(f"/api/v1/studies/{ids['study']}/").status_code == status
    assert [
        caller.send(f"models/{ids['model']}/assess/", {"snapshots": []}).status_code for caller in (outsider, viewer)
    ] == [404, 200]
    assert (
        outsider.get(f"/networks/{outsider.upload()['id']}/new-study/voltage_rules/?like={ids['study']}").status_code
        == 404
    )
    assert "not in this team" in outsider.post("/api/v1/networks/", {"team": "North"}).text


def test_the_first_account_has_no_password_and_its_link_works_once(db):
    user = first_user()
    assert not user.has_usable_password()
    link = sign_in_path(user)
    assert Client().get(link[:-3] + "xx/").status_code == 403
    assert Client().get(link, follow=True).wsgi_request.user == user
    assert Client().get(link).status_code == 403


def test_sign_up_is_closed(client, django_user_model):
    response = client.post(
        "/accounts/signup/", {"username": "eve", "password1": "a long phrase", "password2": "a long phrase"}
    )
    assert "Sign-up is closed" in response.text
    assert not django_user_model.objects.exists()


def test_a_password_can_be_set_and_used(ada, client):
    ada.post("/accounts/password/set/", {"password1": "a long phrase", "password2": "a long phrase"})
    assert client.post("/accounts/login/", {"login": "ada", "password": "wrong"}).status_code == 200
    assert client.post("/accounts/login/", {"login": "ada", "password": "a long phrase"}).url == "/"


def test_tokens_are_stored_only_as_hashes(ada, client):
    assert (
        client.get("/api/v1/networks/", HTTP_AUTHORIZATION=f"Bearer {ApiToken.objects.get().digest}").status_code == 401
    )
