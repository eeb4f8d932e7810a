"""Models that were stored, or were being learned, when the server was upgraded."""

from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from django.apps import apps
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from studies.core import files
from studies.jobs.runner import Runner
from studies.models import Job, Study, TrainedModel
from tests.locators import THREE_LINES
from tests.web.uploads import run_on, start_on, upload_samples

ADDED = ("safe_states", "miss_costs", "often_missing", "simulated")
SMALL = {
    "pv_margins": {},
    "voltage_rules": {"load_patterns": 1, "steering": False, "trade_offs": False, "max_rules": 5},
    "severity": {"states": 200, "worst": 1},
    "transient_rules": {"dynamic_data": "new_england", "samples": 300, "ants": 40, "compare": False, "missed_cost": 3},
    "fault_locator": {"meter": "head", "svms": "none", "test_faults": 100},
    "fault_sweep": {"meter": "head"},
    "train": {"folds": 2, "trade_offs": False},
    "compare": {"folds": 2, "learners": "quick"},
}


def format_1(definition):
    return {key: value for key, value in definition.items() if key not in ADDED} | {"format_version": 1}


def finish(response):
    Runner().work()
    study = Study.objects.get(pk=response.json()["id"])
    assert study.job.status == "succeeded", study.job.error
    return study


@pytest.fixture
def samples(ada):
    values = np.random.default_rng(0).normal(100, 20, (600, 2))
    states = np.where(values.sum(axis=1) > 205, "insecure", "secure")
    table = pd.DataFrame({"north": values[:, 0], "south": values[:, 1], "state": states})
    return upload_samples(ada, table, safe_class="secure")


@pytest.mark.parametrize("kind", SMALL)
def test_a_study_that_was_running_starts_again(ada, samples, kind):
    if kind in ("train", "compare"):
        started = start_on(ada, samples, kind, **SMALL[kind])
    elif kind.startswith("fault_"):
        started = ada.start(kind, ada.upload(THREE_LINES, "feeder.dss"), **SMALL[kind])
    else:
        started = ada.start(kind, ada.upload("case39"), **SMALL[kind])
    job = Study.objects.get(pk=started.json()["id"]).job
    job.chunks.update(stage="a_stage_of_the_release")
    Job.objects.filter(pk=job.pk).update(status="running", facts={"curves": 3}, chunk_count=4, chunks_done=3)
    restarting = import_module("studies.migrations.0003_restart_unfinished_studies")
    restarting.restart(apps, None)
    assert finish(started).job.tables


@pytest.mark.parametrize("samples_file", ["whole", "cut short", "lost"])
def test_the_migration_outlives_a_damaged_sample_file(ada, samples, samples_file):
    record = TrainedModel.objects.get(pk=run_on(ada, samples, folds=2)["model"])
    TrainedModel.objects.filter(pk=record.pk).update(definition=format_1(record.definition))
    name = record.sample_set.file
    content = files.read(name, lambda file: file.read())
    if samples_file != "whole":
        default_storage.delete(name)
    if samples_file == "cut short":
        default_storage.save(name, ContentFile(content[:-100]))
    import_module("studies.migrations.0002_checks_of_stored_models").add_checks(apps, None)
    migrated = TrainedModel.objects.get(pk=record.pk).definition
    assert migrated == record.definition | ({} if samples_file == "whole" else {"safe_states": None})
