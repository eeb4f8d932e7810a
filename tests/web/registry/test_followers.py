"""Before a version goes into force, the registry names the monitors that cannot feed it."""

from studies.assessment.services import open_model
from studies.registry import services
from tests.small_model import NORMAL
from tests.web.monitors.conftest import small_model
from tests.web.registry.conftest import add_version, promote


def follow(caller, name, reference="volts@production"):
    return caller.send("monitors/", {"name": name, "model": reference}).json()["id"]


def test_a_request_its_approval_and_a_rollback_name_what_each_monitor_lacks(ada, bob):
    small, other = add_version(ada, model=small_model(ada)), add_version(ada)
    promote(small, ada, bob)
    desk = follow(ada, "Desk")
    ada.send(f"monitors/{desk}/snapshots/", {"snapshots": [{"time": "2024-01-01T00:00:00Z", "values": NORMAL}]})
    lacks = [name for name in open_model(other.model.key).measurements if name not in NORMAL]
    told = [{"id": desk, "name": "Desk", "lacks": lacks, "may_stop": True}]
    assert lacks

    assert "may stop answering" in ada.get(other.get_absolute_url()).text
    request = ada.send("promotions/", {"version": other.pk}).json()
    assert request["monitors"] == bob.send(f"promotions/{request['id']}/approve/").json()["monitors"] == told
    url = f"registered-models/{small.registered_id}/"
    registered = ada.read(url)
    assert (registered["monitors"], registered["monitors_after_rollback"][0]["lacks"]) == (told, [])
    assert "may be giving no answer" in ada.get(registered["page"]).text

    promote(add_version(ada, model=small_model(ada)), ada, bob)
    assert ada.read(url)["monitors_after_rollback"] == told
    assert lacks[0] in bob.get(f"{registered['page']}rollback/").text
    assert bob.send(f"{url}rollback/", {"from_version": 3}).json()["monitors"] == told


def test_no_team_learns_the_names_of_another_teams_monitors(ada, bob, eve):
    version, candidate = add_version(ada, model=small_model(ada)), add_version(ada)
    promote(version, ada, bob)
    services.publish(user=bob.user, registered=version.registered, published=True)
    follow(ada, "Northern desk")
    follow(eve, "Southern desk", "North/volts@production")
    request = ada.send("promotions/", {"version": candidate.pk}).json()
    own, other = request["monitors"]
    assert own["name"] == "Northern desk"
    assert own["lacks"]
    assert other == {"id": None, "name": None, "lacks": [], "may_stop": True}
    assert "lacks some measurements that version 2 needs." in ada.get(candidate.get_absolute_url()).text
    page = version.registered.get_absolute_url()
    assert "1 monitor of other teams follows it" in bob.get(f"{page}unpublish/").text
    for url in (page, candidate.get_absolute_url(), f"/api/v1/registered-models/{version.registered_id}/"):
        assert ["Northern desk" in caller.get(url).text for caller in (bob, eve)] == [True, False]
        assert "Southern desk" not in bob.get(url).text

    services.publish(user=bob.user, registered=version.registered, published=False)
    assert len(ada.read(f"promotions/{request['id']}/")["monitors"]) == 1
