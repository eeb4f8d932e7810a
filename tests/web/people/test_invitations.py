import pytest
from django.test import Client
from django.utils import timezone

from studies.teams.models import Invitation, User
from tests.web.conftest import Caller
from tests.web.people.conftest import PASSWORD, invitation_from, member_of


def sign_up(link, name="nina", password=PASSWORD):
    return Client().post(link, {"username": name, "password1": password, "password2": password}, follow=True)


def test_a_newcomer_joins_in_the_invited_role_and_spends_the_link(boss, client):
    link = invitation_from(boss, role="approver", note="Nina")
    assert link.split("/")[-2] not in str(Invitation.objects.values().get())
    assert "boss invites you" in client.get(link).text
    assert sign_up(link).wsgi_request.user.memberships.get().role == "approver"
    assert sign_up(link, "nora").status_code == 403
    assert client.post("/accounts/login/", {"login": "nina", "password": PASSWORD}).url == "/"
    assert [entry["action"] for entry in boss.read("audit/?search=nina")["results"]] == ["accepted", "created"]


@pytest.mark.parametrize(
    ("name", "password", "cause"),
    [("BOSS", PASSWORD, "already exists"), ("nina", "password", "too common"), ("<b>", PASSWORD, "valid username")],
)
def test_a_refused_sign_up_leaves_the_link_good(boss, name, password, cause):
    link = invitation_from(boss)
    assert cause in sign_up(link, name, password).text
    assert (User.objects.count(), Invitation.objects.count()) == (1, 1)


def test_an_existing_user_joins_a_second_team(boss):
    sam, sue = Caller("sam", "South"), Caller("sue", "South")
    assert sam.post(invitation_from(boss, role="planner")).url == "/"
    assert sue.send("invitations/accept/", {"link": invitation_from(boss)}).json()["role"] == "viewer"
    assert [team["name"] for team in sam.read("teams/")["results"]] == ["North", "South"]


def test_a_member_neither_spends_a_link_nor_gains_its_role(boss, ada):
    link = invitation_from(boss, role="admin")
    assert "already in North" in ada.post(link).text
    assert member_of(ada).role == "planner"
    assert sign_up(link).status_code == 200


@pytest.mark.parametrize("end", ["expiry", "withdrawal", "demotion", "removal"])
def test_a_link_ends_early_or_with_its_makers_role(boss, end):
    link, other = invitation_from(boss), Caller("bea", "North", "admin")
    member = f"/api/v1/members/{member_of(boss).pk}/"
    {
        "expiry": lambda: Invitation.objects.update(expires_at=timezone.now()),
        "withdrawal": lambda: other.delete(f"/api/v1/invitations/{Invitation.objects.get().pk}/"),
        "demotion": lambda: other.put(member, {"role": "planner"}, format="json"),
        "removal": lambda: other.delete(member),
    }[end]()
    assert sign_up(link).status_code == 403
    assert not User.objects.filter(username="nina").exists()
    assert other.read("invitations/")["count"] == 0


def test_a_link_cannot_be_made_to_last_for_ever(boss):
    assert "equal to 30" in boss.post(f"/teams/{member_of(boss).team_id}/invite/", {"days": 31}, follow=True).text
