from math import isnan
from typing import Any

import numpy as np
import pyarrow.compute as pc

from engine.arrays import Floats
from engine.errors import name_some
from engine.voltage.margins import Margin
from frontend.figures import severity
from frontend.models import Figures
from studies.core.tables import margin_summary, read_table
from studies.models import Job, TrainedModel

_FEW_STATES = 30
_WORST_SHARE = 0.05
FIGURES: Figures = {"tree": severity.regression_tree, "importance": severity.importance}


def _margin_left(case: Margin, after_mw: Floats, threshold_mw: float) -> dict[str, Any]:
    """After one outage: in the case, and over the simulated states."""
    return {
        "case_mw": None if isnan(case.margin_mw) else case.margin_mw,
        "has_no_solution": case.collapses_today and isnan(case.margin_mw),
        "is_insecure": case.collapses_today or case.margin_mw < threshold_mw,
        "median_mw": float(np.median(after_mw)),
        "low_mw": float(np.quantile(after_mw, _WORST_SHARE)),
        "below": float(np.mean(after_mw < threshold_mw)),
    }


def _from_the_study(job: Job, threshold_mw: float) -> dict[str, Any]:
    """`today` is the worst of all the study's outages, which the model may not cover."""
    summary = margin_summary(job)
    in_case = {row.contingency: row for row in summary.ranked}
    estimates = read_table(job, "estimates")
    left = {}
    for name in pc.unique(estimates["contingency"]).to_pylist():
        after_mw = estimates["after_mw"].filter(pc.equal(estimates["contingency"], name)).to_numpy()
        left[name] = _margin_left(in_case.get(name, Margin(name, end="")), after_mw, threshold_mw)
    return {"margins_left": left, "today": summary.least_mw, "without_margin": name_some(summary.failed)}


def context(model: TrainedModel) -> dict[str, Any]:
    metrics = model.validation[model.schemes[0]]
    estimators = severity.severity_model(model)
    # An imported file may hold anything there.
    rows = metrics["contingencies"] if isinstance(metrics.get("contingencies"), list) else []
    known = sorted(name.removesuffix(".status") for name in set[str]().union(*estimators.topologies.known))
    few = sum(metrics["confusion"][1]) < _FEW_STATES
    found = _from_the_study(model.study.job, estimators.threshold_mw) if model.study else {}
    return found | {
        "metrics": metrics,
        "estimators": estimators,
        "contingency_rows": rows,
        "known_outages": known,
        "switching": estimators.topologies.switching,
        "few_insecure": few,
        "few_secure": sum(metrics["confusion"][0]) < _FEW_STATES,
    }
