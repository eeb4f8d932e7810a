"""Fault events outlive their locator, keep their times, and count only if they are real."""

from datetime import date
from importlib import import_module
from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.urls import reverse

from engine.grid.formats.archive import unpack
from studies.faults.models import FaultEvent, LineZones
from studies.models import Study
from tests.records import record_files
from tests.web.faults import LINE, add_event, as_uploads, known_fault, stored_locator
from tests.web.forms import form_with


def change(caller, event, **body):
    return caller.patch(f"/api/v1/fault-events/{event['id']}/", body, format="json")


def post_table(caller, model, rows, **more):
    table = SimpleUploadedFile("faults.csv", "\n".join(",".join(map(str, row)) for row in rows).encode())
    return caller.post(reverse("fault-event-new", args=[model.pk]), {"table": table, **more}, follow=True)


def test_an_event_is_confirmed_and_scored_after_its_locator_is_deleted(ada):
    model = stored_locator(ada)
    right, wrong = (add_event(ada, model.pk) for _ in range(2))
    model.delete()
    refused = form_with(ada, right["page"], "note").send(confirmed_line="nowhere", note="A fox")
    assert (refused.status_code, "not one of" in refused.text) == (400, True)
    form_with(ada, refused, "note").send(confirmed_line=LINE)
    change(ada, wrong, confirmed_line="head")
    events = ada.read("fault-events/")["results"]
    assert [(each["zone_hit"], each["section_hit"], each["note"]) for each in events] == [
        (False, False, ""),
        (True, True, "A fox"),
    ]
    for event, left in ((right, 1), (wrong, 0)):
        ada.delete(f"/api/v1/fault-events/{event['id']}/")
        assert LineZones.objects.count() == left


def test_an_event_that_was_already_stranded_goes_to_another_locator(ada):
    old, new = stored_locator(ada), stored_locator(ada)
    event = add_event(ada, old.pk)
    old.delete()
    FaultEvent.objects.update(line_zones=None)
    assert "Locate it again with another" in change(ada, event, confirmed_line=LINE).text
    assert "locators of every feeder" in ada.get(event["page"]).text
    form_with(ada, event["page"], "model").send(model=new.pk)
    assert change(ada, event, confirmed_line=LINE).json().items() >= {"model": new.pk, "zone_hit": True}.items()


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        (["Time"], ["2024-03-{}T14:05:00Z"]),
        (["occurred_at"], ["{}.03.2024 14:05"]),
        (["Date", "Time"], ["2024-03-{}", "14:05"]),
    ],
)
def test_a_table_of_faults_keeps_its_times(ada, headings, cells):
    fault = known_fault()
    rows = [[*(cell.format(day) for cell in cells), *fault.values()] for day in (17, 18)]
    post_table(ada, stored_locator(ada), [[*headings, *fault], *rows])
    assert [(each["occurred_at"], each["name"]) for each in ada.read("fault-events/")["results"]] == [
        (f"2024-03-{day}T14:05:00Z", f"Fault of 2024-03-{day} 14:05:00") for day in (18, 17)
    ]


def test_a_list_of_one_fault_keeps_its_time_with_or_without_a_record(ada):
    model, fault = stored_locator(ada), known_fault()
    rows = [["time", "name", "value"], *(["2024-03-17 14:05", *item] for item in fault.items())]
    post_table(ada, model, rows)
    post_table(ada, model, [row for row in rows if ".meter." not in row[1]], file=as_uploads(record_files(fault)))
    assert [each["occurred_at"] for each in ada.read("fault-events/")["results"]] == ["2024-03-17T14:05:00Z"] * 2


def test_nothing_in_a_table_of_faults_is_dropped_in_silence(ada):
    model, fault = stored_locator(ada), known_fault()
    assert "Row 2: “soon”" in post_table(ada, model, [["time", *fault], ["soon", *fault.values()]]).text
    assert "in its own field" in post_table(ada, model, [fault, fault.values()], **{"indicator.l4": "0"}).text
    assert not FaultEvent.objects.exists()
    assert "not used: Tripped" in post_table(ada, model, [["Tripped", *fault], ["2024-03-17", *fault.values()]]).text


def test_the_migration_gives_stored_events_their_zones_and_tells_the_simulated(ada):
    model = stored_locator(ada)
    names = (
        "Simulated BG fault in zone n4",
        "Simulated CA fault in zone n4",
        "Simulated by the relay's maker",
        "Ticket",
    )
    events = [add_event(ada, model.pk, name=name) for name in names]
    change(ada, events[1], name="Renamed")
    zones = LineZones.objects.get().zones
    FaultEvent.objects.update(line_zones=None)
    LineZones.objects.all().delete()

    name = "0003_fill_line_zones_and_simulated"
    apps = MigrationLoader(connection).project_state(("faults", name)).apps
    for operation in import_module(f"studies.faults.migrations.{name}").Migration.operations:
        operation.code(apps, None)
    migrated = [(event.simulated, event.line_zones.zones) for event in FaultEvent.objects.order_by("id")]
    assert migrated == [(True, zones), (True, zones), (False, zones), (False, zones)]


def test_a_locator_stored_without_its_generators_fault_current_says_so_in_each_answer(ada):
    sound, stored = stored_locator(ada), stored_locator(ada)
    stored.study = Study.objects.get(pk=ada.run("pv_margins", ada.upload(), contingencies=[])["id"])
    stored.save()
    stored.study.job.facts["notes"] = [
        "As in an OpenDSS snapshot, a Generator adds no short-circuit current of its own. A rotating machine really "
        "does, which lowers the relay's current and makes a fault beyond it look farther away."
    ]
    stored.study.job.save()
    told = [
        "trained without the fault current" in ada.get(add_event(ada, model.pk)["page"]).text
        for model in (sound, stored)
    ]
    assert told == [False, True]


@pytest.mark.parametrize(
    ("old", "new", "question", "answer"),
    [
        (b",A,", b",\xc0,", "Give the current unit", {"current_unit": "A"}),
        (b"600,5,S", b"1,1,S", "Give the CT ratio", {"ct_ratio": 120}),
    ],
)
def test_a_record_is_not_located_until_its_unit_or_ratio_is_given(ada, old, new, question, answer):
    model = stored_locator(ada)
    files = record_files(known_fault())

    def post(**more):
        return ada.post("/api/v1/fault-events/", {"model": model.pk, "file": as_uploads(files), **more}).json()

    clean = post()
    files["event.cfg"] = files["event.cfg"].replace(old, new)
    event = post()
    assert (event["zone"], event["snapshot"]) == ("", {})
    assert question in event["result"]["warnings"][0]
    assert question in ada.get(event["page"]).text
    form_with(ada, event["page"], "current_unit").send(**answer)
    at_once = post(**{f"wiring.{name}": value for name, value in answer.items()})
    for located in (ada.read(f"fault-events/{event['id']}/"), at_once):
        assert located["zone"] == clean["zone"] != ""
        assert located["snapshot"] == pytest.approx(clean["snapshot"], abs=1e-3)


def test_a_record_with_no_time_is_not_named_as_if_the_fault_were_now(ada):
    record = Path(__file__).parents[1] / "inputs" / "records" / "comtrade_blank_time.zip"
    body = {"model": stored_locator(ada).pk, "file": as_uploads({record.name: record.read_bytes()})}
    assert ada.post("/api/v1/fault-events/", body).json()["name"].startswith("Fault of unknown time, uploaded ")


def test_a_record_comes_back_as_it_was_uploaded(ada):
    model = stored_locator(ada)

    def downloaded(files):
        event = ada.post("/api/v1/fault-events/", {"model": model.pk, "file": as_uploads(files)}).json()
        response = ada.get(f"/api/v1/fault-events/{event['id']}/record/")
        return {response["Content-Disposition"].split('"')[1]: response.getvalue()}

    single, pair = (record_files(known_fault(), cff=cff) for cff in (True, False))
    assert downloaded(single) == single
    assert unpack(downloaded(pair)) == {f"event.zip/{name}": content for name, content in pair.items()}
    typed = ada.get(f"/api/v1/fault-events/{add_event(ada, model.pk)['id']}/record/")
    assert (typed.status_code, "given as phasors" in typed.text) == (404, True)


def test_a_new_time_is_guarded_and_checked_against_the_locators_dates(ada):
    model = stored_locator(ada)
    model.valid_until = date(2024, 12, 31)
    model.save()
    event = add_event(ada, model.pk, occurred_at="2024-03-17T14:05:06.250Z")
    older = form_with(ada, event["page"], "occurred_at")
    older.send(name="Ticket 7")
    assert ada.read(f"fault-events/{event['id']}/")["occurred_at"] == event["occurred_at"]

    moved = change(ada, event, occurred_at="2025-01-02T03:04:05Z").json()
    assert (moved["occurred_at"], moved["zone"]) == ("2025-01-02T03:04:05Z", event["zone"])
    assert ["2024-12-31" in str(each["result"]["warnings"]) for each in (event, moved)] == [False, True]
    assert older.send(name="Ticket 7", occurred_at="2024-03-18T10:00").status_code == 409
    assert change(ada, event, occurred_at="soon").status_code == 400


def test_a_time_is_typed_or_comes_from_the_table_but_not_both(ada):
    model, fault = stored_locator(ada), known_fault()
    typed = {"occurred_at": "2024-03-17T14:05"}
    assert "leave the time" in post_table(ada, model, [["time", *fault], ["2024-03-18", *fault.values()]], **typed).text
    post_table(ada, model, [fault, fault.values(), fault.values()], name="Storm", **typed)
    assert [(each["name"], each["occurred_at"]) for each in ada.read("fault-events/")["results"]] == [
        (f"Storm, row {row}", "2024-03-17T14:05:00Z") for row in (3, 2)
    ]
