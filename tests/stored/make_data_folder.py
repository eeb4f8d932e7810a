"""Fills a data folder with a release's own code: `python -m tests.stored.make_data_folder CHECKOUT NAME`.

The archive also holds what that release showed at each address, and the labels that its models gave. The data are made
up, apart from the 39-bus example. It has no secret key, and the secrets of its tokens are not kept.
"""

import argparse
import csv
import io
import json
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

from tests.crawler import Page, crawl, signed_in
from tests.every_kind import OUTAGES, audit, created, run, run_every_kind, succeeded, upload_samples
from tests.formats import small_raw
from tests.live import Server
from tests.planner_tables import study_results
from tests.records import record_files

FOLDER = Path(__file__).with_name("releases")
# The release's own code runs this. A model that was retrained on simulated samples gets states of their study.
_SIMULATE = """
import django, json, numpy, os
os.environ["DJANGO_SETTINGS_MODULE"] = "webapp.settings"
django.setup()
from engine.stop import StopFlag
from studies.assessment.services import open_model
from studies.kinds import KINDS
from studies.kinds.base import AuditRequest
from studies.models import TrainedModel

states = {}
for model in TrainedModel.objects.all():
    if study := model.study.source.study if model.study.source else model.study:
        read_by = model if model.type == study.model.type else study.model
        rng = numpy.random.default_rng(0)
        read = open_model(read_by.key)
        request = AuditRequest(study.required_network, study.settled_parameters, read, 24, rng, StopFlag())
        cases = list(KINDS[study.kind].examine(request))
        states[model.pk] = [dict(case.snapshot) for case in rng.permutation(cases)[:12]]
print(json.dumps(states, default=float))
"""


def add_studies(api, studies):
    """The other learners and modes, models of simulated samples, and studies that failed or were cancelled."""
    grid = {"network": studies["power_flow"]["network"]}
    samples = {"sample_set": studies["train"]["sample_set"]}
    small = {"folds": 2, "trade_offs": False}
    for learner in ("elm", "lp_svm"):
        run(api, "train", samples, learner=learner, attributes_kept=3, **small)
    for kind in ("voltage_rules", "severity", "transient_rules"):
        run(api, "train", {"sample_set": studies[kind]["sample_set"]}, **small)
    run(api, "compare", samples, model=studies["train"]["model"], learners="quick", folds=2)
    run(api, "voltage_rules", grid, preset="published", contingencies=OUTAGES[:2], load_patterns=2, trade_offs=False)
    run(
        api, "transient_rules", grid, dynamic_data="new_england", mode="preventive", samples=200, ants=40, compare=False
    )
    run(api, "pv_margins", grid, contingencies=OUTAGES, sink=["bus.7", "bus.8"])
    margins = upload_samples(api, study_results(120).drop(columns="state"), label="margin", band_edges="1 5")
    run(api, "train", {"sample_set": margins["id"]}, **small)

    upload = created(api, "networks/", files={"file": ("small.raw", small_raw().encode())})
    run(api, "pv_margins", {"network": succeeded(api, "networks", upload)["id"]})
    broken = created(api, "networks/", files={"file": ("broken.m", b"no case")})
    assert api.finished(f"networks/{broken['id']}/")["status"] == "failed"
    created(api, f"{api.start('severity', {'id': grid['network']})}cancel/")


def add_audits(api, studies):
    for kind in ("severity", "transient_rules", "fault_locator"):
        audit(api, studies[kind]["model"], states=100)
    fresh = upload_samples(api, study_results(120, seed=1), label="state", group="curve")
    audit(api, studies["train"]["model"], sample_set=fresh["id"])


def add_registry(api, approver, studies):
    """Version 1 of `north` is in production, and version 2 awaits approval."""
    model = studies["voltage_rules"]["model"]
    first = created(api, "versions/", json={"model": model, "name": "north", "tags": ["winter"]})
    promotion = created(api, "promotions/", json={"version": first["id"], "reason": "For the winter"})
    created(approver, f"promotions/{promotion['id']}/approve/", json={"comment": "Checked"})
    file = {"file": ("model.json", api.get(f"models/{model}/model.json").content)}
    second = created(api, "versions/import/", files=file, data={"name": "north"})
    created(api, "promotions/", json={"version": second["id"], "reason": "A copy"})
    for kind in ("severity", "transient_rules", "fault_locator", "train"):
        created(api, "versions/", json={"model": studies[kind]["model"], "name": kind})


def add_monitor(api, snapshots):
    tag = {"tag": "RIVER.KV", "measurement": "bus.14.vm_pu", "scale": 0.008}
    monitor = created(api, "monitors/", json={"name": "North", "model": "north@production", "tags": [tag]})
    times = [f"2026-03-01T14:{minute:02}:00Z" for minute in range(len(snapshots) + 1)]
    readings = [{"time": time, "values": values} for time, values in zip(times, [{}, *snapshots], strict=True)]
    created(api, f"monitors/{monitor['id']}/snapshots/", json={"snapshots": readings})
    table = io.StringIO()
    writer = csv.DictWriter(table, ["time", *snapshots[0]])
    writer.writeheader()
    writer.writerows({"time": reading["time"]} | reading["values"] for reading in readings)
    created(api, "replays/", data={"monitor": monitor["id"]}, files={"file": ("day.csv", table.getvalue().encode())})


def add_fault_events(api, browser, model, snapshots):
    """One that is confirmed, one from a relay's record, and one that is simulated."""
    typed = created(api, "fault-events/", json={"model": model, "measurements": snapshots[0]})
    found = {"confirmed_line": typed["result"]["sections"][0]["line"], "note": "A branch on the line"}
    api.patch(f"fault-events/{typed['id']}/", json=found).raise_for_status()
    files = [("file", item) for item in record_files(snapshots[1]).items()]
    created(api, "fault-events/", data={"model": model}, files=files)
    token = Page(browser.get("/").text).inputs["csrfmiddlewaretoken"]
    browser.post(f"/models/{model}/simulate-fault/", data={"csrfmiddlewaretoken": token}).raise_for_status()


def sound_snapshots(server, api):
    """By model: freshly simulated states, or else fresh rows of the uploaded table."""
    environment = server.environment | {"GRIDLORE_DATA_DIR": str(server.folder / "data")}
    simulated = json.loads(subprocess.check_output([sys.executable, "-P", "-c", _SIMULATE], env=environment))
    rows = study_results(12, seed=2).to_dict("records")
    return {
        model["id"]: [
            {name: state[name] for name in model["measurements"] if name in state}
            for state in simulated.get(str(model["id"]), rows)
        ]
        for model in api.read("models/")["results"]
    }


def answers(api, model, snapshots):
    """Those that were given with no warning."""
    results = created(api, f"models/{model}/assess/", json={"snapshots": snapshots})["results"]
    pairs = zip(snapshots, results, strict=True)
    return [
        {"snapshot": snapshot, "label": result["label"]}
        for snapshot, result in pairs
        if result["label"] and not result["warnings"]
    ]


def api_addresses(api):
    """Every collection, and the resources that no page or record links to."""
    paths = api.read("schema/")["paths"]
    found = [path for path, methods in paths.items() if "get" in methods and "{" not in path]
    for path in [path for path, methods in paths.items() if "get" in methods and path.count("{") == 1]:
        collection = path.partition("{")[0].removeprefix("/api/v1/")
        found += [path.format(id=record["id"]) for record in api.read(collection)["results"]]
    return found


def delete_unused_networks(api):
    """The larger examples would make up much of the archive."""
    for network in api.read("networks/")["results"]:
        if not api.read(f"studies/?network={network['id']}")["results"]:
            api.delete(f"networks/{network['id']}/").raise_for_status()


def fill(server):
    api = server.api()
    browser = signed_in(server, "ada")
    server.gridlore("token", "bob", "--team", "North", "--role", "approver")
    studies = run_every_kind(api)
    for member in (api, server.api("admin", "Planning")):
        delete_unused_networks(member)
    add_studies(api, studies)
    add_audits(api, studies)
    snapshots = sound_snapshots(server, api)
    add_registry(api, server.api("bob"), studies)
    rules = studies["voltage_rules"]["model"]
    locator = studies["fault_locator"]["model"]
    snapshots[api.read("versions/resolve/?reference=north@2")["model"]] = snapshots[rules]
    add_monitor(api, snapshots[rules])
    add_fault_events(api, browser, locator, snapshots[locator])
    return {
        "shown": crawl(browser, ["/", *api_addresses(api)]),
        "answers": {model: answers(api, model, states) for model, states in snapshots.items()},
    }


def _anonymous(entry):
    return entry.replace(mtime=0, uid=0, gid=0, uname="", gname="", deep=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("name")
    arguments = parser.parse_args()
    assert (arguments.checkout / "webapp/cli.py").exists(), "That is not a checkout of Gridlore."
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with Server(folder, "--workers", "1", settings={"PYTHONPATH": str(arguments.checkout.resolve())}) as server:
            (folder / "record.json").write_text(json.dumps(fill(server), allow_nan=False))
        with closing(sqlite3.connect(folder / "data/gridlore.sqlite3", isolation_level=None)) as database:
            database.executescript("DELETE FROM django_session; VACUUM")
        FOLDER.mkdir(exist_ok=True)
        with tarfile.open(FOLDER / f"{arguments.name}.tar.xz", "w:xz") as archive:
            for name in ("record.json", "data/gridlore.sqlite3", "data/files"):
                archive.add(folder / name, name, filter=_anonymous)


if __name__ == "__main__":
    main()
