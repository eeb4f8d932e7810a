from datetime import UTC, datetime, timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from engine.errors import InputError
from studies.models import TrainedModel
from studies.monitors.models import Reading, Replay
from studies.monitors.tags import read_tags
from studies.monitors.times import read_times
from studies.registry.models import RegisteredModel
from studies.teams.models import AuditEntry
from tests.planner_tables import study_results
from tests.small_model import ALERT, EMERGENCY, NORMAL, V1, V2, Q
from tests.web.conftest import Caller
from tests.web.monitors.conftest import put_in_production
from tests.web.uploads import run_on, upload_samples

TAGS = [{"tag": "RIVER.KV", "measurement": V1, "scale": 0.008}, {"tag": "U1.MVAR", "measurement": Q, "sign": -1}]


@pytest.fixture
def monitor(ada, version):
    return ada.send("monitors/", {"name": "North grid", "model": "volts@production", "tags": TAGS}).json()


def post(caller, monitor, *aged):
    """Each snapshot is its age in seconds and its values."""
    snapshots = [{"time": (timezone.now() - timedelta(seconds=age)).isoformat(), "values": each} for age, each in aged]
    return caller.send(f"monitors/{monitor['id']}/snapshots/", {"snapshots": snapshots})


def now(caller, monitor):
    return caller.read(f"monitors/{monitor['id']}/")


def change(caller, monitor, **settings):
    return caller.patch(f"/api/v1/monitors/{monitor['id']}/", settings, format="json")


def replay(caller, monitor, text):
    return caller.post(
        "/api/v1/replays/", {"monitor": monitor["id"], "file": SimpleUploadedFile("day.csv", text.encode())}
    )


def test_tags_are_renamed_signed_and_scaled(ada, monitor):
    assert monitor["state"] == "waiting"
    (taken,) = post(ada, monitor, (0, {"RIVER.KV": 106.25, V1: 1.0, "U1.MVAR": -20, V2: 1})).json()["results"]
    assert [test["value"] for test in taken["result"]["conditions"]] == pytest.approx([0.85, 20])
    assert (taken["version"], now(ada, monitor)["state"]) == ("volts@1", "alert")
    assert "Alert, with 1 limit violation" in ada.get(monitor["page"]).text


@pytest.mark.parametrize(
    ("given", "label"),
    [
        ({"value": 125, "quality": "GOOD"}, "N"),
        ({"value": 125}, "N"),
        ({"Value": 125, "QUALITY": "good"}, "N"),
        ({"value": 125, "Quality": "bad", "quality": "good"}, None),
        *(({"value": 125, key: "bad"}, None) for key in ("Quality", "flag", "q")),
        *(({"value": 125, "quality": flag}, None) for flag in ("bad", "suspect", 0, 1, False)),
        *((junk, None) for junk in ("Comm Fail", True, [125], None, {})),
    ],
)
def test_a_bad_flag_or_value_counts_as_missing(ada, monitor, given, label):
    (taken,) = post(ada, monitor, (0, {"RIVER.KV": given, V2: 1, Q: 20})).json()["results"]
    assert taken["result"]["label"] == label


def test_a_feeds_own_good_flag_can_be_named(ada, monitor):
    change(ada, monitor, good_flags=["192"])
    flagged = [(flag, {"RIVER.KV": {"value": 125, "quality": flag}, V2: 1, Q: 20}) for flag in (192, 24)]
    good, bad = post(ada, monitor, *flagged).json()["results"]
    assert (good["state"], bad["result"]["warnings"][0]) == (
        "clear",
        "Bad or unknown quality, so counted as missing: RIVER.KV.",
    )


def test_old_data_is_stale_and_a_late_snapshot_does_not_hide_a_newer_one(ada, monitor):
    post(ada, monitor, (90, NORMAL))
    assert now(ada, monitor)["state"] == "stale"
    assert "the state now is unknown" in ada.get(monitor["page"]).text
    assert "state clear" not in ada.get("/monitors/").text
    post(ada, monitor, (5, EMERGENCY))
    post(ada, monitor, (20, NORMAL))
    assert now(ada, monitor)["state"] == "severe"
    spells = ada.get(monitor["page"]).context["changes"]
    assert [(spell.state, round(spell.seconds / 5)) for spell in spells[1:]] == [
        ("clear", 3),
        ("stale", 2),
        ("clear", 12),
    ]


@pytest.mark.parametrize("order", [(NORMAL, EMERGENCY), (EMERGENCY, NORMAL)])
def test_a_repeat_changes_nothing_and_a_different_result_is_kept_beside_the_first(ada, monitor, order):
    second, url = int(timezone.now().timestamp()), f"monitors/{monitor['id']}/snapshots/"
    histories = []
    for time in (second, datetime.fromtimestamp(second, UTC).isoformat()):
        for values in order:
            assert ada.send(url, {"snapshots": [{"time": time, "values": values}] * 2}).status_code == 201
        histories.append(ada.read(url)["results"])
    assert histories[0] == histories[1]
    assert sorted(each["state"] for each in histories[0]) == ["clear", "severe"]
    assert now(ada, monitor)["state"] == ada.get(monitor["page"]).context["changes"][0].state == "severe"


@pytest.mark.parametrize("kept", [1, 100])
def test_a_snapshot_stamped_ahead_does_not_hide_a_later_emergency(ada, monitor, kept):
    change(ada, monitor, keep_snapshots=kept)
    post(ada, monitor, (-25, NORMAL))
    post(ada, monitor, (0, EMERGENCY))
    assert now(ada, monitor)["state"] == ada.get(monitor["page"]).context["changes"][0].state == "severe"


@pytest.mark.parametrize("key", ["RIVER.KV quality", "river.kv_Flag", "RIVER.KV.q", f"{V1} quality", "quality"])
def test_a_flag_may_stand_beside_its_value(ada, monitor, key):
    snapshots = [(age, {"RIVER.KV": 125, V2: 1, Q: 20, key: flag}) for age, flag in enumerate(("good", "bad"))]
    assert [each["state"] for each in post(ada, monitor, *snapshots).json()["results"]] == ["clear", "declined"]


def test_a_bad_reading_that_only_the_limits_need_is_not_all_clear(ada, monitor):
    post(ada, monitor, (0, NORMAL | {"bus.3.vm_pu": {"value": 0.7, "quality": "bad"}}))
    latest = now(ada, monitor)["latest"]
    assert (latest["state"], "quality" in latest["result"]["warnings"][0]) == ("caution", True)


def test_a_replay_reads_status_words_and_flag_columns(ada, monitor):
    change(ada, monitor, tags=[{"tag": "CB13", "measurement": "branch.1-3-1.status"}])
    cells = ("FALSE,good", "TRUE,good", "CLOSED,good", "FALSE,bad")
    rows = "".join(f"\n2020-01-01 00:0{minute},0.98,1,20,{each}" for minute, each in enumerate(cells))
    made = replay(ada, monitor, f"time,{V1},{V2},{Q},CB13,{V1} flag{rows}").json()
    steps = ada.read(f"replays/{made['id']}/steps/")["results"]
    assert [step["state"] for step in steps] == ["clear", "caution", "caution", "declined"]
    assert "not trained on" in steps[1]["result"]["warnings"][0]


def test_a_tag_maps_unknown_columns_are_refused_by_name():
    with pytest.raises(InputError, match="“polarity”, “Offset”"):
        read_tags("tags.csv", b"tag,measurement,polarity,Offset\nA,bus.1.vm_pu,-1,5")


@pytest.mark.parametrize("query", ["until=9999-12-31T23:59:59-10:00", "since=0001-01-01T00:00:00%2B10:00"])
def test_a_filter_may_reach_the_ends_of_the_calendar(ada, monitor, query):
    post(ada, monitor, (0, NORMAL))
    assert ada.read(f"monitors/{monitor['id']}/snapshots/?{query}")["count"] == 1


@pytest.mark.parametrize("retired", [False, True])
@pytest.mark.parametrize(("values", "state"), [(NORMAL, "superseded"), (EMERGENCY, "severe")])
def test_only_the_version_in_force_may_look_calm(ada, monitor, retired, values, state):
    post(ada, monitor, (0, values))
    RegisteredModel.objects.update(production=None if retired else put_in_production(ada))
    assert now(ada, monitor)["state"] == state
    assert f"badge state {state}" in ada.get("/monitors/").text
    assert f"verdict {state}" in ada.get(monitor["page"]).text


def test_following_another_teams_model_needs_an_approver_and_is_logged(ada, monitor):
    put_in_production(Caller("eve", "South"))
    RegisteredModel.objects.update(published=True)
    theirs = {"model": "South/volts@production"}
    assert change(ada, monitor, **theirs).status_code == 403
    assert ada.send("monitors/", theirs | {"name": "Second"}).status_code == 403
    assert change(Caller("bob", "North", "approver"), monitor, **theirs).status_code == 200
    assert change(ada, monitor, **theirs, keep_days=2, tags=[TAGS[0], TAGS[1] | {"sign": 1}]).status_code == 200
    details = AuditEntry.objects.filter(action="changed the monitor").order_by("id").values_list("detail", flat=True)
    assert list(details) == [
        "model: North/volts → South/volts",
        f"tags: {Q} = -1 × 1.0 × U1.MVAR → {Q} = 1 × 1.0 × U1.MVAR; keep_days: 7 → 2",
    ]


@pytest.mark.parametrize(
    ("snapshot", "message"),
    [
        (NORMAL, "must be"),
        ({"time": "noon", "values": {}}, "not like"),
        ({"time": "0001-01-01T00:00+05:00", "values": {}}, "not like"),
        ({"time": "2999-01-01T00:00Z", "values": {}}, "future"),
    ],
)
def test_a_snapshot_needs_a_real_time(ada, monitor, snapshot, message):
    response = ada.send(f"monitors/{monitor['id']}/snapshots/", {"snapshots": [snapshot]})
    assert (response.status_code, message in response.text) == (400, True)


def test_it_follows_the_alias(ada, monitor):
    post(ada, monitor, (3, NORMAL))
    put_in_production(ada)
    assert "It will assess the next snapshot" in ada.get(monitor["page"]).text
    post(ada, monitor, (2, NORMAL))
    RegisteredModel.objects.update(production=None)
    post(ada, monitor, (1, NORMAL))
    history = ada.read(f"monitors/{monitor['id']}/snapshots/")["results"]
    assert [(each["version"], each["state"]) for each in history] == [
        ("", "declined"),
        ("volts@2", "clear"),
        ("volts@1", "clear"),
    ]
    assert history[0]["result"].keys() == history[1]["result"].keys()
    assert ada.read(f"monitors/{monitor['id']}/snapshots/?state=clear")["count"] == 2
    assert ada.get(f"/monitors/{monitor['id']}/history/?state=declined").text.count('class="assessed"') == 1


def test_another_teams_model_serves_only_while_it_is_published(version):
    eve, body = Caller("eve", "South", "approver"), {"name": "Neighbour", "model": "North/volts@production"}
    assert eve.send("monitors/", body).status_code == 404
    RegisteredModel.objects.update(published=True)
    monitor = eve.send("monitors/", body).json()
    assert post(eve, monitor, (1, NORMAL)).json()["results"][0]["state"] == "clear"
    RegisteredModel.objects.update(published=False)
    assert post(eve, monitor, (0, NORMAL)).json()["results"][0]["state"] == "declined"
    assert now(eve, monitor)["model"] is None


def test_retention_is_bounded_by_count_and_age(ada, monitor):
    change(ada, monitor, frozen_after_s=0)
    post(ada, monitor, (8 * 86_400, NORMAL), *((age, NORMAL) for age in range(1, 10)), (0, ALERT))
    assert Reading.objects.count() == 10
    change(ada, monitor, keep_snapshots=3)
    post(ada, monitor, (30, EMERGENCY))
    assert [reading.state for reading in Reading.objects.all()] == ["alert", "clear", "clear"]
    assert change(ada, monitor, keep_snapshots=10**6).status_code == 400
    assert ada.delete(f"/api/v1/monitors/{monitor['id']}/").status_code == 204
    assert not Reading.objects.exists()
    assert AuditEntry.objects.filter(action__endswith="the monitor").count() == 4


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "volts@1"},
        {"tags": TAGS[:1] * 2},
        *({"tags": [TAGS[0] | fault]} for fault in ({"scale": 0}, {"scale": "nan"}, {"sign": 0}, {"offset": 1})),
        {"stale": 5},
    ],
)
def test_bad_settings_are_refused(ada, monitor, settings):
    assert change(ada, monitor, **settings).status_code == 400


def test_the_form_makes_a_monitor_and_saves_it_unchanged(ada, version):
    form = {"name": "<script>", "model": "North/volts@production", "team": "North"}
    url = ada.post("/monitors/new/", form | {"tags": f'Tag;Measurement;Sign;Scale\n"A,1";{V1};-;0,008'}).url
    before = ada.read(url[1:])
    assert before["tags"] == [{"tag": "A,1", "measurement": V1, "sign": -1, "scale": 0.008}]
    page = ada.get(f"{url}settings/")
    assert (page.context["untagged"], "<script>" in page.text + ada.get(url).text) == ([V2, Q], False)
    assert ada.post(f"{url}settings/", page.context["values"]).status_code == 302
    assert ada.read(url[1:]) == before
    assert "Row 2 of the tag map, measurement" in ada.post(f"{url}settings/", {"tags": "tag,measurement\nA,"}).text


def test_a_replay_never_touches_the_live_state(ada, monitor):
    stamp = timezone.now().strftime("%Y-%m-%d %H:%M")
    rows = f"{stamp}:02,125,bad,1,-20\n{stamp}:00,125,good,1,-20\n{stamp}:01,90,,1,-20"
    made = replay(ada, monitor, f"Time,river.kv,RIVER.KV Quality,{V2},U1.MVAR\n{rows}").json()
    steps = ada.read(f"replays/{made['id']}/steps/")["results"]
    assert [step["state"] for step in steps] == ["clear", "severe", "declined"]
    assert (now(ada, monitor)["state"], Reading.objects.count()) == ("waiting", 0)
    page = ada.get(f"{made['page']}?step=2").text
    assert "not the grid now" in page
    assert "verdict severe" in page


def test_only_the_last_replays_are_kept(ada, monitor):
    made = [replay(ada, monitor, f"time,{V1}\n2020-01-01 00:00,1").json()["id"] for _ in range(7)]
    assert sorted(Replay.objects.values_list("pk", flat=True)) == made[2:]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{V1},{V2}\n1,1", "called time"),
        (f"time,{V1}\n2020-01-01,1\n2020-01-01,1", "2 rows have the time"),
        (f"time,{V1},quality\n2020-01-01,1,bad", "after its tag"),
        (f"time,{V1},Bus 1 quality\n2020-01-01,1,bad", "after its tag"),
    ],
)
def test_a_series_that_cannot_be_replayed_says_why(ada, monitor, text, message):
    assert message in replay(ada, monitor, text).json()["detail"]


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-02-01T15:05:00+01:00"],
        ["1706796300"],
        ["1706796300000"],
        ["01.02.2024 14:05"],
        ["01/02/2024 14:05", "13/02/2024 00:00"],
        ["2/1/2024 2:05 PM", "2/13/2024 1:00 AM"],
        ["01-Feb-24 14:05:00 UTC"],
        ["2024/02/01 14:05"],
    ],
)
def test_times_as_tables_spell_them(cells):
    assert read_times(cells)[0] == datetime(2024, 2, 1, 14, 5, tzinfo=UTC)


@pytest.mark.parametrize(
    "cell", ["01/02/2024 14:05", "14:05", "5", "", "1 Feb 2024 14:05 EST", "1 Feb 2024 14:05 UTC+1", "45323.5"]
)
def test_an_ambiguous_time_is_refused(cell):
    with pytest.raises(InputError, match="Write it as"):
        read_times([cell])


def test_a_scale_that_is_not_a_number_is_not_taken_for_one():
    with pytest.raises(InputError, match="scale of “A”"):
        read_tags("tags.csv", b"tag,measurement,scale\nA,bus.1.vm_pu,n/a")


def test_the_list_takes_the_same_queries_however_long(ada, monitor, django_assert_max_num_queries):
    for number in range(12):
        post(ada, ada.send("monitors/", {"name": f"m{number}", "model": "volts"}).json(), (0, NORMAL))
    for url in ("/monitors/", "/api/v1/monitors/"):
        with django_assert_max_num_queries(8):
            assert ada.get(url).text.count("clear") >= 12


def test_words_reach_a_model_that_has_nominal_measurements(ada):
    table = study_results()[["season"]].assign(state=lambda rows: rows.season.map({"Winter": "cold"}).fillna("mild"))
    study = run_on(ada, upload_samples(ada, table.assign(hour=range(len(table)))), folds=2, selection="none")
    put_in_production(ada, TrainedModel.objects.get(pk=study["model"]))
    tags = [{"tag": "CAL", "measurement": "season"}]
    monitor = ada.send("monitors/", {"name": "Seasons", "model": "volts@production", "tags": tags}).json()
    given = ["Winter", {"value": "sommer"}, {"value": "Sommer", "quality": "bad"}, "Monsoon", ["Winter"]]
    taken = post(ada, monitor, *((age, {"CAL": word}) for age, word in enumerate(given))).json()["results"]
    assert [each["result"]["label"] for each in taken] == ["cold", "mild", None, None, None]
    for heading in "CAL", "season":
        made = replay(ada, monitor, f"time,{heading}\n2020-01-31 14:00,Frühling\n2020-01-31 15:00,Winter\n").json()
        steps = ada.read(f"replays/{made['id']}/steps/")["results"]
        assert [each["result"]["label"] for each in steps] == ["mild", "cold"]
