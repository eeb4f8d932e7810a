"""Feeds that send only changes, that freeze, that spell names in their own way, or whose clocks are wrong."""

import json
import random

import pytest

from studies.monitors import feeds, services
from studies.monitors.coverage import lacking
from studies.monitors.models import Delivery, Monitor, Reading, Webhook
from studies.registry.models import RegisteredModel
from tests.small_model import NORMAL, V1, V2, Q
from tests.web.monitors.conftest import put_in_production, small_model
from tests.web.monitors.test_monitors import TAGS, change, now, post, replay

WHOLE = {"RIVER.KV": 125, V2: 1.0, "U1.MVAR": -20}


@pytest.fixture
def monitor(ada, version, clock):
    return ada.send("monitors/", {"name": "North grid", "model": "volts", "tags": TAGS}).json()


@pytest.fixture
def partial(ada, monitor):
    return change(ada, monitor, keep_values_s=300).json()


@pytest.fixture
def send(ada, monitor, clock):
    def after(seconds, values):
        clock.wait(seconds)
        return post(ada, monitor, (0, values)).json()["results"][0]

    return after


def test_changes_give_the_same_results_as_whole_snapshots(ada, partial):
    whole = ada.send("monitors/", {"name": "Whole", "model": "volts", "tags": TAGS}).json()
    draw, standing, changes, snapshots = random.Random(2), dict(WHOLE), [(50, WHOLE)], [(50, WHOLE)]
    choices = {"RIVER.KV": [95, 106, 125, None], "U1.MVAR": [-20, -90, {"value": -20, "quality": "bad"}], V2: [0.85, 1]}
    for age in range(49, 0, -1):
        name = draw.choice(list(choices))
        standing[name] = draw.choice(choices[name])
        changes.append((age, {draw.choice([name, name.swapcase()]): standing[name]}))
        snapshots.append((age, dict(standing)))
    expected = post(ada, whole, *snapshots).json()["results"]
    newest_first = [post(ada, partial, *changes[at : at + 10][::-1]).json()["results"] for at in range(0, 50, 10)]
    assert [each for results in newest_first for each in results[::-1]] == expected
    assert len({each["state"] for each in expected}) >= 4


def test_each_value_expires_by_itself(partial, send):
    send(0, WHOLE | {"branch.1-2-1.status": 1})
    assert send(300, {V2: 1.0, "U1.MVAR": -20})["state"] == "clear"
    expired = send(1, {})
    assert expired["state"] == "declined"
    assert expired["result"]["warnings"][0].startswith("Not sent for 5 min, so counted as missing: ")
    assert send(1, {"RIVER.KV": 125})["state"] == "caution"
    assert send(1, {"branch.1-2-1.status": 1})["state"] == "clear"


def test_a_flag_stands_until_it_changes_or_expires(partial, send):
    steps = [WHOLE, {"RIVER.KV.q": "bad"}, {"RIVER.KV": 124}, {"RIVER.KV.q": "good"}]
    assert [send(1, values)["state"] for values in steps] == ["clear", "declined", "declined", "clear"]
    assert send(301, WHOLE)["state"] == "declined"


def test_a_late_change_counts_unless_it_is_replaced_and_a_repeat_changes_nothing(ada, partial):
    batch = (20, WHOLE), (5, {V2: 0.99})
    post(ada, partial, *batch)
    post(ada, partial, *batch)
    post(ada, partial, (10, {V2: 0.7}))
    assert (now(ada, partial)["state"], Reading.objects.count()) == ("clear", 2)
    post(ada, partial, (10, {"RIVER.KV": 90}))
    assert now(ada, partial)["state"] == "severe"


def test_a_value_stamped_ahead_does_not_hide_a_later_change(ada, partial, send):
    post(ada, partial, (-25, WHOLE))
    send(1, {"RIVER.KV": 90})
    assert now(ada, partial)["state"] == "severe"


def test_a_measurements_own_name_replaces_its_tags_earlier_value(partial, send):
    steps = [WHOLE, {V1: 0.75}, {"RIVER.KV": 125, V1: 0.75}]
    assert [send(1, values)["state"] for values in steps] == ["clear", "severe", "clear"]


def test_changes_are_held_while_no_version_is_in_force(partial, send, version):
    send(0, WHOLE)
    RegisteredModel.objects.update(production=None)
    send(1, {"river.kv": 90})
    RegisteredModel.objects.update(production=version)
    assert send(1, {})["state"] == "severe"


def test_two_posts_at_once_lose_neither_change(ada, partial, send, clock):
    send(0, WHOLE)
    slower = services.monitors_of(ada.user).get()
    assert slower.feed
    send(1, {"RIVER.KV": 90})
    clock.wait(1)
    snapshots = [{"time": clock.now.isoformat(), "values": {V2: 0.99}}]
    assert services.post_snapshots(user=ada.user, monitor=slower, snapshots=snapshots)[0].state == "severe"


def test_what_is_held_is_bounded(ada, partial, send, monkeypatch):
    monkeypatch.setattr(feeds, "MAX_HELD", 4)
    monkeypatch.setattr(feeds, "MAX_MERGED", 8)
    send(0, WHOLE)
    assert "at most 4 values" in post(ada, partial, (0, {"a": 1, "b": 2})).text
    assert "at most 2 snapshots" in post(ada, partial, *[(0, {})] * 3).text
    assert "500 characters" in post(ada, partial, (0, {"a" * 501: 1})).text
    assert send(1, {"RIVER.KV": "1" * 1000})["state"] == "declined"


@pytest.mark.parametrize("junk", ["NaN", '{"value": NaN}', "-Infinity", "[1]", '"\\u0000"'])
def test_junk_replaces_the_value_before_it(ada, partial, send, clock, junk):
    send(0, WHOLE)
    body = f'{{"snapshots": [{{"time": "{clock.now.isoformat()}", "values": {{"RIVER.KV": {junk}}}}}]}}'
    assert ada.post(f"/api/v1/monitors/{partial['id']}/snapshots/", body, content_type="application/json").json()[
        "results"
    ]
    assert send(1, {})["state"] == "declined"


def test_a_feed_in_which_nothing_moves_is_flagged_live_and_in_a_replay(ada, monitor, send):
    assert [send(300, NORMAL)["state"] for _ in range(2)] == ["clear", "clear"]
    frozen = send(300, NORMAL | {"branch.1-2-1.status": 1})
    assert (frozen["state"], "may be frozen" in frozen["result"]["warnings"][0]) == ("caution", True)
    assert send(1, NORMAL | {Q: 20.01})["state"] == "clear"
    rows = "".join(f"\n2020-01-01 00:{minute:02},0.98,1,20" for minute in (0, 5, 10))
    made = replay(ada, monitor, f"time,{V1},{V2},{Q}{rows}").json()
    assert [step["state"] for step in ada.read(f"replays/{made['id']}/steps/")["results"]][1:] == ["clear", "caution"]


def test_steady_statuses_and_a_regulated_bus_are_not_frozen(send):
    states = {send(600, NORMAL | {Q: 20 + step, "branch.1-2-1.status": 1})["state"] for step in range(4)}
    assert states == {"clear"}


@pytest.mark.parametrize("settings_", [{"keep_values_s": 900}, {"frozen_after_s": 0}])
def test_a_feed_of_changes_may_repeat_itself_and_the_check_can_be_turned_off(ada, monitor, send, settings_):
    change(ada, monitor, **settings_)
    assert {send(600, NORMAL)["state"] for _ in range(4)} == {"clear"}


def test_names_match_in_any_letter_case_and_the_exact_one_stands(ada, monitor, send):
    assert send(1, {"river.kv": 90, V2.upper(): 1, "u1.Mvar": -20})["state"] == "severe"
    assert send(1, WHOLE | {"river.kv": 90})["state"] == "clear"
    assert send(1, {"river.kv": 125, "River.KV.q": "bad", V2: 1, Q: 20})["state"] == "declined"
    change(ada, monitor, tags=[{"tag": "Va", "measurement": V1}, {"tag": "VA", "measurement": V2}])
    assert send(1, {"Va": 0.98, "VA": 1, Q: 20})["state"] == "clear"
    assert send(1, {"va": 0.98, Q: 20})["state"] == "declined"


def test_a_misspelt_measurement_is_named_when_it_is_saved(ada, monitor):
    assert monitor["warnings"] == []
    (warning,) = change(ada, monitor, tags=[{"tag": "KV", "measurement": "bus.1.vm_p"}]).json()["warnings"]
    assert f"bus.1.vm_p (is it {V1}?)" in warning
    page = f"{monitor['page']}settings/"
    typed = {"tags": "tag,measurement\nKV,bus.1.vm_p\n\nQ,gen.1-1.mvar"}
    (error,) = ada.post(page, typed).context["errors"]
    assert error == f"Row 4 of the tag map: “gen.1-1.mvar” is not a measurement that volts@1 knows. Is it {Q}?"
    assert len(now(ada, monitor)["tags"]) == 1
    saved = ada.post(page, typed | {"keep_unknown": "on"}, follow=True)
    assert f"gen.1-1.mvar (is it {Q}?) for the tag Q." in saved.text
    assert ada.post(page, typed | {"name": "Renamed"}).status_code == 302


@pytest.mark.parametrize("was_right", [False, True])
def test_a_clock_that_is_behind_is_named_as_the_cause(ada, monitor, clock, was_right):
    if was_right:
        post(ada, monitor, (0, NORMAL))
        clock.wait(90)
        assert "No snapshot for" in ada.get(monitor["page"]).text
    (warning,) = post(ada, monitor, (5 * 3600, NORMAL)).json()["warnings"]
    assert "was stamped 5.0 h earlier. Check the feed's clock" in warning
    assert (now(ada, monitor)["state"], now(ada, monitor)["warnings"]) == ("stale", [warning])
    page = ada.get(monitor["page"]).text
    assert ("stamped 5.0 h earlier" in page, "No snapshot for" in page) == (True, False)
    assert post(ada, monitor, (0, NORMAL)).json()["warnings"] == []


def alarms_of(monitor):
    return [
        body for (body,) in Delivery.objects.filter(webhook__monitor=monitor["id"]).order_by("id").values_list("body")
    ]


@pytest.fixture
def listening(monitor):
    Webhook.objects.create(monitor_id=monitor["id"], url="http://127.0.0.1/", secret="")


def test_a_wrong_clock_at_a_monitor_that_is_stale_already_raises_one_alarm(ada, monitor, clock, listening):
    post(ada, monitor, (0, NORMAL))
    for _ in range(3):
        clock.wait(90)
        post(ada, monitor, (5 * 3600, NORMAL))
    live, stale, wrong_clock = alarms_of(monitor)
    assert (live["data"]["snapshot"]["class_name"], stale["data"]["state"]) == ("Normal", "stale")
    assert (wrong_clock["type"], wrong_clock["data"]["offset_s"]) == ("monitor.clock", -5 * 3600)
    assert wrong_clock["data"]["summary"].startswith("Snapshots arrive, but are stamped 5.0 h ago.")
    assert "The time zone is the likely cause" in wrong_clock["data"]["summary"]
    clock.wait(600)
    assert "Snapshots arrive" not in ada.get(monitor["page"]).text + ada.get("/monitors/").text


def test_a_clock_that_is_ahead_is_refused_and_named(ada, monitor, listening):
    assert [post(ada, monitor, (-400, NORMAL)).status_code for _ in range(2)] == [400, 400]
    (alarm,) = alarms_of(monitor)
    (warning,) = now(ada, monitor)["warnings"]
    assert warning.endswith("stamped 7 min later, so it was refused. Check the feed's clock and time zone.")
    assert (alarm["type"], now(ada, monitor)["state"]) == ("monitor.clock", "waiting")
    post(ada, monitor, (0, NORMAL))
    assert (now(ada, monitor)["state"], now(ada, monitor)["warnings"]) == ("clear", [])


def test_history_that_is_filled_in_is_no_fault_of_the_clock_or_the_feed(ada, monitor, version, listening):
    post(ada, monitor, (0, NORMAL))
    post(ada, monitor, (5 * 3600, {}))
    assert (len(alarms_of(monitor)), now(ada, monitor)["warnings"]) == (1, [])
    assert lacking(Monitor.objects.get(), version.model) == []


@pytest.mark.parametrize("keep_values_s", [0, 300])
def test_a_version_that_needs_what_the_feed_lacks_is_foreseen_and_named(ada, monitor, send, listening, keep_values_s):
    other = small_model(ada)
    other.definition = json.loads(json.dumps(other.definition).replace(V2, "bus.3.vm_pu"))
    other.save()
    assert lacking(Monitor.objects.get(), other) == ["bus.3.vm_pu"]
    change(ada, monitor, keep_values_s=keep_values_s)
    send(1, WHOLE | {"BUS.3.VM_PU": 1})
    assert lacking(Monitor.objects.get(), other) == []
    change(ada, monitor, keep_values_s=0)
    send(1, WHOLE)
    put_in_production(ada, other)
    assert send(1, WHOLE)["state"] == "declined"
    said = "The feed lacks 1 measurement that volts@2 needs: bus.3.vm_pu."
    assert said in now(ada, monitor)["warnings"][0]
    assert [said in alarm["data"]["summary"] for alarm in alarms_of(monitor)] == [False, True, True]


def test_a_name_that_fits_two_tags_is_never_guessed(ada, monitor, send):
    tags = [{"tag": "Va", "measurement": V1}, {"tag": "VA", "measurement": V2}]
    (warning,) = change(ada, monitor, tags=tags).json()["warnings"]
    assert "must spell them exactly: Va and VA." in warning
    doubt = "“va” could be Va or VA. Spell it exactly as one of them."
    assert doubt in send(1, {"va": 0.98, "VA": 1, Q: 20})["result"]["warnings"]
    assert doubt in replay(ada, monitor, f"time,va,VA,{Q}\n2020-01-01 00:00,0.98,1,20\n").json()["detail"]
    assert replay(ada, monitor, f"time,Va,VA,{Q}\n2020-01-01 00:00,0.98,1,20\n").status_code == 201


def test_any_measurement_of_the_grid_may_have_a_tag(ada, monitor):
    changed = change(ada, monitor, tags=[{"tag": "A", "measurement": "bus.3.load_mw"}, *TAGS]).json()
    assert (changed["warnings"], changed["untagged"]) == ([], [V2])
