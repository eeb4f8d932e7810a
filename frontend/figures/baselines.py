"""Figures that compare learners."""

from typing import Any

from django.http import QueryDict

from engine.errors import InputError
from engine.learn.evaluation.baselines import OWN
from frontend.figures.theme import ACCENT, FADED, MUTED, SERIES_COLOURS, Figure, axis, figure, plain
from studies.core.tables import read_table
from studies.models import Study

_DASHES = ("solid", "dash", "dot")


def ranked_baselines(study: Study) -> list[dict[str, Any]]:
    """Those that ran, the most accurate first."""
    rows = [row for row in read_table(study.job, "rivals").to_pylist() if not row.get("error")]
    return sorted(rows, key=lambda row: -row["accuracy"])


def failed_baselines(study: Study) -> list[dict[str, Any]]:
    return [row for row in read_table(study.job, "rivals").to_pylist() if row.get("error")]


def _drawn_baselines(study: Study) -> list[dict[str, Any]]:
    rows = [row for row in ranked_baselines(study) if row["learner"] != "commonest"]
    if not rows:
        raise InputError("Every learner failed, so there is nothing to draw.")
    return rows


def accuracy_and_time(study: Study, query: QueryDict | None = None) -> Figure:
    rows = _drawn_baselines(study)
    shared = {
        "y": [row["name"] for row in rows],
        "marker": {"color": [ACCENT if row["learner"] == OWN else MUTED for row in rows], "size": 10},
        "showlegend": False,
        "mode": "markers",
    }
    accuracy = shared | {
        "x": [row["accuracy"] for row in rows],
        "error_x": {
            "array": [row["accuracy_high"] - row["accuracy"] for row in rows],
            "arrayminus": [row["accuracy"] - row["accuracy_low"] for row in rows],
            "symmetric": False,
            "color": FADED,
        },
        "hovertemplate": "%{y}: %{x:.2%}<extra></extra>",
    }
    seconds = shared | {
        "x": [row["fit_s"] for row in rows],
        "xaxis": "x2",
        "hovertemplate": "%{y}: %{x:.3~r} s<extra></extra>",
    }
    return figure(
        [accuracy, seconds],
        xaxis=axis("Accuracy (95% interval)", domain=[0, 0.54], tickformat=".1~%", nticks=5),
        xaxis2=axis("Training time (s)", domain=[0.66, 1], type="log", dtick=1, anchor="y"),
        yaxis=axis(autorange="reversed", type="category"),
    )


def roc_curves(study: Study, query: QueryDict | None = None) -> Figure:
    rows = sorted(_drawn_baselines(study), key=lambda row: row["learner"] != OWN)
    points = read_table(study.job, "roc").to_pylist()
    severe = plain(study.job.facts["compared_on"]["last"])
    if not points:
        raise InputError("There are no samples of the last class, or none of the others.")
    traces = []
    colours = (ACCENT, *SERIES_COLOURS)
    for place, row in enumerate(rows):
        own = [point for point in points if point["learner"] == row["learner"]]
        traces.append(
            {
                "name": f"{row['name']} ({row['auc']:.3f})",
                "x": [point["false_alarm_rate"] for point in own],
                "y": [point["detection_rate"] for point in own],
                "mode": "lines",
                "line": {
                    "color": colours[place % len(colours)],
                    "dash": _DASHES[place % 4 % len(_DASHES)],
                    "width": 3 if row["learner"] == OWN else 1.5,
                },
                "hovertemplate": "%{y:.1%} caught, with %{x:.1%} false alarms",
            }
        )
    return figure(
        traces,
        xaxis=axis(f"Other states called “{severe}”", tickformat=".0%", range=[-0.01, 1]),
        yaxis=axis(f"“{severe}” states caught", tickformat=".0%", range=[0, 1.01]),
        legend={"x": 0.98, "y": 0.03, "xanchor": "right", "title": {"text": "Learner (area under the curve)"}},
    )
