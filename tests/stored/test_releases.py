"""A data folder that a release made opens whole: a real server migrates it, and all that it held still answers."""

import json
import tarfile
from collections import Counter
from pathlib import Path

import pytest

from tests.crawler import crawl, signed_in
from tests.every_kind import audit, created, run
from tests.live import QuickServer
from tests.telemetry import OF_A_STATE, OF_A_SWING

ARCHIVES = sorted(Path(__file__).with_name("releases").glob("*.tar.xz"))


@pytest.fixture(scope="module", params=ARCHIVES, ids=lambda path: path.name.partition(".tar")[0])
def server(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(request.param) as archive:
        archive.extractall(folder)
    with QuickServer(folder, "--workers", "1") as running:
        yield running


@pytest.fixture(scope="module")
def record(server):
    return json.loads((server.folder / "record.json").read_text())


@pytest.fixture(scope="module")
def api(server):
    return server.api()


def is_whole(address, then, now):
    """A table may gain columns, and a figure that had nothing to show may be drawn."""
    if then is None:
        return now["status"] == 200
    if then["status"] != 200:  # Such as a case in a format that cannot hold it.
        return now["status"] < 500
    is_traced_again = "/curve/" in address
    return (
        now["status"] == 200
        and (is_traced_again or now.get("rows") == then.get("rows"))
        and set(now.get("columns", ())) >= set(then.get("columns", ()))
        and now.get("drawn", False) >= then.get("drawn", False)
    )


def test_every_page_figure_table_download_and_resource_answers(server, record):
    # Styles and scripts may be renamed. Those that today's pages name are fetched with the pages.
    shown = {address: then for address, then in record["shown"].items() if not address.startswith("/static/")}
    found = crawl(signed_in(server, "ada"), shown)
    broken = [f"{address}: {now}" for address, now in found.items() if not is_whole(address, shown.get(address), now)]
    assert not broken, "\n".join([*broken, server.log.read_text()])


def test_every_model_gives_the_labels_that_it_gave(api, record):
    for model, answers in record["answers"].items():
        body = {"snapshots": [answer["snapshot"] for answer in answers]}
        results = created(api, f"models/{model}/assess/", json=body)["results"]
        assert [result["label"] for result in results] == [answer["label"] for answer in answers], f"model {model}"


def test_stored_rules_have_the_checks_of_new_ones(api, record):
    """Among them are transient rules that were retrained, and so were stored with no check of their telemetry."""
    tried = Counter()
    for model, answers in record["answers"].items():
        for answer in answers:
            if answer["label"] in ("unstable", "A", "E"):
                is_swing = any(name.endswith((".clear", ".clear+9")) for name in answer["snapshot"])
                spoils = (OF_A_SWING if is_swing else OF_A_STATE).values()
                body = {"snapshots": [spoil(answer["snapshot"], {}) for spoil in spoils]}
                results = created(api, f"models/{model}/assess/", json=body)["results"]
                assert not {"stable", "N"} & {result["label"] for result in results}, f"model {model}"
                tried[is_swing] += 1
    assert min(tried[True], tried[False]) > 3


def test_the_monitor_and_the_fault_events_carry_on(api, record):
    (monitor,) = api.read("monitors/")["results"]
    answer = record["answers"][str(api.read("versions/resolve/?reference=north@production")["model"])][0]
    body = {"snapshots": [{"time": "2026-03-01T15:00:00Z", "values": answer["snapshot"]}]}
    (reading,) = created(api, f"monitors/{monitor['id']}/snapshots/", json=body)["results"]
    assert reading["result"]["label"] == answer["label"]
    for event in api.read("fault-events/")["results"]:
        changed = api.patch(f"fault-events/{event['id']}/", json={"note": "Seen again"}).raise_for_status().json()
        assert (changed["zone"], changed["confirmed_line"]) == (event["zone"], event["confirmed_line"])


@pytest.mark.parametrize("kind", ["voltage_rules", "severity", "transient_rules", "fault_locator"])
def test_a_stored_model_can_be_audited(api, kind):
    study = api.read(f"studies/?kind={kind}&status=succeeded")["results"][-1]
    (result,) = api.read(f"audits/?study={audit(api, study['model'], states=100)['id']}")["results"]
    assert result["accuracy"] > 0.5


@pytest.mark.parametrize("kind", ["voltage_rules", "severity", "transient_rules", "train"])
def test_stored_samples_can_be_learned_from(api, kind):
    study = api.read(f"studies/?kind={kind}&status=succeeded")["results"][-1]
    trained = run(api, "train", {"sample_set": study["sample_set"]}, folds=2, trade_offs=False)
    assert api.read(f"models/{trained['model']}/")["validation"]["random_folds"]["accuracy"] > 0.5
