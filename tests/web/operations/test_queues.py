"""Fair shares, limits on chunks, and resuming."""

import errno
import os
import time
from datetime import timedelta
from unittest.mock import Mock

import pytest
from django.db import OperationalError
from django.utils import timezone

from engine.voltage import curves
from studies.core import files
from studies.jobs import queue, shares
from studies.jobs.pipeline import PIPELINES
from studies.jobs.runner import Runner, worker_name
from studies.kinds import power_flow
from studies.models import Chunk, Job, Study, Worker
from studies.operations.cleanup import clean_up
from tests.web.conftest import Caller
from webapp import supervisor


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(curves, "_CHUNK_SECONDS", 0.003)


def run_chunks(count):
    for _ in range(count):
        assert Runner().run_one()


def fail_next_write(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(files, "write", Mock(side_effect=OSError(errno.ENOSPC, "No space left on device")))
        Runner().work()


def test_many_studies_of_one_team_do_not_delay_another_team(ada):
    bob = Caller("bob", "South")
    theirs, ours = bob.upload(), ada.upload()
    for _ in range(10):
        ada.start("power_flow", ours)
    run_chunks(1)
    late = bob.start("power_flow", theirs).json()
    run_chunks(1)
    assert bob.read(f"studies/{late['id']}/")["status"] == "succeeded"


def test_a_worker_is_shared_by_time_and_not_by_chunks(ada, small_chunks):
    bob = Caller("bob", "South")
    theirs = bob.upload()
    ada.start("pv_margins", ada.upload())
    run_chunks(1)
    Job.objects.filter(team__name="South").update(due_at=None)
    slow = queue.claim("worker")
    slow.chunk.started_at -= timedelta(minutes=5)
    PIPELINES["pv_margins"][1].run(slow)
    small = f"studies/{bob.start('pv_margins', theirs).json()['id']}/"
    queue.commit(slow, 300)
    while bob.read(small)["status"] != "succeeded":
        run_chunks(1)
    assert Job.objects.get(pk=slow.job.pk).chunks_done == 1


def test_a_relief_worker_serves_only_a_team_that_has_no_worker(ada, small_chunks):
    bob = Caller("bob", "South")
    theirs = bob.upload()
    ada.start("pv_margins", ada.upload())
    run_chunks(1)
    assert queue.claim("busy")
    small = bob.start("power_flow", theirs).json()
    Job.objects.update(due_at=None, queued_at=timezone.now() + timedelta(minutes=1))
    assert not shares.is_any_kept_waiting(shares.unserved_jobs())
    Job.objects.update(queued_at=timezone.now() - timedelta(seconds=2))
    assert shares.is_any_kept_waiting(shares.unserved_jobs())
    Runner(Worker.Mode.RELIEF, shares.unserved_jobs).work()
    assert bob.read(f"studies/{small['id']}/")["status"] == "succeeded"
    assert Job.objects.get(status="running").chunks_done == 0
    assert not shares.is_any_kept_waiting(shares.unserved_jobs())


def test_a_chunk_past_the_time_limit_costs_its_worker(ada, settings):
    ada.start("power_flow", ada.upload())
    chunk = queue.claim("slow").chunk
    worker = Mock(started=time.monotonic(), memory_bytes=lambda: 0, process=Mock(poll=lambda: None))
    assert supervisor._fault(worker, chunk) is None
    chunk.started_at -= timedelta(seconds=settings.MAX_CHUNK_SECONDS + 1)
    assert "time limit of 1,800 s" in supervisor._fault(worker, chunk)


def test_a_resumed_study_repeats_no_finished_chunk(ada, small_chunks, monkeypatch):
    network = ada.upload()
    undisturbed = ada.table(ada.run("pv_margins", network), "margins")
    study = ada.start("pv_margins", network).json()
    path = f"studies/{study['id']}/"
    run_chunks(3)
    fail_next_write(monkeypatch)
    assert [ada.read(path)[key] for key in ("status", "error", "resumable")] == [
        "failed",
        "The server's disk is full.",
        True,
    ]
    assert "Resume</button>" in ada.get(f"/{path}").text
    assert ada.send(f"{path}resume/").json()["status"] == "queued"
    step = queue.claim("worker")
    assert (step.chunk.stage, step.chunk.index) == ("trace_margins", 2)
    queue.release(Chunk.objects.all())
    Runner().work()
    assert ada.table(study, "margins") == undisturbed
    assert "cannot be resumed" in ada.send(f"{path}resume/").json()["detail"]


def test_a_chunk_that_was_running_when_its_study_failed_is_run_on_resuming(ada, small_chunks, monkeypatch):
    study = ada.start("pv_margins", ada.upload()).json()
    run_chunks(1)
    early, late = queue.claim("early"), queue.claim("late")
    fail_next_write(monkeypatch)
    assert not queue.commit(early, 1, "Stopped.")
    ada.send(f"studies/{study['id']}/resume/")
    assert not queue.commit(late, 1, "Stopped.")
    Runner().work()
    assert len(ada.table(study, "margins")) == 26


def test_kept_chunks_go_after_a_week(ada, small_chunks, monkeypatch, django_capture_on_commit_callbacks):
    study = Study.objects.get(pk=ada.start("pv_margins", ada.upload()).json()["id"])
    run_chunks(2)
    fail_next_write(monkeypatch)
    for days, kept in ((6, True), (8, False)):
        Job.objects.update(finished_at=timezone.now() - timedelta(days))
        with django_capture_on_commit_callbacks(execute=True):
            clean_up()
        assert (
            any(files.stored_under(files.scratch_folder(study.job)))
            == ada.read(f"studies/{study.pk}/")["resumable"]
            == kept
        )


def test_a_result_that_cannot_be_recorded_fails_its_study_at_once(ada, monkeypatch):
    network = ada.upload()
    monkeypatch.setattr(power_flow, "flow_summary", lambda *_: {"loss": float("nan")})
    assert "Gridlore failed while solving the power flow" in ada.run("power_flow", network)["error"]


def test_a_commit_whose_answer_is_lost_keeps_its_files(ada, monkeypatch):
    network, commit = ada.upload(), queue.commit

    def commit_unheard(*arguments):
        commit(*arguments)
        raise OperationalError("server closed the connection unexpectedly")

    monkeypatch.setattr(queue, "commit", commit_unheard)
    assert len(ada.table(ada.run("power_flow", network), "buses")) == 14


@pytest.mark.parametrize(("computing", "state"), [(True, "running"), (False, "waiting")])
def test_a_silent_worker_keeps_its_chunk_only_while_it_computes(ada, computing, state):
    ada.start("power_flow", ada.upload())
    name, long_ago = worker_name(os.getpid()), timezone.now() - timedelta(minutes=1)
    queue.claim(name)
    Worker.objects.create(name=name, seen_at=long_ago)
    Chunk.objects.update(lease_until=long_ago)
    supervisor._vouch_for(Mock(pid=os.getpid(), has_computed=lambda: computing))
    queue.sweep()
    assert (Chunk.objects.get().state, queue.ready_workers().exists()) == (state, computing)
