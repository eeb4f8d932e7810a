"""Figures of a study of transfer limits."""

from typing import Any

import numpy as np
from django.http import QueryDict

from engine.arrays import Floats
from engine.errors import InputError
from engine.grid.contingencies import INTACT
from engine.voltage.transfer.equations import evaluate_all
from engine.voltage.transfer.model import TransferLimitModel
from frontend.figures.theme import ACCENT, CLASS_COLOURS, FADED, INK, MUTED, Figure, axis, figure, plain
from studies.core.tables import read_table
from studies.models import Study
from studies.registry.limit_tables import open_equations

# A browser draws so many points without delay. The states are in random order already.
_POINTS = 1500
_GRID = 41
_LABEL_LENGTH = 48
_TERM_LENGTH = 36
_UNSAFE = CLASS_COLOURS[-1]


def _states(study: Study) -> dict[str, Any]:
    """By column, the held-out states that have a limit and no prior outage."""
    table = read_table(study.job, "states")
    columns = {name: table[name].to_numpy() for name in table.column_names}
    rows = columns["held_out"] & (columns["prior_outage"] == INTACT.name) & np.isfinite(columns["limit_mw"])
    if not rows.any():
        raise InputError("No held-out state has a limit.")
    return {name: column[rows] for name, column in columns.items()}


def _spread(count: int) -> slice:
    return slice(None, None, -(-count // _POINTS))


def _line(name: str, x: Any, y: Any, colour: str, dash: str = "solid") -> dict[str, Any]:
    line = {"color": colour, "width": 1.5, "dash": dash}
    return {"type": "scatter", "mode": "lines", "name": name, "x": x, "y": y, "line": line, "hoverinfo": "skip"}


def predicted_and_true(study: Study, query: QueryDict) -> Figure:
    states = _states(study)
    shown = _spread(len(states["limit_mw"]))
    true, given, binding = (states[name][shown] for name in ("limit_mw", "predicted_mw", "binding"))
    fixed_mw = open_equations(study.model).fixed_limit_mw
    ends = [min(true.min(), fixed_mw), true.max()]
    traces = [
        {
            "type": "scatter",
            "mode": "markers",
            "name": name,
            "x": true[rows],
            "y": given[rows],
            "text": [plain(outage) for outage in binding[rows]],
            "marker": marker,
            "hovertemplate": "True %{x:,.0f} MW, set by %{text}<br>Equations %{y:,.0f} MW<extra></extra>",
        }
        for name, rows, marker in (
            ("Safe", given <= true, {"color": ACCENT, "size": 4, "opacity": 0.45}),
            ("Unsafe", given > true, {"color": _UNSAFE, "size": 7, "symbol": "x"}),
        )
    ]
    traces += [_line("Exact", ends, ends, INK), _line("One fixed limit", ends, [fixed_mw] * 2, MUTED, "dash")]
    return figure(traces, xaxis=axis("True limit (MW)"), yaxis=axis("The equations' limit (MW)"))


def given_away(study: Study, query: QueryDict) -> Figure:
    states = _states(study)
    unused = {
        "One fixed limit": states["limit_mw"] - open_equations(study.model).fixed_limit_mw,
        "The equations": states["limit_mw"] - states["predicted_mw"],
    }
    edges = np.histogram_bin_edges(np.concatenate(list(unused.values())), 70)
    traces = [
        {
            "type": "bar",
            "name": name,
            "x": (edges[1:] + edges[:-1]) / 2,
            "y": np.histogram(values, edges)[0] / len(values),
            "marker": {"color": colour, "opacity": 0.85},
            "hovertemplate": "%{y:.1%} of the states, at about %{x:,.0f} MW<extra></extra>",
        }
        for (name, values), colour in zip(unused.items(), (FADED, ACCENT), strict=True)
    ]
    x_axis = axis("True limit less the stated one (MW)<br>Below 0 is unsafe", zerolinecolor=_UNSAFE)
    return figure(
        traces, xaxis=x_axis, yaxis=axis("Share of the states", tickformat=".0%"), barmode="overlay", bargap=0
    )


def _short(label: str, length: int = _LABEL_LENGTH) -> str:
    return plain(label if len(label) <= length else f"{label[: length - 1]}…")


def _terms_with_effects(study: Study) -> list[dict[str, Any]]:
    return [row for row in read_table(study.job, "equations").to_pylist() if row["effect_mw"] is not None]


def effects(study: Study, query: QueryDict) -> Figure:
    likeliest = max(open_equations(study.model).equations, key=lambda equation: equation.share)
    outage = query.get("contingency") or likeliest.contingency
    rows = [row for row in _terms_with_effects(study) if row["contingency"] == outage]
    if not rows:
        raise InputError("This outage has no equation with terms.")
    rows.sort(key=lambda row: abs(row["effect_mw"]))
    places = list(range(len(rows)))
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": [row["effect_mw"] for row in rows],
        "y": places,
        "customdata": [
            plain(f"{row['description']}, from {row['low']:.5g} to {row['high']:.5g} {row['unit']}") for row in rows
        ],
        "marker": {"color": [ACCENT if row["effect_mw"] > 0 else CLASS_COLOURS[1] for row in rows]},
        "hovertemplate": "%{customdata}: %{x:+,.0f} MW<extra></extra>",
    }
    # The figures are in the axis's labels, since one at a bar's end is cut short in a narrow plot.
    labels = [f"{_short(row['description'], _TERM_LENGTH)}  <b>{row['effect_mw']:+,.0f}</b>" for row in rows]
    y_axis = axis(tickvals=places, ticktext=labels, showgrid=False, zeroline=False)
    return figure([bars], xaxis=axis("MW of limit", nticks=4), yaxis=y_axis)


def _is_stepped(model: TransferLimitModel, term: str) -> bool:
    return model.terms[term].inputs[0].endswith(".status")


def terms_by_effect(study: Study) -> list[tuple[str, str]]:
    """Each one's name and words, the weightiest first. Statuses are last, since a nomogram of them has few places."""
    model = open_equations(study.model)
    shares = {equation.contingency: equation.share for equation in model.equations}
    weights = dict.fromkeys(model.terms, 0.0)
    for row in _terms_with_effects(study):
        weights[row["term"]] += shares[row["contingency"]] * abs(row["effect_mw"])
    return [
        (name, model.terms[name].label)
        for name in sorted(weights, key=lambda name: (_is_stepped(model, name), -weights[name]))
    ]


def _limits(model: TransferLimitModel, values: dict[str, Any], count: int) -> tuple[Floats, list[str]]:
    """With the outage that sets each."""
    by_equation = evaluate_all(model.equations, values, count)
    names = [plain(equation.contingency) for equation in model.equations]
    return by_equation.min(axis=1) - model.offset_mw, [names[at] for at in by_equation.argmin(axis=1)]


def _usual(model: TransferLimitModel, states: dict[str, Any]) -> dict[str, float]:
    """Medians under the most common statuses. Over all states, a sum of statuses would contradict its members."""
    stepped = [states[name] for name in model.terms if _is_stepped(model, name)]
    patterns = np.column_stack([np.zeros(len(states["limit_mw"])), *stepped])
    _, pattern, counts = np.unique(patterns, return_inverse=True, return_counts=True, axis=0)
    return {name: float(np.median(states[name][pattern == counts.argmax()])) for name in model.terms}


def nomogram(study: Study, query: QueryDict) -> Figure:
    model = open_equations(study.model)
    if len(ranked := terms_by_effect(study)) < 2:
        raise InputError("A nomogram needs two terms, and these equations have fewer.")
    x, y = query.get("x") or ranked[0][0], query.get("y") or ranked[1][0]
    if x == y or not {x, y} <= model.terms.keys():
        raise InputError("Choose two different terms.")
    states = _states(study)
    count = len(states[x])
    usual = _usual(model, states)
    across, up = (np.linspace(states[name].min(), states[name].max(), _GRID) for name in (x, y))
    grid_x, grid_y = np.meshgrid(across, up)
    limits, binding = _limits(model, usual | {x: grid_x.ravel(), y: grid_y.ravel()}, _GRID**2)
    # A state's other terms are not at their usual values, which would hide what these two do.
    by_others = states["predicted_mw"] - _limits(model, usual | {x: states[x], y: states[y]}, count)[0]
    shown = _spread(count)
    contours = {
        "type": "contour",
        "x": across,
        "y": up,
        "z": limits.reshape(_GRID, _GRID).round(1),
        "text": np.reshape(binding, (_GRID, _GRID)).tolist(),
        "contours": {"coloring": "none", "showlabels": True, "labelformat": ",~f", "labelfont": {"size": 13}},
        "line": {"color": INK, "width": 1.2},
        "name": "The equations' limit (MW)",
        "hovertemplate": "Limit %{z:,.0f} MW, set by %{text}<extra></extra>",
    }
    points = {
        "type": "scatter",
        "mode": "markers",
        "name": "Simulated states",
        "x": states[x][shown],
        "y": states[y][shown],
        "customdata": states["limit_mw"][shown],
        "marker": {
            "color": (states["limit_mw"] - by_others)[shown].round(1),
            "colorscale": "Viridis",
            "size": 6,
            "opacity": 0.7,
            "colorbar": {
                "title": {"text": "True limit, with the other terms as usual (MW)", "side": "right"},
                "thickness": 12,
                "outlinewidth": 0,
            },
        },
        "hovertemplate": "True limit %{customdata:,.0f} MW<br>With the other terms as usual, %{marker.color:,.0f} MW"
        "<extra></extra>",
    }
    titles = (
        _short(term.label) + (f" ({term.unit})" if term.unit else "") for term in map(model.terms.__getitem__, (x, y))
    )
    x_axis, y_axis = (axis(title, zeroline=False) for title in titles)
    return figure([contours, points], xaxis=x_axis, yaxis=y_axis)
