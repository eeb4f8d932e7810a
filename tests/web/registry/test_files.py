"""Exports and imports."""

import copy
import io
import json
import random
from dataclasses import replace

import numpy as np
import openpyxl
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from engine import model_file
from studies.models import TrainedModel
from studies.registry.exports import exports_of
from tests.rule_models import MEASUREMENTS, at_thresholds, guarded, learned, readings, stored_model
from tests.web.registry.conftest import add_version, promote

SCRIPT, FORMULA = "<script>alert(1)</script>", "=1+1"


@pytest.fixture
def exported(ada):
    version = add_version(ada, model=stored_model(ada.user, limits={"voltage_pu": {"bus.1": [0.95, 1.05]}}), notes="Ω")
    return ada.read(f"models/{version.model_id}/model.json")


def upload(caller, content, **fields):
    content = content if isinstance(content, bytes) else json.dumps(content).encode()
    return caller.post("/api/v1/versions/import/", {"file": SimpleUploadedFile("model.json", content), **fields})


def visit(caller, model):
    """Everything that shows a model."""
    urls = [
        f"/models/{model}/{page}" for page in ("", "rules/", "guide/", "figures/tree.json", "confusion.json", "assess/")
    ]
    urls += [f"/api/v1/models/{model}/{name}" for name in ("", *exports_of(TrainedModel.objects.get(pk=model)))]
    responses = {url: caller.get(url) for url in urls}
    assert [url for url, response in responses.items() if response.status_code != 200] == []
    return responses


def test_an_import_answers_as_the_original_also_at_the_thresholds(ada, eve, exported):
    original, imported = TrainedModel.objects.get().pk, upload(eve, exported).json()
    assert imported.items() >= {"reference": "volts@1", "team": "South", "notes": "Ω", "in_production": False}.items()
    snapshots = [snapshot for trio in at_thresholds(learned()[0]) for snapshot in trio]
    snapshots += [
        dict(zip(MEASUREMENTS[1:], row[1:], strict=True)) for row in readings(np.random.default_rng(1), 50).tolist()
    ]
    ours, theirs = (
        caller.send(f"models/{model}/assess/", {"snapshots": snapshots}).json()["results"]
        for caller, model in ((ada, original), (eve, imported["model"]))
    )
    assert ours == theirs
    assert {result["label"] for result in ours} == {"N", "A", "E", None}
    assert any(result["violations"] for result in theirs)
    assert eve.read(f"models/{imported['model']}/model.json")["definition"] == exported["definition"]
    assert upload(eve, exported).json() == imported
    assert "no study to run again" in eve.send(f"versions/{imported['id']}/run-again/").text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_by_an_editor_is_read_alike(eve, exported, encoding):
    text = json.dumps(exported, indent=2, sort_keys=True, ensure_ascii=False).replace("\n", "\r\n")
    version = upload(eve, text.encode(encoding), name="amps", valid_until="2099-01-01").json()
    assert (version["reference"], version["valid_until"], version["notes"]) == ("amps@1", "2099-01-01", "Ω")
    assert TrainedModel.objects.get(pk=version["model"]).definition == exported["definition"]


def edited(data, path, value):
    data = inner = copy.deepcopy(data)
    for key in path[:-1]:
        inner = inner[key]
    if value is ...:
        del inner[path[-1]]
    else:
        inner[path[-1]] = value
    return data


def test_a_malformed_file_is_refused_with_the_cause(eve, exported, monkeypatch):
    figures = ("validation", "random_folds")
    faults = [
        (json.dumps(exported).encode()[:-40], "not valid JSON"),
        (b"\x80\x04pickle", "not valid JSON"),
        (b"[" * 100_000, "nested deeper"),
        ([1], "not a Gridlore model file"),
        (exported["definition"], "not a Gridlore model file"),
    ] + [
        (edited(exported, path, value), message)
        for path, value, message in [
            (["format_version"], 2, "newer release"),
            (["limits"], ..., "missing required field `limits`"),
            (["approved_by"], "bob", "unknown field `approved_by`"),
            (["name"], "", "its name"),
            (["valid_until"], "31/12/2030", "valid_until"),
            (["class_names", "E"], ..., "class_names"),
            (["lineage"], {"study": 1}, "lineage"),
            (["limits", "voltage_pu", "bus.1"], [1.1, 0.9], "voltage_pu"),
            ([*figures, "accuracy"], 0.999, "do not follow"),
            ([*figures, "confusion"], [[1]], "confusion"),
            (["definition", "decider", "threshold", 0], float("nan"), "not valid JSON"),
            (["definition", "decider", "child_count", 0], 0, "malformed"),
            (["definition", "attributes", 0, "operation"], "eval", "operation"),
        ]
    ]
    for content, message in faults:
        response = upload(eve, content)
        assert (response.status_code, message in response.text) == (400, True), message
    monkeypatch.setattr(model_file, "MAX_BYTES", 1000)
    assert "over the limit" in upload(eve, exported).text
    assert eve.read("models/")["count"] == eve.read("registered-models/")["count"] == 0


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value))[:1]:
            yield from places(value[key], (*path, key))


def test_any_damaged_file_is_either_refused_or_fully_usable(eve, exported):
    rng, outcomes = random.Random(0), set()
    for path in list(places(exported))[1:]:
        for value in rng.sample([..., None, True, -1, 0, 0.5, 1e300, 10**30, "", "x\0", SCRIPT, [], [[]], {}], 3):
            response = upload(eve, edited(exported, path, value))
            outcomes.add(response.status_code)
            if response.status_code == 201:
                visit(eve, response.json()["model"])
    assert outcomes == {201, 400}


def test_the_tables_and_the_guide_show_the_thresholds_that_are_applied(ada, bob):
    version = add_version(ada)
    url = f"/api/v1/models/{version.model_id}"
    book = openpyxl.load_workbook(io.BytesIO(ada.get(f"{url}/rules.xlsx").content))
    rules, model = ada.csv(f"models/{version.model_id}/rules.csv"), learned()[0]
    assert [row["label"] for row in rules] == sorted((row["label"] for row in rules), key="EAN".index)
    assert [row[:3] for row in book["Rules"].values][1:] == [
        (int(r["rule"]), r["conditions"], r["label"]) for r in rules
    ]

    # The sheet alone, applied as a reader would, must pick the rule that fires.
    snapshots, conditions = (
        [each for trio in at_thresholds(model) for each in trio],
        list(book["Conditions"].values)[1:],
    )
    texts = {int(row["rule"]): row["conditions"] for row in rules}
    for result in ada.send(f"models/{version.model_id}/assess/", {"snapshots": snapshots}).json()["results"]:
        if result["label"]:
            assert texts[result["rule_number"]] == result["rule"]
            values = {test["attribute"]: test["value"] for test in result["conditions"]}
            for _, name, above, at_most, *_ in (row for row in conditions if row[0] == result["rule_number"]):
                assert (above is None or values[name] > above) and (at_most is None or values[name] <= at_most)  # noqa: PT018

    assert "Nobody has approved" in ada.get(f"{url}/guide.html").text
    promote(version, ada, bob)
    guide = ada.get(f"{url}/guide.html").text.replace("&gt;", ">")
    assert all(words in guide for words in ("<b>In force.", "Approved by bob", version.model.basis, *MEASUREMENTS))
    order = [guide.index("".join(f"<li>{test}</li>" for test in row["conditions"].split("; "))) for row in rules]
    assert order == sorted(order)
    promote(add_version(ada), ada, bob)
    assert "<b>Not in force.</b> Use volts@2." in ada.get(f"{url}/guide.html").text


@pytest.mark.parametrize("name", [SCRIPT, FORMULA])
def test_names_stay_text(ada, bob, name):
    model = replace(learned()[0], safe_states=None)
    model = guarded(model, attributes=tuple(replace(each, label=name, unit=name) for each in model.attributes))
    fields = {"model": model, "class_names": dict.fromkeys(model.classes, name), "basis": name}
    old, new = (add_version(ada, name, stored_model(ada.user, **fields), notes=name, tags=[name]) for _ in range(2))
    promote(old, ada, bob)
    ada.send("promotions/", {"version": new.pk, "reason": name})
    assert ada.get("/api/v1/versions/resolve/", {"reference": f"{name}@production"}).json()["id"] == old.pk
    pages = [
        "/registry/",
        "/models/",
        old.registered.get_absolute_url(),
        f"/registry/compare/?old={old.pk}&new={new.pk}",
    ]
    responses = visit(ada, old.model_id) | {url: bob.get(url) for url in pages}
    for url, response in responses.items():
        if "/api/" not in url or "xml" in response["Content-Type"]:
            assert SCRIPT.encode() not in response.getvalue(), url
    book = openpyxl.load_workbook(io.BytesIO(responses[f"/api/v1/models/{old.model_id}/rules.xlsx"].content))
    cells = [cell for sheet in book for row in sheet for cell in row if name in str(cell.value)]
    assert {cell.data_type for cell in cells} == {"s"}
    assert not any(row["conditions"].startswith("=") for row in ada.csv(f"models/{old.model_id}/rules.csv"))


def test_a_file_whose_keys_were_sorted_keeps_its_classes_safest_first(eve, exported):
    """Their order gives their colours."""
    imported = upload(eve, json.dumps(exported, sort_keys=True).encode()).json()
    assert list(TrainedModel.objects.get(pk=imported["model"]).class_names) == ["N", "A", "E"]
