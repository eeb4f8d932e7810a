"""Estimates, quotas, the rate limit, idempotency keys, and what the server tells of itself."""

from unittest.mock import Mock

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families
from rest_framework.test import APIClient

from studies.core import files
from studies.jobs import queue
from studies.jobs.runner import Runner
from studies.kinds.parameters.stress import PowerFlowParameters
from studies.models import Job, KeptAnswer, Network, Study, Worker
from tests.cases import case_path
from tests.web.conftest import Caller
from webapp import middleware


@pytest.fixture
def two_hours(monkeypatch):
    monkeypatch.setattr(PowerFlowParameters, "cost", lambda self, subject: 7200.0)


def post_case(caller, case="case14", **headers):
    return caller.post(
        "/api/v1/networks/", {"file": SimpleUploadedFile("case.m", case_path(case).read_bytes())}, headers=headers
    )


def test_a_size_is_shown_before_the_start(ada, two_hours):
    network = ada.upload()
    for name in "ab":
        Worker.objects.create(name=name, seen_at=timezone.now())
    size = ada.send("studies/estimate/", {"kind": "power_flow", "network": network["id"]}).json()
    assert size == {"cpu_seconds": 7200, "workers": 2, "seconds": 3600, "refusal": "", "chosen": {}}
    form = f"/networks/{network['id']}/new-study/power_flow/"
    assert "<b>2.0 h</b> of computing, or 60 min when shared" in ada.post(f"{form}?estimate").text
    assert "once the settings are complete" in ada.post(f"{form}?estimate", {"q_limits": "perhaps"}).text
    assert not Study.objects.exists()
    assert ada.start("power_flow", network).json()["estimated_cpu_seconds"] == 7200


def test_a_margin_studys_estimate_follows_its_curves(ada):
    body = {"kind": "pv_margins", "network": ada.upload()["id"]}
    intact, one, every = (
        ada.send("studies/estimate/", body | {"parameters": {"contingencies": choice}}).json()["cpu_seconds"]
        for choice in ("none", ["gen.2-1"], "n-1")
    )
    assert (one / intact, every / intact) == pytest.approx((2, 26))


def test_too_large_a_study_is_refused_even_if_its_network_was_still_being_read(ada, two_hours, settings):
    settings.MAX_STUDY_CPU_HOURS = 1.5
    network = post_case(ada).json()
    early = ada.run("power_flow", network)
    refusal = "This study would take about 2.0 CPU hours, and the limit is 1.5."
    assert (early["error"].startswith(refusal), early["resumable"]) == (True, False)
    assert ada.start("power_flow", network).json()["detail"].startswith(refusal)


def test_a_team_that_is_full_is_refused_until_it_deletes(
    ada, settings, tmp_path, django_capture_on_commit_callbacks, monkeypatch
):
    settings.MEDIA_ROOT = tmp_path
    monkeypatch.setattr(queue, "wake", Mock())
    with django_capture_on_commit_callbacks(execute=True):
        network = ada.upload()
    stored = ada.read("server/")["queues"][0]["stored_bytes"]
    assert stored == sum(map(files.size, files.stored_under(*files.FOLDERS)))
    settings.MAX_TEAM_BYTES = stored - 1
    for refused in (post_case(ada), ada.start("power_flow", network)):
        assert (refused.status_code, "Team North has no room" in refused.json()["detail"]) == (400, True)
    page = ada.post("/networks/upload/", {"file": SimpleUploadedFile("case.m", b"mpc")})
    assert (page.status_code, "Team North has no room" in page.text) == (400, True)
    with django_capture_on_commit_callbacks(execute=True):
        ada.delete(f"/api/v1/networks/{network['id']}/")
    assert list(files.stored_under(*files.FOLDERS)) == []
    assert post_case(ada).status_code == 201


def test_a_teams_queue_has_a_limit_of_its_own(ada, settings):
    settings.MAX_ACTIVE_JOBS = 2
    assert [post_case(caller).status_code for caller in (ada, ada, ada, Caller("bob", "South"))] == [201, 201, 400, 201]


def test_a_caller_over_the_rate_limit_is_told_how_long_to_wait(ada, settings, monkeypatch):
    settings.MAX_REQUESTS_PER_MINUTE = 3
    clock = Mock(time=Mock(return_value=6045), perf_counter=lambda: 0)
    monkeypatch.setattr(middleware, "time", clock)
    answers = [ada.get("/api/v1/networks/") for _ in range(4)]
    assert [answer.status_code for answer in answers] == [200, 200, 200, 429]
    assert (answers[-1]["Retry-After"], "3 requests a minute" in ada.get("/").text) == ("15", True)
    assert Caller("bob").get("/api/v1/networks/").status_code == 200
    clock.time.return_value += 15
    assert ada.get("/api/v1/networks/").status_code == 200


def test_a_repeated_post_is_done_once(ada):
    key = {"Idempotency-Key": "first"}
    first, again, other = post_case(ada, **key), post_case(ada, **key), post_case(ada, "case9", **key)
    assert (first.status_code, again.status_code, other.status_code) == (201, 201, 422)
    assert (again.json(), again["Idempotent-Replayed"], Network.objects.count()) == (first.json(), "true", 1)
    Runner().work()
    assert ada.read(f"networks/{first.json()['id']}/")["summary"]["buses"] == 14
    assert post_case(Caller("bob", "South"), **key).json()["team"] == "South"
    assert post_case(ada, **{"Idempotency-Key": "k" * 256}).status_code == 400


def test_a_refused_post_does_not_use_up_its_key(ada):
    body = {"kind": "power_flow", "network": ada.upload()["id"]}
    tries = [body | {"kind": "none"}, body, dict(reversed(body.items()))]
    answers = [ada.post("/api/v1/studies/", each, format="json", headers={"Idempotency-Key": "k"}) for each in tries]
    assert ([answer.status_code for answer in answers], Study.objects.count()) == ([400, 201, 201], 1)


def test_a_kept_answer_does_not_give_away_a_new_token(ada):
    first, again = (
        ada.post("/api/v1/tokens/", {"name": "a"}, format="json", headers={"Idempotency-Key": "k"}) for _ in "12"
    )
    assert "gl_" in first.text
    assert again.json() == first.json()
    assert "gl_" not in str(list(KeptAnswer.objects.values_list("key", "fingerprint", "status")))
    assert first.text.split("gl_")[1][:40] not in KeptAnswer.objects.get().body


def test_the_servers_page_hides_other_teams_from_all_but_its_admin(ada):
    bob = Caller("bob", "South")
    post_case(ada), post_case(ada)
    Worker.objects.create(name="host:1", seen_at=timezone.now())
    queue.claim("host:1")
    ours, theirs = ada.read("server/"), bob.read("server/")
    assert [ours["workers"][0][key] for key in ("busy", "team", "activity")] == [True, "North", "Reading the case"]
    assert [ours["queues"][0][key] for key in ("queued", "running", "workers")] == [1, 1, 1]
    assert (theirs["workers"][0]["busy"], theirs["other_teams_jobs"], "North" in str(theirs)) == (True, 2, False)
    assert "North" not in bob.get("/server/").text
    bob.user.is_superuser = True
    bob.user.save()
    assert "Reading the case, for North" in bob.get("/server/").text


def test_metrics_count_jobs_and_requests(ada, settings):
    settings.METRICS_TOKEN = "secret"
    ada.start("power_flow", ada.upload())
    text = APIClient().get("/metrics", HTTP_AUTHORIZATION="Bearer secret").text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    values = {(sample.name, *sample.labels.values()): sample.value for sample in samples}
    assert [values["gridlore_jobs", status] for status in ("queued", "succeeded", "failed")] == [1, 1, 0]
    assert values["gridlore_stored_bytes", "North"] == Job.objects.get(status="succeeded").stored_bytes > 0
    assert values["gridlore_request_seconds_count", "api:study-list", "2xx"] >= 1
