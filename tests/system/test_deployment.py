"""The compose file, the settings for a proxy, and moving an embedded install to PostgreSQL, Redis and S3."""

import json
import os
import shutil
import subprocess
from contextlib import ExitStack

import boto3
import httpx
import pytest
from moto.server import ThreadedMotoServer

from tests.backends import missing, team_backends
from tests.cases import case_path
from tests.live import Api, Server
from tests.system.deployments import COMPOSE_FILE, SECRETS, freeze_in_a_chunk
from tests.web.conftest import SMALL_RULES

S3_LOGIN = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
BEHIND_PROXY = {"GRIDLORE_PROXY_ADDRESS": "127.0.0.1", "GRIDLORE_ALLOWED_HOSTS": "grid.example"}
FORWARDED = {"X-Forwarded-Proto": "https", "Host": "grid.example"}


def compose_config(folder, variables):
    program = [os.environ["COMPOSE"]] if "COMPOSE" in os.environ else ["docker", "compose"]
    if (
        not shutil.which(program[0])
        or subprocess.run([*program, "version"], capture_output=True, check=False).returncode
    ):
        missing("needs `docker compose`, or the path of its program in COMPOSE")
    command = [*program, "--file", COMPOSE_FILE, "--project-directory", folder, "config", "--format", "json"]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=False)


def test_the_compose_file_is_valid_publishes_one_port_and_has_no_default_secret(tmp_path):
    services = json.loads(compose_config(tmp_path, SECRETS).stdout)["services"]
    assert [(name, port["host_ip"]) for name, each in services.items() for port in each.get("ports", [])] == [
        ("web", "127.0.0.1")
    ]
    assert all("healthcheck" in service for service in services.values())
    for secret in SECRETS:
        refused = compose_config(tmp_path, SECRETS | {secret: ""})
        assert (refused.returncode != 0, secret in refused.stderr) == (True, True)


@pytest.fixture(scope="module")
def bucket():
    store = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    store.start()
    url = "http://{}:{}".format(*store.get_host_and_port())
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (S3_LOGIN | {"aws_ec2_metadata_disabled": "true", "no_proxy": "127.0.0.1"}).items():
            patch.setenv(name.upper(), value)
        patch.setenv("no_proxy", "127.0.0.1")
        yield boto3.resource("s3", endpoint_url=url, region_name="us-east-1").create_bucket(Bucket="gridlore")
    store.stop()


@pytest.fixture(scope="module")
def moved(server, bucket, tmp_path_factory):
    """A backup of the running server, taken in the middle of a study, restored elsewhere and served behind a proxy."""
    folder, before = tmp_path_factory.mktemp("moved"), server.api("mover", "Movers")
    learned = before.run("voltage_rules", before.upload(case_path("case14")), **SMALL_RULES)
    network = before.upload(case_path("case_ACTIVSg500"))
    unfinished = before.start("pv_margins", network, assumptions="textbook")
    server.gridlore("backup", folder / "backup.zip")
    with ExitStack() as stack:
        s3 = {"GRIDLORE_S3_BUCKET": bucket.name, "GRIDLORE_S3_PREFIX": "live"}
        s3["GRIDLORE_S3_ENDPOINT_URL"] = bucket.meta.client.meta.endpoint_url
        moved = Server(
            folder, "--workers", "1", "--no-examples", settings=team_backends(stack) | s3 | BEHIND_PROXY, start=False
        )
        moved.gridlore("restore", folder / "backup.zip")
        moved.start()
        stack.enter_context(moved)
        moved.before, moved.after = before, Api(moved.url, before.headers["Authorization"].split()[1])
        moved.after.headers.update(FORWARDED)
        moved.learned, moved.network, moved.unfinished = learned, network, unfinished
        yield moved


def test_a_restored_backup_gives_the_same_assessments_and_tables(moved):
    model = f"models/{moved.learned['model']}/"
    names = moved.before.read(model)["measurements"]
    buses = moved.before.get(f"networks/{moved.learned['network']}/tables/buses.csv").text
    assert moved.after.get(f"networks/{moved.learned['network']}/tables/buses.csv").text == buses
    snapshots = [dict.fromkeys(names, level / 20) for level in range(30)]
    answers = [
        api.post(f"{model}assess/", json={"snapshots": snapshots}).raise_for_status()
        for api in (moved.before, moved.after)
    ]
    assert answers[0].content == answers[1].content
    assert json.dumps(moved.after.read(model)["validation"]) == json.dumps(moved.before.read(model)["validation"])
    before, after = (api.table(api.finished(moved.unfinished), "margins") for api in (moved.before, moved.after))
    assert before == after


def test_files_go_to_s3_and_leave_it_with_their_record(moved, bucket):
    def keys():
        return {item.key for item in bucket.objects.all() if "/scratch/" not in item.key}

    moved.after.finished(moved.unfinished)
    before, network = keys(), moved.after.upload(case_path("case9"))
    assert {key.split("/")[1] for key in keys() - before} == {"uploads", "results"}
    moved.after.delete(f"networks/{network['id']}/").raise_for_status()
    assert (keys(), (moved.folder / "data" / "files").exists()) == (before, False)
    assert moved.gridlore("clean") == "Deleted 0 orphaned files.\n"


def test_behind_a_proxy_all_is_https_and_the_deployment_check_is_clean(moved):
    assert moved.after.read(moved.unfinished)["page"].startswith("https://grid.example/")
    with httpx.Client(base_url=moved.url, trust_env=False) as browser:
        plain, secure = browser.get("/accounts/login/"), browser.get("/accounts/login/", headers=FORWARDED)
    assert (plain.status_code, plain.headers["Location"][:8]) == (301, "https://")
    assert ("Secure" in secure.headers["Set-Cookie"], "Strict-Transport-Security" in secure.headers) == (True, True)
    assert "script-src 'self';" in secure.headers["Content-Security-Policy"]
    assert "no issues" in moved.gridlore("check", "--deploy")


def test_an_upload_does_not_wait_for_another_teams_long_chunk(moved):
    """A frozen worker stands for one in a long chunk: its lease of 30 s outlasts the test."""
    other = moved.api("bob", "South")
    other.headers.update(FORWARDED)
    (worker,) = moved.regular_workers()
    study = moved.after.start("pv_margins", moved.network, assumptions="textbook")
    try:
        freeze_in_a_chunk(moved, worker)
        assert other.upload(case_path("case9"))["status"] == "succeeded"
        assert sorted(each["state"] for each in other.read("server/")["workers"]) == ["ready", "relief"]
        assert moved.after.read(study)["status"] == "running"
    finally:
        worker.resume()


def test_the_form_shows_a_size_and_the_page_shows_the_workers(server, page):
    api = server.api("viv", "Sizers")
    network = api.upload(case_path("case14"))
    page.goto(server.gridlore("link", "viv", "--url", server.url).strip())
    page.goto(f"{server.url}/networks/{network['id']}/new-study/pv_margins/")
    page.get_by_text("Estimated size:").wait_for()
    page.goto(f"{server.url}/server/")
    assert page.get_by_role("row").filter(has_text=":").count() >= server.workers() == 2
