"""What is meant for one kind of study or model, tried on all the others."""

import re

from django.urls import URLResolver, get_resolver

from frontend.results import results_of
from studies.kinds import KINDS
from studies.models import SampleSet, Study, TrainedModel
from tests.locators import small_files
from tests.web import uploads
from tests.web.audits import audit
from tests.web.conftest import SMALL_RULES
from tests.web.dynamics import dyr_file, upload_kundur
from tests.web.test_feeders import upload as upload_feeder

_PART = re.compile(r"<(?:\w+:)?(\w+)>|\(\?P<(\w+)>[^)]*\)")


def routes(patterns, prefix="/"):
    for pattern in patterns:
        route = prefix + str(pattern.pattern).strip("^$").replace("\\", "")
        yield from routes(pattern.url_patterns, route) if isinstance(pattern, URLResolver) else [route]


def addresses(collection, pk, choices):
    """Every route under one record, with each choice for its other parts."""
    for route in routes(get_resolver().url_patterns):
        if re.match(rf"(/api/v1)?/{collection}/(<int:pk>|\(\?P<pk>)", route):
            found = [_PART.sub(lambda part: f"{{{part[1] or part[2]}}}", route).replace("{pk}", str(pk))]
            for part in re.findall(r"{(\w+)}", found[0]):
                options = choices["figure" if part == "name" and route.endswith(".json") else part]
                found = [address.replace(f"{{{part}}}", str(option)) for address in found for option in options]
            yield from found


def test_no_route_breaks_on_another_kind_and_every_retrained_model_can_be_audited(ada):
    grid, kundur, feeder = ada.upload("case9"), upload_kundur(ada, dyr_file()), upload_feeder(ada, small_files())
    ada.run("power_flow", grid)
    margins = ada.run("pv_margins", grid)
    ada.run("actions", grid, contingencies="none")
    ada.run("transfer_limits", grid, sink=["bus.5"], states=100, risk_pct=10, unit_outage_pct=0)
    times = ada.run("clearing_times", kundur, buses=[7])
    ada.run("simulation", kundur, horizon_s=1)
    ada.run("fault_sweep", feeder, meter="head")
    ada.run("fault_locator", feeder, meter="head", svms="none", test_faults=100)
    learning = [
        ada.run("voltage_rules", grid, **SMALL_RULES),
        ada.run("severity", ada.upload(), states=200, worst=1, assumptions="textbook"),
        ada.run("transient_rules", kundur, samples=150, ants=10, compare=False, missed_cost=3),
    ]
    for study in learning:
        retrained = uploads.run_on(ada, {"id": study["sample_set"]}, folds=2)
        found = audit(ada, retrained["model"], states=100)
        assert (found["missing"], found["accuracy"] > 0.6) == ([], True), study["kind"]
    uploaded = uploads.upload_samples(ada)
    uploads.run_on(ada, uploaded, "select")
    uploads.run_on(ada, uploaded, "compare", learners="quick", folds=2)
    uploads.run_on(ada, uploaded, folds=2, learner="elm")
    studies = {study.kind: study for study in Study.objects.all()}
    assert {kind: study.job.status for kind, study in studies.items()} == dict.fromkeys(KINDS, "succeeded")
    for page in [*studies.values(), *TrainedModel.objects.all()]:
        in_view = ada.get(page.get_absolute_url()).text.partition('class="card fold"')[0]
        assert re.search(r'<p class="answer[^>]*>\s*\w', in_view), page

    choices = {
        "name": ["pv", "qv", "reactive_limits", "weak_buses", "margins", "curves"],
        "figure": {name for study in studies.values() for name in results_of(study).FIGURES} | {"tree", "worst"},
        "extension": ["m"],
        "after": [margins["id"], times["id"]],
        "kind": ["train", "pv_margins", "audit"],
        "node": [0],
    }
    records = {
        "studies": studies.values(),
        "models": TrainedModel.objects.all(),
        "sample-sets": SampleSet.objects.all(),
    }
    ada.raise_request_exception = False
    answers = {
        address: ada.get(address).status_code
        for collection, found in records.items()
        for record in found
        for address in addresses(collection, record.pk, choices)
    }
    assert [address for address, status in answers.items() if status >= 500] == []
    assert [answers[f"/api/v1/studies/{study['id']}/curve/pv.csv"] for study in (margins, times)] == [200, 404]
