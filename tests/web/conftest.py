import csv
import io

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from rest_framework.test import APIClient

from studies.jobs.runner import Runner
from studies.people.accounts import create_token, ensure_member
from tests.cases import case_path

SMALL_RULES = {
    "load_patterns": 1,
    "points_per_band": 4,
    "contingencies": "branches",
    "learner": "c45",
    "trade_offs": False,
}


class Caller(APIClient):
    """A team member, with a token for the API and a session for the pages. Jobs run in this process."""

    def __init__(self, name="ada", team="North", role="planner"):
        super().__init__()
        self.user = ensure_member(name, team, role).user
        self.credentials(HTTP_AUTHORIZATION=f"Bearer {create_token(self.user, 'test')}")
        self.force_login(self.user)

    def read(self, path):
        response = self.get(f"/api/v1/{path}")
        assert response.status_code == 200, response.content
        return response.json()

    def send(self, path, body=None):
        return self.post(f"/api/v1/{path}", body, format="json")

    def finish(self, collection, response):
        assert response.status_code == 201, response.content
        Runner().work()
        return self.read(f"{collection}/{response.json()['id']}/")

    def upload(self, content="case14", filename="case.m", **fields):
        data = (
            content
            if isinstance(content, bytes)
            else content.encode()
            if "\n" in content
            else case_path(content).read_bytes()
        )
        return self.finish(
            "networks", self.post("/api/v1/networks/", {"file": SimpleUploadedFile(filename, data), **fields})
        )

    def start(self, kind, network, **parameters):
        return self.send("studies/", {"kind": kind, "network": network["id"], "parameters": parameters})

    def run(self, kind, network, **parameters):
        return self.finish("studies", self.start(kind, network, **parameters))

    def csv(self, path):
        return list(
            csv.DictReader(io.StringIO(self.get(f"/api/v1/{path}", HTTP_ACCEPT="text/csv").getvalue().decode()))
        )

    def table(self, study, name):
        return self.csv(f"studies/{study['id']}/tables/{name}.csv")


@pytest.fixture(autouse=True)
def worker_at_hand(monkeypatch):
    """A call that waits for a worker gets one, in this process."""
    monkeypatch.setattr("studies.jobs.answers.sleep", lambda _: Runner().work())


@pytest.fixture
def ada(db):
    return Caller()
