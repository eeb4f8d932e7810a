from django.urls import reverse

from tests.web.access.callers import Callers
from tests.web.audits import audit, trained_on_upload, upload_samples

ROUTES = {"model-audit", "api:model-audit-start", "api:model-audit-list", "api:model-audit-detail"}


def test_audits_are_for_the_models_team(ada):
    model, body, callers = trained_on_upload(ada)[0], {"sample_set": upload_samples(ada, 1)}, Callers()
    found = audit(ada, model, **body)
    callers.check("post", reverse("model-audit", args=[model]), body, least="planner", ok=302)
    callers.check("post", reverse("api:model-audit-start", args=[model]), body, least="planner", ok=201)
    callers.check("get", reverse("api:model-audit-detail", args=[found["id"]]))
    callers.check("get", reverse("api:model-audit-list"), outsider=200)
    assert callers.outsider.read("audits/")["count"] == 0
