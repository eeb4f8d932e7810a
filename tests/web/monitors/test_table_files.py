"""Tag maps and replays as users save them, and the sheet that each reader of tables names."""

from datetime import UTC, datetime

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from engine.errors import InputError
from studies.models import Study
from studies.monitors.tags import read_tags
from studies.monitors.times import read_times
from tests.small_model import V1, V2, Q
from tests.table_files import COVER, INPUTS, as_csv, workbook

NOTE = "Read the sheet “Data” of book.xlsx. Not read: “Cover”."
TAGS = [["Tag", "Measurement", "Scale"], ["RIVER.KV", V1.upper(), (0.008, "0.0%")]]


def book(rows):
    return SimpleUploadedFile("book.xlsx", workbook(Cover=COVER, Data=rows))


def given(name):
    return SimpleUploadedFile(name, (INPUTS / name).read_bytes())


@pytest.fixture
def monitor(ada, version):
    return ada.post("/api/v1/monitors/", {"name": "North", "model": "volts", "file": book(TAGS)}).json()


def change(ada, monitor, body, **options):
    return ada.patch(f"/api/v1/monitors/{monitor['id']}/", body, **options)


def replay(ada, monitor, file):
    return ada.post("/api/v1/replays/", {"monitor": monitor["id"], "file": file}).json()


def steps(ada, made):
    return ada.read(f"replays/{made['id']}/steps/")["results"]


def test_a_tag_maps_error_cells_are_named_and_nothing_is_lost(ada, monitor):
    refused = change(ada, monitor, {"file": given("tags-error-cell.xlsx")})
    assert "column sign, row 2: “#N/A”, column scale, row 2: “#REF!”" in refused.json()["detail"]
    for rows in (TAGS[:1], [["tag", "measurement", "sign"], ["A", V1, 2]]):
        assert change(ada, monitor, {"file": book(rows)}).status_code == 400
    assert ada.read(f"monitors/{monitor['id']}/") == monitor


def test_a_tag_map_takes_remarks_and_a_column_that_chooses():
    text = f"tag,measurement,Comment,enabled\nA,{V1},new,yes\nB,{V2},,no\nTotal,,,\n"
    assert read_tags("t", text.encode())[0] == [{"tag": "A", "measurement": V1, "sign": 1, "scale": 1}]


def test_a_tag_map_names_its_sheet_until_the_tags_change(ada, monitor):
    assert (monitor["warnings"], monitor["tags"][0]["scale"]) == ([NOTE], 0.008)
    settings = f"{monitor['page']}settings/"
    page = ada.get(settings)
    assert (NOTE in page.text, page.context["tag_warnings"]) == (True, [])
    assert change(ada, monitor, {"tags": []}, format="json").json()["warnings"] == []
    assert NOTE in ada.post(settings, {"file": book(TAGS)}, follow=True).text


def test_the_form_makes_a_monitor_from_a_file(ada, version):
    form = {"name": "South", "model": "North/volts@production", "team": "North"}
    refused = ada.post("/monitors/new/", form | {"file": book([["tag", "measurement"], ["A", None]])})
    assert "Row 2 of the tag map, measurement" in refused.text
    assert NOTE in ada.post("/monitors/new/", form | {"file": book(TAGS)}, follow=True).text


def test_a_replay_names_its_sheet(ada, monitor):
    rows = [["Time", "river.kv", V2, Q], ["UTC+1", "kV", "pu", "Mvar"], ["2020-01-01 01:00", 125, 1, 20]]
    made = replay(ada, monitor, book(rows))
    assert (made["warnings"][0], NOTE in ada.get(made["page"]).text) == (NOTE, True)
    assert [(step["time"], step["state"]) for step in steps(ada, made)] == [("2020-01-01T00:00:00Z", "clear")]


def test_a_compact_time_is_a_date(ada, monitor):
    made = replay(ada, monitor, given("replay-compact.csv"))
    assert [step["time"] for step in steps(ada, made)] == ["2026-03-14T14:00:00Z", "2026-03-14T15:00:00Z"]


def test_a_heading_may_state_the_zone(ada, monitor, settings):
    settings.TIME_ZONE = "America/New_York"
    (step,) = steps(ada, replay(ada, monitor, given("replay-utc.csv")))
    assert datetime.fromisoformat(step["time"]) == datetime(2026, 3, 14, 14, 5, tzinfo=UTC)


def test_a_column_of_zones_is_applied(ada, monitor):
    text = b"time,TZ,RIVER.KV\n2020-07-01 02:00,Europe/Oslo,121\n2020-07-01 02:00,-05:00,121\n"
    made = replay(ada, monitor, SimpleUploadedFile("day.csv", text))
    assert [step["time"] for step in steps(ada, made)] == ["2020-07-01T00:00:00Z", "2020-07-01T07:00:00Z"]


@pytest.mark.parametrize(
    ("cells", "zones", "cause"), [(["2026031423", "2026031424"], (), "row 2"), (["2026-03-14 14:00"], ["CST"], "“CST”")]
)
def test_a_doubtful_time_is_named(cells, zones, cause):
    with pytest.raises(InputError, match=cause):
        read_times(cells, zones)


def test_an_assessment_names_its_sheet_and_stays_all_clear(ada, version):
    rows = [[V1, V2, Q, "other"], [1, 1, 20, 5]]
    answer = ada.post("/api/v1/assess/", {"model": "volts@1", "file": book(rows)}).json()
    assert (answer["warnings"], answer["results"][0]["all_clear"]) == ([NOTE, "Columns not read: other."], True)
    assert NOTE in ada.post("/assess/volts@1/", {"file": book(rows)}).text


def test_a_sheets_name_stays_text(ada, version):
    file = SimpleUploadedFile("b.xlsx", workbook(**{"<b>x": [[V1], [1]]}))
    assert "“&lt;b&gt;x”" in ada.post("/assess/volts@1/", {"file": file}).text


def test_samples_name_their_sheet(ada):
    rows = [["x", "state"], [1.5, "a"], [2.5, "b"], [0.5, "a"]]
    made = ada.finish("sample-sets", ada.post("/api/v1/sample-sets/", {"label": "state", "file": book(rows)}))
    assert (made["warnings"][0], NOTE in ada.get(made["page"]).text) == (NOTE, True)
    assert NOTE in ada.post(f"{made['page']}again/", follow=True).text


def test_lists_and_profiles_name_their_sheet(ada):
    network = ada.upload()
    body = {"network": network["id"], "file": book([["element"], ["gen.2-1"]])}
    saved = ada.post("/api/v1/contingency-lists/", body).json()
    assert (saved["warnings"], NOTE in ada.get(saved["page"]).text) == ([NOTE], True)
    files = {"profile_file": book([["total"], [250]]), "meters_file": book([["bus.4"], ["bus.5"]])}
    page = ada.post(f"/networks/{network['id']}/new-study/voltage_rules/", files, follow=True)
    assert page.text.count(NOTE) == 2
    parameters = ada.read(f"studies/{Study.objects.get().pk}/")["parameters"]
    assert all(NOTE in parameters[name] for name in ("profile", "meters"))


TITLED = [
    ["Winter cases"],
    [],
    ["Scenario", "Time", V1, V2, Q],
    ["", "", "pu", "pu", "Mvar"],
    ["Peak", "2020-01-01 18:00", 0.85, 1, 20],
    [],
    ["Night", "2020-01-01 03:00", 0.98, 1, 20],
]


def assess_file(ada, model, content):
    return ada.post(f"/api/v1/models/{model.pk}/assess/", {"file": SimpleUploadedFile("states", content)})


@pytest.mark.parametrize("save", [as_csv, lambda rows: workbook(Data=rows)], ids=["csv", "xlsx"])
@pytest.mark.parametrize("above", [0, 2])
def test_results_and_refusals_have_the_sheets_own_rows(ada, version, monitor, save, above):
    rows = [[]] * above + TITLED
    answer = assess_file(ada, version.model, save(rows)).json()
    assert [(each["row"], each["name"], each["time"], each["label"]) for each in answer["results"]] == [
        (5 + above, "Peak", "2020-01-01 18:00", "A"),
        (7 + above, "Night", "2020-01-01 03:00", "N"),
    ]
    assert "Scenario" not in " ".join(answer["warnings"])
    replayed = steps(ada, replay(ada, monitor, SimpleUploadedFile("day", save(rows))))
    assert [(step["result"]["row"], step["result"]["name"]) for step in replayed] == [
        (7 + above, "Night"),
        (5 + above, "Peak"),
    ]
    bad_number = assess_file(ada, version.model, save([*rows, ["Dawn", "2020-01-01 06:00", "0.9.8", 1, 20]]))
    assert f"column {V1}, row {8 + above}: “0.9.8”" in bad_number.json()["detail"]
    bad_time = replay(ada, monitor, SimpleUploadedFile("day", save([*rows, ["Dawn", "soon", 0.98, 1, 20]])))
    assert f"Row {8 + above}: “soon”" in bad_time["detail"]


@pytest.mark.parametrize(
    ("header", "cells", "name"),
    [
        (["Lastfall"], ["Winter"], "Winter"),
        ([""], ["17"], "17"),
        (["case_id", "Hour"], ["007", "3"], "007, 3"),
        (["bus.9.va_deg"], ["-4.2"], None),
    ],
)
def test_which_columns_name_a_row(ada, version, header, cells, name):
    content = as_csv([[*header, V1, V2, Q], [*cells, 0.98, 1, 20]])
    assert assess_file(ada, version.model, content).json()["results"][0]["name"] == name
