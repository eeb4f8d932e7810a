"""Sample sets for tests."""

from django.core.files.uploadedfile import SimpleUploadedFile

from tests.planner_tables import saved, study_results


def table_file(table=None):
    return SimpleUploadedFile("results.csv", saved(study_results() if table is None else table, "csv"))


def post_samples(caller, table=None, **fields):
    return caller.post("/api/v1/sample-sets/", {"file": table_file(table), "label": "state"} | fields)


def upload_samples(caller, table=None, **fields):
    return caller.finish("sample-sets", post_samples(caller, table, **fields))


def start_on(caller, samples, kind="train", **parameters):
    return caller.send("studies/", {"kind": kind, "sample_set": samples["id"], "parameters": parameters})


def run_on(caller, samples, kind="train", **parameters):
    parameters = {"trade_offs": False} | parameters if kind == "train" else parameters
    study = caller.finish("studies", start_on(caller, samples, kind, **parameters))
    assert study["status"] == "succeeded", study["error"]
    return study
