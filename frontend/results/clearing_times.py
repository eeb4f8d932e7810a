"""The figures of a clearing-time study. It stores no curves: the ones shown are simulated again."""

from functools import partial
from itertools import compress
from typing import Any

import numpy as np
from django.http import QueryDict

from engine.errors import InputError, name_some
from engine.transient.clearing import RESOLUTION_S
from engine.transient.clearing_times import BUSES, ENDS, EVENTS, LINES
from engine.transient.disturbances import Disturbance, judged, lasting, unmet, verdict_in_words
from engine.transient.swings import FAILED, STABLE
from frontend.figures.diagram import clearing_diagram
from frontend.figures.swings import QUANTITIES, swing_curves, with_verdict
from frontend.figures.theme import ACCENT, FADED, Figure, axis, figure, plain
from frontend.results import Figures
from studies.core.tables import read_table
from studies.dynamics.reruns import require_quick
from studies.kinds.clearing_times import workflow_of
from studies.models import Study
from studies.networks.services import open_network

_WORST_SHOWN = 20


def _rows(study: Study) -> dict[str, dict[str, Any]]:
    """By the fault's name."""
    tables = [read_table(study.job, name).to_pylist() for name in (BUSES, LINES, EVENTS) if name in study.job.tables]
    return {_name(row): row for table in tables for row in table}


def _name(row: dict[str, Any]) -> str:
    if "line" in row:
        return f"{row['line']}@{row['position_pct']:g}"
    return f"bus.{row['bus']}" if "bus" in row else str(row["event"])


def ranked(study: Study, query: QueryDict) -> Figure:
    found = [(name, row) for name, row in _rows(study).items() if row["cct_s"] is not None]
    worst = sorted(found, key=lambda item: item[1]["cct_s"])[:_WORST_SHOWN]
    beyond = [row["end"] == ENDS[STABLE] for _, row in worst]
    bars = {
        "type": "bar",
        "orientation": "h",
        "y": [plain(name) for name, _ in worst],
        "x": [1000 * row["cct_s"] for _, row in worst],
        "text": [
            f"{'over ' * over}{int(1000 * row['cct_s'] + 1e-6)}" for over, (_, row) in zip(beyond, worst, strict=True)
        ],
        "marker": {"color": [FADED if over else ACCENT for over in beyond]},
        "textposition": "outside",
        "cliponaxis": False,
        "hovertemplate": "%{y}: %{text} ms<extra></extra>",
    }
    faults = axis(type="category", range=[max(len(worst), 8) - 0.5, -0.5], dtick=1)
    return figure(
        [bars], xaxis=axis("Critical clearing time (ms)"), yaxis=faults, margin={"l": 10, "r": 70, "t": 10, "b": 10}
    )


def diagram(study: Study, query: QueryDict) -> Figure:
    rows = _rows(study)
    times = np.array(
        [rows.get(name, {}).get("cct_s") for name in open_network(study.required_network).bus_names], float
    )
    return clearing_diagram(study.required_network, 1000 * times)


def _chosen(study: Study, query: QueryDict, *, longer: bool) -> Disturbance:
    """The fault at its clearing time. The longer one lasts as the user asks, or else just past that time."""
    workflow = workflow_of(study)
    faults = workflow.faults
    text = query.get("fault", "").strip() or study.job.facts["worst"]
    name = next((name for name in (text, f"bus.{text}") if name in faults), None)
    if name is None:
        raise InputError(f"This study has no fault “{text[:80]}”. Click a row of the table, or a bus of the diagram.")
    row = _rows(study)[name]
    longest_ms = 1000 * workflow.settings.longest_of(faults[name])
    if longer and (typed := query.get("duration_ms", "").strip()):
        if not (typed.isascii() and typed.replace(".", "", 1).isdigit() and float(typed) <= longest_ms):
            raise InputError(f"Give a duration from 0 to {longest_ms:g} ms.")
        return lasting(faults[name], float(typed) / 1000)
    if row["cct_s"] is None:
        raise InputError(f"No clearing time was found. {row['note']}")
    if longer and row["end"] == ENDS[STABLE]:
        raise InputError(f"No fault here of up to {longest_ms:g} ms is unstable.")
    if not longer and row["cct_s"] == 0:
        raise InputError(row["note"])
    return lasting(faults[name], round(row["cct_s"] + longer * RESOLUTION_S, 6))


def swings(study: Study, query: QueryDict, *, longer: bool) -> Figure:
    fault = _chosen(study, query, longer=longer)
    workflow = workflow_of(study)
    require_quick(workflow)
    start = workflow.start()
    swing = judged(start, fault, workflow.settings, curves=True)
    simulator = start.simulator
    if swing.outcome == FAILED or swing.curves is None:
        raise InputError(f"The calculation failed. {swing.problem}")
    quantity = asked if (asked := query.get("quantity", "")) in QUANTITIES else "angle_deg"
    drawn = swing_curves(swing.curves, simulator, fault, quantity)
    if swing.outcome == STABLE:
        verdict = f"<b>Stable.</b> The angles spread to {swing.spread_deg:.0f}°."
    elif (finding := unmet(swing)) and finding.criterion != "synchronism":
        at = f" at {plain(finding.place)}" if finding.place else ""
        verdict = f"<b>{verdict_in_words(finding).capitalize()}</b>{at}."
    else:
        verdict = f"<b>Unstable.</b> {plain(simulator.machine_names[swing.furthest])} is lost by {swing.end_s:.2f} s."
    if (cut_off := swing.curves.cut_off) and cut_off.machines.any():
        verdict += f" Cut off: {plain(name_some(compress(simulator.machine_names, cut_off.machines), 2))}."
    return with_verdict(drawn, verdict)


FIGURES: Figures = {
    "ranked": ranked,
    "diagram": diagram,
    "swings": partial(swings, longer=False),
    "longer-swings": partial(swings, longer=True),
}
LONG_FIGURES = ("diagram", "swings", "longer-swings")
FIRST_FIGURES = {"swings": "quantity=angle_deg", "diagram": "", "longer-swings": "quantity=angle_deg"}


def context(study: Study) -> dict[str, Any]:
    times = {name: study.job.facts[f"{name}_s"] for name in ("shortest", "median", "longest", "step")}
    in_ms = {name: None if seconds is None else 1000 * seconds for name, seconds in times.items()}
    return {"ms": in_ms, "quantities": QUANTITIES, "has_buses": len(read_table(study.job, BUSES)) > 0}
