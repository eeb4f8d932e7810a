"""The manual's Python examples run without Django, and give the models that the server's studies give."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from engine.feeder.examples import generated_files
from studies.models import TrainedModel
from tests.cases import case_path
from tests.formats import zipped
from tests.web.audits import audit

MANUAL = Path(__file__).parents[2] / "docs" / "reference" / "python.md"
EXAMPLES = {
    re.search(r"engine\.(?!read_)(\w+)\(", code)[1]: code
    for code in re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.S)
}
WITHOUT_DJANGO = "import sys\nsys.modules.update(django=None, celery=None, rest_framework=None, studies=None)\n"
FILES = {"case39.m": lambda: case_path("case39").read_bytes(), "feeder.zip": lambda: zipped(generated_files(16))}


def run_example(kind, folder):
    (name,) = (name for name in FILES if name in EXAMPLES[kind])
    (folder / name).write_bytes(FILES[name]())
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_DJANGO + EXAMPLES[kind]], cwd=folder, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return folder / name, done


def test_the_margins_of_a_transfer_are_those_of_the_study(ada, tmp_path):
    done = run_example("pv_margins", tmp_path)[1]
    worst = ada.table(ada.run("pv_margins", ada.upload("case39"), sink=["area.2"], source=["area.1"]), "margins")[0]
    assert done.stdout.splitlines()[1].split()[1] == worst["contingency"]
    assert "Tracing P-V curves" in done.stderr or "Ranking the outages" in done.stderr


@pytest.mark.parametrize("kind", ["voltage_rules", "severity", "transient_rules", "fault_locator"])
def test_an_example_gives_the_studys_model_and_the_server_imports_it(ada, tmp_path, kind):
    case = run_example(kind, tmp_path)[0]
    content = (tmp_path / f"{kind}.json").read_bytes()
    saved = json.loads(content)
    call = re.search(rf"engine\.{kind}\(\w+, (.*)\)", EXAMPLES[kind])[1]
    study = ada.run(kind, ada.upload(case.read_bytes(), case.name), **eval(f"dict({call})"))
    assert study["status"] == "succeeded", study["error"]
    model = TrainedModel.objects.get(pk=study["model"])
    assert saved["definition"] == model.definition
    assert (saved["basis"], saved["limits"]) == (model.basis, model.limits)
    assert saved["validation"]["unseen_states"]["confusion"] == model.validation["unseen_states"]["confusion"]

    imported = ada.post("/api/v1/versions/import/", {"file": SimpleUploadedFile("model.json", content)})
    assert imported.status_code == 201, imported.content
    assert ada.get(f"/models/{imported.json()['model']}/").status_code == 200
    assert audit(ada, imported.json()["model"], network=study["network"], states=100)["missing"] == []


def test_the_example_of_a_simulation_prints_its_verdict_and_curves(tmp_path):
    printed = run_example("simulation", tmp_path)[1].stdout
    assert printed.startswith(("passed", "failed"))
    assert "gen.35-1.angle_deg" in printed


def test_the_example_of_corrective_actions_reaches_its_target(tmp_path):
    assert "which meets the target of 1,000.0 MW" in run_example("actions", tmp_path)[1].stdout
