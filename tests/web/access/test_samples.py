"""Sample sets, as every kind of caller."""

from django.urls import reverse

from studies.models import TrainedModel
from tests.planner_tables import study_results
from tests.web.access.callers import Callers
from tests.web.uploads import run_on, table_file, upload_samples

OF_A_SET = ("api:sample-set-parquet", "sample-set", "sample-set-attributes", "sample-set-progress")
ROUTES = {
    *OF_A_SET, "sample-sets", "sample-set-upload", "sample-set-columns", "sample-set-again", "sample-set-figure",
    "sample-set-delete", "samples-study-new", "model-samples", "model-sample-rows",
}  # fmt: skip
TABLE = study_results(60)


def test_reading_and_changing(ada):
    samples, callers = upload_samples(ada, TABLE), Callers()
    pk, model = samples["id"], run_on(ada, samples, folds=2)["model"]
    TrainedModel.objects.update(published=True)
    for name in OF_A_SET:
        callers.check("get", reverse(name, args=[pk]))
    callers.check("get", reverse("sample-set-figure", args=[pk, "scatter"]))
    callers.check("get", reverse("model-samples", args=[model]))
    callers.check("get", reverse("model-sample-rows", args=[model, 1]))
    callers.check("get", reverse("sample-sets"), outsider=200)
    assert "results" not in callers.outsider.get(reverse("sample-sets")).text.split("<main")[1].split("no samples")[0]
    callers.check("get", reverse("samples-study-new", args=[pk, "train"]))
    for url in (reverse("samples-study-new", args=[pk, "select"]), reverse("sample-set-again", args=[pk])):
        callers.check("post", url, least="planner", ok=302)
    callers.check("post", reverse("api:study-list"), {"kind": "train", "sample_set": pk}, least="planner", ok=201)
    unused = upload_samples(ada, TABLE)["id"]
    callers.check("post", reverse("sample-set-delete", args=[unused]), least="planner", ok=302)
    callers.check("delete", reverse("api:sample-set-detail", args=[unused]), least="planner", ok=204)


def test_uploading(ada):
    def body(**fields):
        return lambda: {"file": table_file(TABLE), "team": "North", **fields}

    callers, options = Callers(), {"least": "planner", "outsider": 400, "format": "multipart"}
    callers.check("post", reverse("api:sample-set-list"), body(label="state"), ok=201, **options)
    callers.check("post", reverse("sample-set-upload"), body(), ok=302, **options)
    # A file that waits for its columns belongs to the session that sent it.
    draft = ada.post(reverse("sample-set-upload"), body()())["Location"]
    callers.check("get", draft, ok=302, outsider=302)
    ada.user.memberships.update(role="viewer")
    assert ada.post(draft, {"label": "state"}).status_code == 403
