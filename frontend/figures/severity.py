"""Figures of a severity model and of its study. Each shows the contingency that the query names, or the worst."""

import textwrap
from collections.abc import Iterator
from typing import Any, cast

import numpy as np
import pyarrow.compute as pc
from django.http import QueryDict

from engine.arrays import Array, Bools, Floats
from engine.errors import InputError
from engine.voltage.severity.model import Severity, SeverityModel
from frontend.figures.theme import ACCENT, CLASS_COLOURS, FADED, INK, MUTED, SERIES_COLOURS, Figure, axis, figure, plain
from studies.assessment.services import open_model
from studies.core.tables import read_table
from studies.models import Study, TrainedModel

_MAX_POINTS = 5000
_MAX_BARS = 12
# Characters in a line of a bar's label. More would leave a phone no room for the axis's title.
_LABEL_WIDTH = 22
# The chart of bars, in pixels.
_LINE = 14
_LEAST_HEIGHT = 380
# The tree's drawing, in pixels.
_ROW = 24
_INDENT = 16
_WIDTH = 1180
_TESTS_WIDTH = 600


def severity_model(record: TrainedModel) -> SeverityModel:
    return cast(SeverityModel, open_model(record.key))


def _chosen(record: TrainedModel, query: QueryDict) -> Severity:
    known = severity_model(record).contingencies
    for severity in known:
        if query.get("contingency", "") in ("", severity.name):
            return severity
    raise InputError("The model has no such contingency. Choose one from the list.")


def _estimates(study: Study, query: QueryDict) -> dict[str, Array]:
    table = read_table(study.job, "estimates")
    table = table.filter(pc.equal(table["contingency"], _chosen(study.model, query).name))
    return {name: table[name].to_numpy() for name in table.column_names}


def _points(name: str, x: Floats, y: Floats, rows: Bools, hover: str, **marker: Any) -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": "markers",
        "name": f"{name} ({rows.sum():,})",
        "x": x[rows][:_MAX_POINTS].round(1),
        "y": y[rows][:_MAX_POINTS].round(1),
        "marker": {"size": 4, "opacity": 0.5} | marker,
        "hovertemplate": f"{hover}<extra></extra>",
    }


def _threshold(study: Study, along: str) -> dict[str, Any]:
    """A line across the plot, where the axis `along` is at the threshold."""
    mw = severity_model(study.model).threshold_mw
    other = "xy".replace(along, "")
    line = {"type": "line", f"{along}0": mw, f"{along}1": mw, f"{other}ref": "paper", f"{other}0": 0, f"{other}1": 1}
    named = {"name": f"Threshold, {mw:,.0f} MW", "showlegend": along == "y"}
    return line | named | {"line": {"color": INK, "dash": "dash", "width": 1}}


def _diagonal(name: str, values: Floats) -> dict[str, Any]:
    ends = [values.min(), values.max()]
    return {"mode": "lines", "name": name, "x": ends, "y": ends, "line": {"color": FADED}, "hoverinfo": "skip"}


def before_and_after(study: Study, query: QueryDict) -> Figure:
    rows = _estimates(study, query)
    margins = (rows["before_mw"], rows["after_mw"])
    intact = rows["prior"] == "intact"
    hover = "%{x:,.0f} MW before, %{y:,.0f} MW after"
    traces = [
        _diagonal("No loss", rows["before_mw"]),
        _points("Intact before", *margins, intact, hover, color=ACCENT),
        _points("With a prior outage", *margins, ~intact, hover, color=SERIES_COLOURS[1], symbol="diamond", size=5),
    ]
    titles = {"xaxis": axis("Margin before (MW)"), "yaxis": axis("Margin after (MW)")}
    return figure(traces, shapes=[_threshold(study, "y")], **titles)


def estimated_and_computed(study: Study, query: QueryDict) -> Figure:
    rows = _estimates(study, query)
    threshold = severity_model(study.model).threshold_mw
    computed, estimate = margins = rows["after_mw"], rows["estimate_mw"]
    tested = ~np.isnan(estimate)
    hover = "Computed %{x:,.0f} MW, estimated %{y:,.0f} MW"
    missed = (computed < threshold) & (estimate >= threshold)
    false = (computed >= threshold) & (estimate < threshold)
    traces = [
        _diagonal("Exact", computed[tested]),
        _points("Classed right", *margins, tested & ~missed & ~false, hover, color=ACCENT),
        _points("False alarms", *margins, false, hover, color=CLASS_COLOURS[1], symbol="square", size=7, opacity=1),
        _points("Missed", *margins, missed, hover, color=CLASS_COLOURS[2], symbol="x", size=9, opacity=1),
    ]
    titles = {"xaxis": axis("Computed margin after (MW)"), "yaxis": axis("Estimated margin after (MW)")}
    return figure(traces, shapes=[_threshold(study, "x"), _threshold(study, "y")], **titles)


def error_histogram(study: Study, query: QueryDict) -> Figure:
    rows = _estimates(study, query)
    errors = rows["estimate_mw"] - rows["after_mw"]
    counts, edges = np.histogram(errors[~np.isnan(errors)].round(6), 60)
    bars = {
        "type": "bar",
        "x": (edges[:-1] + edges[1:]) / 2,
        "y": counts,
        "marker": {"color": ACCENT},
        "hovertemplate": "%{y} states near %{x:,.1f} MW<extra></extra>",
    }
    title = "Estimated less computed margin (MW)<br>Above zero is optimistic"
    return figure([bars], xaxis=axis(title), yaxis=axis("Held-out states"), bargap=0.05)


def _wrapped(label: str) -> str:
    return "<br>".join(map(plain, textwrap.wrap(label, _LABEL_WIDTH, break_on_hyphens=False)))


def importance(record: TrainedModel, query: QueryDict) -> Figure:
    estimator = _chosen(record, query).estimator
    attributes = severity_model(record).attributes
    shares = estimator.tree.importance(len(estimator.inputs))
    ranked = np.argsort(-shares)[: min(np.count_nonzero(shares), _MAX_BARS)]
    if not len(ranked):
        raise InputError("The tree has no test: no attribute explains this severity on its own.")
    labels = [_wrapped(attributes[estimator.inputs[column]].label) for column in ranked]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": shares[ranked],
        "y": labels,
        "marker": {"color": ACCENT},
        "hovertemplate": "%{y}: %{x:.1%}<extra></extra>",
    }
    x_axis = axis("Variance explained", tickformat=".0%")
    y_axis = axis(autorange="reversed", type="category", dtick=1, tickfont={"size": 11})
    lines = 1 + max(label.count("<br>") for label in labels)
    height = max(_LEAST_HEIGHT, 90 + len(labels) * (_LINE * lines + 4))
    return figure([bars], xaxis=x_axis, yaxis=y_axis, height=height)


def _walk(model: SeverityModel, severity: Severity) -> Iterator[tuple[int, int, int, str]]:
    """Depth first: each node, its depth, its parent's row, and the test that leads to it."""
    tree = severity.estimator.tree
    inputs = severity.estimator.inputs
    tests = {int(node): test for test, node in enumerate(tree.node)}
    pending = [(0, 0, 0, "All states")]
    row = 0
    while pending:
        node, depth, _, _ = entry = pending.pop()
        yield entry
        if (test := tests.get(node)) is not None:
            attribute = model.attributes[inputs[tree.attribute[test]]]
            for side, sign in (2, ">"), (1, "≤"):
                words = f"{attribute.label} {sign} {tree.threshold[test]:,.5g} {attribute.unit}"
                if attribute.name.endswith(".status"):
                    words = f"{attribute.label.removesuffix(' status')} is {'in' if side == 2 else 'out of'} service"
                pending.append((2 * test + side, depth + 1, row, words))
        row += 1


def regression_tree(record: TrainedModel, query: QueryDict) -> Figure:
    """A row for each node: its test, and beside it the distribution of its states' severities."""
    severity = _chosen(record, query)
    nodes, depths, parents, words = zip(*_walk(severity_model(record), severity), strict=True)
    tree = severity.estimator.tree
    rows = np.arange(len(nodes))
    x = 10 + _INDENT * np.array(depths)
    summary = tree.summary[list(nodes)]
    is_leaf = ~np.isin(nodes, tree.node)
    left = {"xaxis": "x2", "hoverinfo": "skip", "showlegend": False}
    links = {
        "mode": "lines",
        "line": {"color": FADED, "width": 1.2},
        "x": [end for row in rows[1:] for end in (x[parents[row]], x[parents[row]], x[row], None)],
        "y": [end for row in rows[1:] for end in (parents[row], row, row, None)],
    }
    tests = {"mode": "markers+text", "x": x, "y": rows, "textposition": "middle right"}
    tests["text"] = [f" {plain(text)}" for text in words]
    tests["marker"] = {"size": 9, "color": np.where(is_leaf, ACCENT, MUTED), "symbol": np.where(is_leaf, 0, 6)}
    sizes = {"mode": "text", "x": np.full(len(rows), _TESTS_WIDTH), "y": rows, "textposition": "middle left"}
    sizes["text"] = [f"<b>{mean:,.0f} MW</b> in {count:,.0f}" for count, mean in summary[:, :2]]
    boxes = [
        {"type": "box", "orientation": "h", "name": name, "y": rows[kind], "line": {"color": colour, "width": 1.2}}
        | dict(zip(("lowerfence", "q1", "median", "q3", "upperfence"), summary[kind, 3:].T.tolist(), strict=True))
        | {"width": 0.6, "hoverinfo": "x"}
        for name, kind, colour in (("Tests", ~is_leaf, MUTED), ("Leaves", is_leaf, ACCENT))
    ]
    return figure(
        [links | left, tests | left, sizes | left, *boxes],
        width=_WIDTH,
        height=_ROW * len(rows) + 70,
        showlegend=False,
        margin={"l": 0, "r": 10, "t": 56, "b": 4},
        xaxis=axis("Severity (MW)", domain=[_TESTS_WIDTH / _WIDTH + 0.02, 1], side="top", fixedrange=True),
        xaxis2={"domain": [0, _TESTS_WIDTH / _WIDTH], "range": [0, _TESTS_WIDTH], "visible": False, "fixedrange": True},
        yaxis={"range": [len(rows) - 0.5, -0.5], "visible": False, "fixedrange": True},
    )
