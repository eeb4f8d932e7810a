"""The figures of a transient-rules study, and the rows of its tables of measures."""

from typing import Any

from django.http import QueryDict

from engine.errors import InputError
from engine.learn.evaluation.baselines import OWN
from engine.transient.disturbances import judged, unmet, verdict_in_words
from engine.transient.faults import Fault
from frontend.figures import learning
from frontend.figures.baselines import ranked_baselines, roc_curves
from frontend.figures.swings import QUANTITIES, swing_curves, with_verdict
from frontend.figures.theme import Figure, plain
from frontend.results import Figures
from studies.assessment.services import open_limits
from studies.dynamics.reruns import require_quick
from studies.kinds.transient_rules import workflow_of
from studies.models import Study
from studies.samples.contents import open_samples

_USUAL = ["synchronism"]
# The key, the name, what it means, and the number's format.
_MEASURES = (
    ("accuracy", "Accuracy", "Samples given the right class", ".1%"),
    ("unstable_recall", "Instabilities caught", "Unstable samples called unstable", ".1%"),
    ("false_alarms", "False alarms", "Stable samples called unstable", ".1%"),
    ("precision", "Precision", "Of those called stable, the ones that are", ".1%"),
    ("auc", "AUC", "Area under the ROC curve", ".3f"),
    ("eta", "η", "The paper's overall score: the mean of accuracy, precision and AUC", ".4f"),
    ("fidelity", "Fidelity", "Answers that agree with the extreme learning machine (ELM)", ".1%"),
    ("rules", "Rules", "With the last, “otherwise”", ".1f"),
    ("terms_per_rule", "Terms per rule", "Without it", ".2f"),
)


def swings(study: Study, query: QueryDict) -> Figure:
    samples = open_samples(study.job.facts["samples_file"])
    number = query.get("sample", "").strip() or str(study.job.facts["first_shown"])
    if not (number.isascii() and number.isdecimal() and 1 <= int(number[:20]) <= len(samples.labels)):
        raise InputError(f"Give a sample's number, from 1 to {len(samples.labels):,}.")
    workflow = workflow_of(study)
    require_quick(workflow)
    start, fault = workflow.replay(samples, int(number) - 1)
    simulator = start.simulator
    swing = judged(start, fault, workflow.settings, curves=True)
    quantity = query.get("quantity", "")
    if swing.curves is None or swing.problem:
        raise InputError(f"This sample could not be simulated again. {swing.problem}")
    shown = quantity if quantity in QUANTITIES else "angle_deg"
    drawn = swing_curves(swing.curves, simulator, fault, shown)
    name = plain(str(samples.notes["fault"][int(number) - 1]))
    if not isinstance(fault, Fault):
        what = f"The sequence is {name}"
    elif fault.also:
        what = f"The fault is cleared by the loss of {name}"
    else:
        along = "" if fault.branch is None else f", {fault.position:.0%} along"
        ending = (
            f", and the line is open for {fault.reclose_s:g} s" if fault.reclose_s else ", and the line is left open"
        )
        what = f"The fault is at {name}{along}{ending if fault.trip else ''}"
    finding = unmet(swing)
    why = f": {verdict_in_words(finding)}" if finding and finding.criterion != "synchronism" else ""
    return with_verdict(drawn, f"<b>{swing.outcome.capitalize()}{why}.</b> {what}.")


def roc(study: Study, query: QueryDict) -> Figure:
    drawn = roc_curves(study)
    if any(row["auc"] > 0.95 for row in ranked_baselines(study) if row["learner"] == OWN):
        # Curves this good differ only in the corner.
        drawn["layout"]["xaxis"]["range"] = [-0.003, 0.25]
        drawn["layout"]["yaxis"]["range"] = [0.7, 1.003]
    return drawn


def weights(study: Study, query: QueryDict) -> Figure:
    drawn = learning.attribute_weights(study, query)
    drawn["layout"]["yaxis"]["title"]["text"] = "Gain in separability"
    return drawn


FIGURES: Figures = {"swings": swings, "roc": roc, "weights": weights}
LONG_FIGURES = ("swings",)


def _is_short(study: Study, stated: dict[str, Any]) -> bool:
    return bool(100 * stated["unstable_recall"] < study.parameters["caught_pct"])


def context(study: Study) -> dict[str, Any]:
    schemes = [study.model.validation[scheme] for scheme in study.model.schemes]
    measures = [
        {
            "name": name,
            "meaning": meaning,
            "pattern": pattern,
            "cells": [(each[key], each["sd"][key]) for each in schemes],
        }
        for key, name, meaning, pattern in _MEASURES
    ]
    return {
        "headline": schemes[0],
        "schemes": schemes,
        "ends": study.job.facts["ends"].items() if study.parameters.get("criteria", _USUAL) != _USUAL else (),
        "missed_cost": study.settled_parameters["missed_cost"],
        "short_of_aim": "missed_cost" in study.job.facts["chosen"] and _is_short(study, schemes[0]),
        "switching": open_limits(study.model.key).switching,
        "measures": measures,
        "quantities": QUANTITIES,
        "baselines": ranked_baselines(study) if "rivals" in study.job.tables else [],
    }
