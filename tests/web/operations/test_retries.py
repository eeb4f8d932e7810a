"""Requests with an idempotency key, on a database that really commits."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection

from studies.core import files
from studies.models import KeptAnswer, Network
from studies.teams.models import Team
from tests.cases import case_path
from tests.web.conftest import Caller

pytestmark = pytest.mark.django_db(transaction=True)


def post_case(caller):
    file = SimpleUploadedFile("case.m", case_path("case9").read_bytes())
    return caller.post("/api/v1/networks/", {"file": file}, headers={"Idempotency-Key": "first"})


def on_another_connection(work):
    def and_close():
        try:
            return work()
        finally:
            connection.close()

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(and_close).result()


def while_the_upload_is_stored(monkeypatch, work):
    store = files.store
    found = []

    def storing(upload):
        if threading.current_thread() is threading.main_thread():
            found.append(on_another_connection(work))
        return store(upload)

    monkeypatch.setattr(files, "store", storing)
    return found


def test_others_can_write_while_an_upload_is_stored(monkeypatch):
    made = while_the_upload_is_stored(monkeypatch, lambda: Team.objects.create(name="South"))
    assert (post_case(Caller()).status_code, len(made)) == (201, 1)


def test_a_twin_that_ends_first_gives_both_their_answer(monkeypatch):
    ada = Caller()
    twins = while_the_upload_is_stored(monkeypatch, lambda: post_case(ada))
    overtaken = post_case(ada)
    assert (overtaken.json(), overtaken["Idempotent-Replayed"]) == (twins[0].json(), "true")
    assert Network.objects.count() == 1


def test_an_operation_is_undone_if_its_answer_cannot_be_kept(monkeypatch):
    def fail(*_, **__):
        raise MemoryError

    monkeypatch.setattr(KeptAnswer, "save", fail)
    with pytest.raises(MemoryError):
        post_case(Caller())
    assert not Network.objects.exists()
