from typing import Any

from frontend.figures import baselines
from frontend.results import Figures
from studies.models import Study

FIGURES: Figures = {"rivals": baselines.accuracy_and_time, "roc": baselines.roc_curves}


def context(study: Study) -> dict[str, Any]:
    ranked = baselines.ranked_baselines(study)
    learned = [row for row in ranked if row["learner"] != "commonest"]
    return {
        "best": next(iter(learned), None),
        "readable": next((row for row in learned if row["rules"]), None),
        "guess": next((row for row in ranked if row["learner"] == "commonest"), None),
    }
