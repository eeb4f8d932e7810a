"""Figures of samples. They are binned or thinned here, so that their size does not grow with the samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from math import isfinite
from typing import Any

import numpy as np

from engine.arrays import Floats, Ints
from engine.learn.models.rules import Condition
from engine.measurements.attributes import Attribute
from frontend.figures.theme import INK, MUTED, Figure, axis, figure, plain

_BINS = 40
_MAX_POINTS = 3000
_SYMBOLS = ("circle", "diamond", "x", "square", "triangle-up", "cross")
_PATTERNS = ("", "/", ".", "\\", "x", "-")


@dataclass(frozen=True)
class Classes:
    names: Sequence[str]
    colours: Sequence[str]
    safe: int | None

    def balance(self, counts: Ints) -> list[dict[str, Any]]:
        total = max(int(counts.sum()), 1)
        return [
            {"name": name, "count": count, "share": count / total, "colour": self.colours[c], "safe": c == self.safe}
            for c, (name, count) in enumerate(zip(self.names, counts.tolist(), strict=True))
        ]


def _axis(attribute: Attribute) -> dict[str, Any]:
    title = plain(f"{attribute.label} ({attribute.unit})" if attribute.unit else attribute.label)
    if not attribute.categories:
        return axis(title, zeroline=False)
    names = [plain(name) for name in attribute.categories]
    return axis(title, zeroline=False, tickvals=list(range(len(names))), ticktext=names)


def _note(text: str) -> list[dict[str, Any]]:
    place = {"xref": "paper", "yref": "paper", "x": 1, "y": 1, "xanchor": "right", "yanchor": "top"}
    return (
        [place | {"text": text, "showarrow": False, "bgcolor": "#ffffffcc", "font": {"color": MUTED}}] if text else []
    )


def _edges(attribute: Attribute, values: Floats, cuts: list[float]) -> Floats:
    """A far outlier is put in the last bin, so that it does not squeeze the others. A cut falls between two bins."""
    if attribute.categories or not len(values):
        return np.arange(len(attribute.categories) + 1) - 0.5
    low, high = np.quantile(values, [0.001, 0.999])
    low = min([low, *cuts])
    high = max([high, *cuts])
    if high - low <= _BINS and not cuts and (values == np.rint(values)).all():
        return np.arange(np.floor(low), np.ceil(high) + 2) - 0.5
    width = max((high - low) / _BINS, 1e-9 * abs(high)) or 1.0
    anchor = cuts[0] if cuts else low
    return anchor + width * np.arange(np.floor((low - anchor) / width) - bool(cuts), (high - anchor) / width + 1)


def histogram(
    attribute: Attribute, values: Floats, labels: Ints, classes: Classes, test: Condition | None = None
) -> Figure:
    known = ~np.isnan(values)
    cuts = [bound for bound in (test.above, test.at_most) if isfinite(bound)] if test else []
    cuts = [np.floor(cut) + 0.5 for cut in cuts] if attribute.categories else cuts
    edges = _edges(attribute, values[known], cuts)
    size = max(len(edges) - 1, 1)
    bins = (edges.searchsorted(values[known]) - 1).clip(0, size - 1)
    counts = np.bincount(labels[known] * size + bins, minlength=len(classes.names) * size).reshape(-1, size)
    traces = [
        {
            "type": "bar",
            "name": plain(name),
            "x": ((edges[:-1] + edges[1:]) / 2).tolist(),
            "y": counts[c].tolist(),
            "marker": {"color": classes.colours[c], "pattern": {"shape": pattern, "fillmode": "overlay", "size": 5}},
            "hovertemplate": "%{y:,} at %{x}",
        }
        for (c, name), pattern in zip(enumerate(classes.names), cycle(_PATTERNS))
        if counts[c].any()
    ]
    line = {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "line": {"color": INK, "dash": "dash", "width": 1.5}}
    missing = int((~known).sum())
    return figure(
        traces,
        xaxis=_axis(attribute),
        yaxis=axis("Samples"),
        barmode="stack",
        bargap=0.08,
        showlegend=True,
        legend={"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"},
        shapes=[line | {"x0": float(cut), "x1": float(cut)} for cut in cuts],
        annotations=_note(f"{missing:,} missing" if missing else ""),
    )


def scatter(attributes: Sequence[Attribute], values: Floats, labels: Ints, classes: Classes) -> Figure:
    """Each class has an equal allowance of points, so that a rare one still shows."""
    rng = np.random.default_rng(0)
    known = ~np.isnan(values).any(axis=1)
    traces = []
    jitter = np.array([0.3 * bool(attribute.categories) for attribute in attributes])
    shown = 0
    for (c, name), symbol in zip(enumerate(classes.names), cycle(_SYMBOLS)):
        rows = rng.permutation(np.flatnonzero(known & (labels == c)))[: _MAX_POINTS // len(classes.names)]
        x, y = (values[rows] + jitter * rng.uniform(-1, 1, (len(rows), 2))).T.tolist()
        marker = {"color": classes.colours[c], "symbol": symbol, "size": 5, "opacity": 0.6}
        traces.append({"type": "scatter", "mode": "markers", "name": plain(name), "x": x, "y": y, "marker": marker})
        shown += len(rows)
    note = _note(f"{shown:,} of {len(labels):,} samples" if shown < len(labels) else "")
    return figure(traces, xaxis=_axis(attributes[0]), yaxis=_axis(attributes[1]), annotations=note)
