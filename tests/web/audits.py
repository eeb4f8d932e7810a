"""Uploaded samples and a model of them, for tests of audits."""

import numpy as np
from django.core.files.uploadedfile import SimpleUploadedFile


def upload_samples(caller, seed, limit=0.5, header="flow,kind,state,day", rows=600):
    """A state is bad where the flow is over the limit, or it is of kind z."""
    random = np.random.default_rng(seed)
    lines = [
        f"{flow},{kind},{'bad' if flow > limit or kind == 'z' else 'good'},{row // 3}"
        for row, (flow, kind) in enumerate(zip(random.random(rows), random.choice([*"xyz"], rows), strict=True))
    ]
    file = SimpleUploadedFile("samples.csv", "\n".join([header, *lines]).encode())
    body = {"name": f"Samples {seed}", "file": file, "label": "state", "group": "day"}
    return caller.finish("sample-sets", caller.post("/api/v1/sample-sets/", body))["id"]


def trained_on_upload(caller):
    body = {"kind": "train", "sample_set": upload_samples(caller, 0), "parameters": {"folds": 2, "trade_offs": False}}
    study = caller.finish("studies", caller.send("studies/", body))
    return study["model"], study["sample_set"]


def audit(caller, model, **body):
    study = caller.finish("studies", caller.send(f"models/{model}/audit/", body))
    assert study["status"] == "succeeded", study["error"]
    (found,) = caller.read(f"audits/?study={study['id']}")["results"]
    return found
