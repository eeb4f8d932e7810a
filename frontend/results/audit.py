from typing import Any

from frontend.results import Figures
from studies.models import Study

FIGURES: Figures = {}


def context(study: Study) -> dict[str, Any]:
    outcome = study.job.facts["result"]
    return {
        "outcome": outcome,
        "given": [each["name"] for each in outcome["classes"]][: len(outcome["classes"][0]["given"]) - 1],
        "audit": getattr(study, "audit", None),
    }
