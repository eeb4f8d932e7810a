from typing import Any

from frontend.figures import learning
from frontend.results import Figures
from studies.core.tables import read_table
from studies.models import Study

FIGURES: Figures = {"weights": learning.attribute_weights}
_NAMED = 3


def context(study: Study) -> dict[str, Any]:
    kept = [row for row in read_table(study.job, "attributes").to_pylist() if row["kept"]]
    return {"best": [row["description"] for row in kept[:_NAMED]]}
