"""A learner that is only there for comparison fails alone."""

import sys

import numpy as np
import pytest
from django.urls import reverse

from engine.errors import Stopped
from engine.learn.evaluation import baseline_estimators
from engine.learn.steps import baselines
from studies.jobs import queue
from studies.jobs.runner import Runner
from studies.models import Chunk
from tests.web.uploads import run_on, start_on, upload_samples

QUICK = {"learners": "quick", "folds": 2}


def errors(caller, study):
    return {row["learner"]: row["error"] for row in caller.table(study, "rivals") if row["error"]}


def figure(caller, study, name):
    return caller.get(reverse("study-figure", args=[study["id"], name])).json()


def raising(error):
    def fail(*_):
        raise error

    return fail


def test_transient_rules_stand_when_rulefit_cannot_be_imported(ada, monkeypatch):
    monkeypatch.setitem(sys.modules, "imodels", None)
    small = {"samples": 200, "ants": 20, "missed_cost": 3}
    study = ada.run("transient_rules", ada.upload("case39"), dynamic_data="new_england", **small)
    assert (study["status"], bool(study["model"])) == ("succeeded", True), study["error"]
    assert list(errors(ada, study)) == ["rulefit"]
    assert "<b>Failed.</b> It stopped with ModuleNotFoundError" in ada.get(study["page"]).text
    assert len(figure(ada, study, "roc")["data"]) == 7


@pytest.mark.parametrize("fault", [raising(MemoryError), lambda *_: (lambda rows: np.full((len(rows), 3), np.nan), 1)])
def test_a_failure_on_one_fold_leaves_the_other_learners_as_they_were(ada, monkeypatch, fault):
    samples = upload_samples(ada)
    sound = {row["learner"]: row["accuracy"] for row in ada.table(run_on(ada, samples, "compare", **QUICK), "rivals")}
    fits = iter([baseline_estimators._FITS["cart"], fault])

    def fail_on_the_second_fold(*given):
        return next(fits)(*given)

    monkeypatch.setitem(baseline_estimators._FITS, "cart", fail_on_the_second_fold)
    study = run_on(ada, samples, "compare", **QUICK)
    assert {row["learner"]: row["accuracy"] for row in ada.table(study, "rivals")} == sound | {"cart": ""}
    assert list(errors(ada, study)) == ["cart"]
    assert "CART failed, and is left out" in ada.get(study["page"]).text
    assert "CART" not in figure(ada, study, "rivals")["data"][0]["y"]


def test_the_pages_open_when_every_learner_fails(ada, monkeypatch):
    monkeypatch.setattr(baselines, "run_baseline", raising(ValueError))
    study = run_on(ada, upload_samples(ada), "compare", **QUICK)
    assert ada.get(study["page"]).text.count("<b>Failed.</b>") == 5
    for name in ("rivals", "roc"):
        assert "Every learner failed" in figure(ada, study, name)["message"]
    assert ada.get(f"/api/v1/studies/{study['id']}/workbook.xlsx").status_code == 200


def test_a_learner_that_keeps_killing_its_worker_is_given_up(ada):
    started = start_on(ada, upload_samples(ada), "compare", **QUICK)
    while not Chunk.objects.filter(stage="try_baseline").exists():
        assert Runner().run_one()
    for _ in range(queue.MAX_LOSSES - 1):
        assert queue.claim("doomed")
        queue.release(Chunk.objects.all(), queue.WORKER_DIED)
    study = ada.finish("studies", started)
    assert study["status"] == "succeeded", study["error"]
    assert list(errors(ada, study)) == ["c45"]


def test_a_stop_is_not_taken_for_a_learners_failure(ada, monkeypatch):
    monkeypatch.setattr(baselines, "run_baseline", raising(Stopped))
    assert ada.finish("studies", start_on(ada, upload_samples(ada), "compare", **QUICK))["error"] == "Stopped."
