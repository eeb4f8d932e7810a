"""Work that the web process hands to a worker gives the same answer as when it is short and done at once."""

import io
import json
import os
import subprocess
import sys
from datetime import timedelta

import openpyxl
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.utils import timezone

from engine.powerflow.settings import StressSettings
from studies.core import files
from studies.jobs import errands, queue, shares
from studies.jobs.runner import Runner
from studies.models import Job, Study, TrainedModel
from studies.models.jobs import ERRANDS
from studies.networks.services import open_network
from studies.operations import backup
from studies.runs import curves
from tests.web.conftest import SMALL_RULES, Caller
from tests.web.monitors.conftest import small_model

POLL = {"Prefer": "respond-async"}
PARTS = ("figures/curves.json?bus=9", "figures/qv.json", "figures/weak-buses.json", "weak-buses/", "outage/")


@pytest.fixture
def all_is_long(monkeypatch):
    """Once called."""

    def begin():
        monkeypatch.setattr("studies.models.records._MOST_BUSES_OF_A_SMALL_NETWORK", 0)
        monkeypatch.setattr("studies.core.tables._SHORT_BYTES", 0)
        monkeypatch.setattr("studies.cases.reading._SHORT_BYTES", 0)
        monkeypatch.setattr("studies.cases.api._SHORT_BODY_BYTES", 0)
        monkeypatch.setattr("studies.assessment.batches._PIECE_BYTES", 2000)
        monkeypatch.setattr("studies.registry.exports._MOST_RULES_OF_A_SHORT_EXPORT", 0)
        monkeypatch.setattr("studies.jobs.answers._PIECE_BYTES", 2000)

    return begin


@pytest.fixture
def study(ada):
    return ada.run("pv_margins", ada.upload())


@pytest.fixture
def rules(ada):
    return ada.run("voltage_rules", ada.upload(), **SMALL_RULES, second_opinion=False)


def errand_jobs():
    return Job.objects.filter(pipeline__in=ERRANDS)


def seen(response):
    headers = [response.get(name) for name in ("Content-Type", "Content-Disposition")]
    return response.status_code, headers, response.getvalue()


def browser_of(caller):
    browser = Client(headers={"Upgrade-Insecure-Requests": "1"})
    browser.force_login(caller.user)
    return browser


def test_a_worker_gives_the_same_parts_downloads_and_refusals(ada, rules, all_is_long):
    page = f"/studies/{rules['id']}/"
    paths = [page + part for part in (*PARTS, "outage/?outage=nothing", "figures/qv.json?bus=nothing")]
    downloads = ("tables/margins.csv", "curve/pv.csv", "curve/nothing.csv", "critical-case.m", "curve/qv.csv?outage=x")
    paths += [f"/api/v1{page}{download}" for download in downloads]
    paths += [f"/api/v1/networks/{rules['network']}/case.{extension}" for extension in ("m", "nothing")]
    paths += [f"/api/v1/sample-sets/{rules['sample_set']}/samples.csv", f"/api/v1/models/{rules['model']}/rules.csv"]
    paths += [f"/networks/{rules['network']}/diagram.json", f"/models/{rules['model']}/samples/0/?download"]
    at_once = [seen(ada.get(path)) for path in paths]
    assert not errand_jobs().exists()
    all_is_long()
    assert [seen(ada.get(path)) for path in paths] == at_once
    assert errand_jobs().count() == len(paths)


def test_a_page_is_traced_once_for_the_whole_team_and_no_other(
    ada, study, all_is_long, monkeypatch, django_capture_on_commit_callbacks
):
    all_is_long()
    paths = [f"/studies/{study['id']}/{part}" for part in PARTS]
    for _ in range(2):
        assert [ada.get(path, headers=POLL).status_code for path in paths] == [202] * 5
    assert errand_jobs().count() == 5
    Runner().work()
    monkeypatch.delattr(curves, "_tracer")
    colleague, stranger = Caller("bob", role="viewer"), Caller("eve", "South")
    assert [colleague.get(path, headers=POLL).status_code for path in paths] == [200] * 5
    assert [stranger.get(path, headers=POLL).status_code for path in paths] == [404] * 5
    assert ada.read(f"studies/{study['id']}/")["cpu_seconds"] == study["cpu_seconds"]

    folders = [files.results_folder(job) for job in errand_jobs()]
    with django_capture_on_commit_callbacks(execute=True):
        assert ada.delete(f"/api/v1/studies/{study['id']}/").status_code == 204
    assert (errand_jobs().count(), list(files.stored_under(*folders))) == (0, [])


def test_a_link_shows_progress_and_then_gives_the_file_even_to_a_full_team(ada, study, all_is_long, settings):
    all_is_long()
    settings.MAX_TEAM_BYTES = settings.MAX_ACTIVE_JOBS = 0
    browser = browser_of(ada)
    path = f"/api/v1/studies/{study['id']}/workbook.xlsx"
    waiting = browser.get(path)
    assert (waiting.status_code, "Waiting for a worker" in waiting.text) == (202, True)
    Runner().work()
    book = openpyxl.load_workbook(io.BytesIO(browser.get(path).getvalue()))
    assert book["margins"].max_row == 1 + len(ada.table(study, "margins"))


def test_a_crash_is_reported_and_tried_again(ada, study, all_is_long, monkeypatch):
    all_is_long()
    path = f"/studies/{study['id']}/figures/curves.json"
    with monkeypatch.context() as broken:
        broken.delattr(curves, "_tracer")
        ada.get(path, headers=POLL)
        Runner().work()
    failed = ada.get(path, headers=POLL)
    assert (failed.status_code, "drawing the figure" in failed.json()["detail"]) == (503, True)
    assert json.loads(ada.get(path).getvalue())["data"]


def test_an_errand_goes_before_its_teams_studies_and_has_an_extra_worker(ada, study, all_is_long):
    all_is_long()
    for _ in range(2):
        ada.start("power_flow", {"id": study["network"]})
    queue.claim("busy")
    ada.get(f"/studies/{study['id']}/outage/", headers=POLL)
    assert shares.next_job(shares.jobs_with_work()) == errand_jobs().get().pk
    Runner(among=shares.waiting_errands).work()
    assert (errand_jobs().get().status, Study.objects.filter(job__status="queued").count()) == ("succeeded", 1)


def test_downloads_are_dropped_sooner_than_figures(ada, study, all_is_long):
    all_is_long()
    ada.get(f"/api/v1/studies/{study['id']}/tables/margins.csv")
    ada.get(f"/studies/{study['id']}/outage/")
    left = []
    for age in (timedelta(minutes=9), timedelta(days=29), timedelta(days=31)):
        errand_jobs().update(finished_at=timezone.now() - age)
        errands.drop_old()
        left.append(errand_jobs().count())
    assert left == [2, 1, 0]


def test_an_export_follows_the_models_name(ada, rules, all_is_long):
    all_is_long()
    path = f"/api/v1/models/{rules['model']}/rules.pmml"
    ada.get(path)
    ada.send("versions/", {"name": "winter", "model": rules["model"]})
    assert b"winter@1" in ada.get(path).getvalue()


def states(model, count):
    names = TrainedModel.objects.get(pk=model).measurements
    odd = {"note": '}, {"x": \\', "parts": [{"a": 1}, {"b": [2]}], "lost": float("nan")}
    return [dict.fromkeys(names, 0.8 + number / count / 3) | odd for number in range(count)]


def test_a_long_batch_is_assessed_in_pieces_as_a_short_one_is_whole(
    ada, rules, all_is_long, monkeypatch, django_capture_on_commit_callbacks
):
    model = rules["model"]
    ada.send("versions/", {"name": "winter", "model": model})
    snapshots = states(model, 60)
    needed = next(iter(snapshots[0]))
    whole = json.dumps({"snapshots": snapshots}, indent=1)
    by_id = [
        whole,
        json.dumps({"snapshots": [*snapshots, {needed: "low"}]}),
        json.dumps({"snapshots": [*snapshots, {f"{needed}.quality": "bad"}]}),
        json.dumps({"snapshots": [*snapshots, 1, *snapshots]}),
        json.dumps({"snapshots": snapshots, "other": snapshots}),
        json.dumps({"snapshots": []}),
        json.dumps([{needed: 1.0}] * 200),
    ]
    posts = [(f"models/{model}/assess/", body) for body in by_id]
    for name in ("winter@1", "summer@1"):
        posts += [("assess/", json.dumps({"snapshots": snapshots, "model": name}))]
    posts += [("assess/", json.dumps({"model": "winter@1", "snapshots": snapshots}))]

    def post(path, body):
        with django_capture_on_commit_callbacks(execute=True):
            response = ada.post(f"/api/v1/{path}", body, content_type="application/json")
        return response.status_code, json.loads(response.getvalue())

    at_once = [post(*each) for each in posts]
    assert [status for status, _ in at_once] == [200, 400, 400, 400, 400, 200, 400, 200, 404, 200]
    uploads = list(files.stored_under("uploads"))
    all_is_long()
    assert [post(*each) for each in posts] == at_once
    assert [post(posts[0][0], body)[0] for body in (whole[:-1], whole.replace("]\n}", ",]}"))] == [400, 400]
    monkeypatch.setattr("studies.assessment.batches.MAX_ROWS", 59)
    assert "at most" in str(post(*posts[0]))
    assert (errand_jobs().count(), list(files.stored_under("uploads"))) == (0, uploads)


def test_a_long_table_has_an_address_for_its_sender_alone(ada, rules, all_is_long):
    page = f"/models/{rules['model']}/assess/"
    names = TrainedModel.objects.get(pk=rules["model"]).measurements
    rows = [names, *([f"{value:.2f}"] * len(names) for value in (0.9, 1.0, 1.1))]

    def post(**fields):
        table = SimpleUploadedFile("hours.csv", "\n".join(map(",".join, rows)).encode())
        return ada.post(page, {"file": table, **fields})

    shown, downloaded = post().context["rows"], seen(post(download=""))
    all_is_long()
    first, again = post(), post()
    assert (first.url, errand_jobs().count()) == (again.url, 1)
    assert browser_of(ada).get(first.url).status_code == 202
    assert ada.get(first.url).context["rows"] == shown
    assert seen(ada.get(post(download="").url)) == downloaded
    for address in (first.url, f"{page}?result=nonsense"):
        assert "no longer kept" in Caller("bob").get(address).text


def test_a_backup_does_not_look_for_the_upload_of_a_finished_errand(transactional_db, ada, all_is_long, tmp_path):
    model = small_model(ada)
    all_is_long()
    ada.post(f"/models/{model.pk}/assess/", {"file": SimpleUploadedFile("hours.csv", b"bus.9.vm_pu\n1.0")})
    Runner().work()
    assert errand_jobs().get().status == "succeeded"
    assert backup.back_up(tmp_path / "backup.zip").missing == ()


def test_only_one_of_the_pages_threads_waits_for_a_worker(ada, study, all_is_long, monkeypatch):
    all_is_long()
    path = f"/studies/{study['id']}/figures/curves.json"
    meanwhile = []
    monkeypatch.setattr("studies.jobs.answers.sleep", lambda _: (meanwhile.append(ada.get(path)), Runner().work()))
    assert [ada.get(path).status_code, meanwhile[0].status_code] == [200, 202]


def test_a_figure_is_drawn_by_a_worker_whose_last_study_was_stopped(ada, study, all_is_long):
    record = Study.objects.get(pk=study["id"])
    flag = StressSettings.among(record.parameters).solver(open_network(record.network)).stop
    flag.set()
    all_is_long()
    assert ada.get(f"/studies/{study['id']}/figures/curves.json").status_code == 200


def test_a_long_replay_is_left_to_a_worker(ada, rules, all_is_long):
    version = ada.send("versions/", {"name": "winter", "model": rules["model"]}).json()
    promotion = ada.send("promotions/", {"version": version["id"]}).json()
    Caller("boss", role="admin").send(f"promotions/{promotion['id']}/approve/", {})
    monitor = ada.send("monitors/", {"name": "Live", "model": "winter@production"}).json()["id"]
    names = TrainedModel.objects.get(pk=rules["model"]).measurements
    rows = [["time", *names], *([f"2024-01-01 0{hour}:00Z", *["1.0"] * len(names)] for hour in range(3))]

    def file():
        return SimpleUploadedFile("hours.csv", "\n".join(map(",".join, rows)).encode())

    all_is_long()
    assert ada.post("/api/v1/replays/", {"monitor": monitor, "file": file()}).json()["rows"] == 3
    waiting = ada.post(f"/monitors/{monitor}/replay/", {"file": file()}).url
    assert browser_of(ada).get(waiting).status_code == 202
    assert ada.get(waiting, follow=True).context["replay"].rows == 3
    del rows[0][0]
    assert ada.post("/api/v1/replays/", {"monitor": monitor, "file": file()}).status_code == 400


def test_a_long_study_has_its_page_made_as_it_ends(
    ada, study, all_is_long, monkeypatch, django_capture_on_commit_callbacks
):
    all_is_long()
    for least_seconds, expected in ((20, 0), (0, 5)):
        monkeypatch.setattr("frontend.views.runs.figures._LEAST_SECONDS_OF_A_LONG_STUDY", least_seconds)
        with django_capture_on_commit_callbacks(execute=True):
            ended = ada.run("pv_margins", {"id": study["network"]})
        assert errand_jobs().count() == expected
    Runner().work()
    parts = [part.partition("?")[0] + "?outage=&bus=" for part in PARTS]
    assert [ada.get(f"/studies/{ended['id']}/{part}", headers=POLL).status_code for part in parts] == [200] * 5


def test_a_worker_fills_in_the_base_case(ada, rules, all_is_long):
    page = f"/models/{rules['model']}/assess/?base-case"
    typed = ada.get(page).context["typed"]
    all_is_long()
    assert (ada.get(page).context["typed"], errand_jobs().count()) == (typed, 1)


def test_a_crash_in_a_batch_leaves_nothing_behind(ada, rules, all_is_long, monkeypatch):
    all_is_long()
    monkeypatch.delattr("studies.assessment.batches.spans")
    assert ada.send(f"models/{rules['model']}/assess/", {"snapshots": [{}]}).status_code == 503
    assert not errand_jobs().exists()


def test_a_worker_that_has_loaded_no_views_finds_an_errand(tmp_path):
    program = "import django; django.setup(); import studies.cases.api"
    settings = {"DJANGO_SETTINGS_MODULE": "webapp.settings", "GRIDLORE_DATA_DIR": str(tmp_path)}
    assert subprocess.run([sys.executable, "-c", program], env=os.environ | settings, check=False).returncode == 0
