"""The channels of a simulation, with one plot for each quantity."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from engine.arrays import Floats
from engine.grid.network import Network
from engine.measurements.quantities import split
from engine.transient.channels import QUANTITIES
from engine.transient.criteria import CRITERIA
from engine.transient.swings import FAILED, Finding
from frontend.figures.swings import NAMED_LINES, fault_band, thinned_rows
from frontend.figures.theme import CLASS_COLOURS, Figure, axis, element_style, figure, plain

_PLOT_PX = 215
_GAP_PX = 34
_CRITERIA = {str(name): title.lower() for name, title in CRITERIA.items()}


def channel_plots(
    network: Network,
    channels: Mapping[str, Floats],
    faults_s: Sequence[tuple[float, float]],
    findings: Sequence[Finding],
) -> Figure:
    """The faults are shaded, a failure is marked, and an element has one colour throughout."""
    rows = thinned_rows(channels["time_s"])
    time_s = channels["time_s"][rows].round(5)
    plots = defaultdict(list)
    for name in list(channels)[1:]:
        plots[_title(name)].append(name)
    height = len(plots) * (_PLOT_PX + _GAP_PX)
    places: defaultdict[str, dict[str, int]] = defaultdict(dict)
    places["gen"] = {name: place for place, name in enumerate(network.generator_names)}
    traces = []
    layout: dict[str, Any] = {}
    for number, (title, names) in enumerate(plots.items(), 1):
        suffix = str(number) if number > 1 else ""
        top = 1 - (number - 1) / len(plots)
        domain = [max(top - _PLOT_PX / height, 0), top]
        layout[f"yaxis{suffix}"] = axis(title, domain=domain, anchor=f"x{suffix}", zeroline=False)
        layout[f"xaxis{suffix}"] = axis("Time (s)" * (number == len(plots)), anchor=f"y{suffix}", zeroline=False)
        layout[f"xaxis{suffix}"] |= {"matches": "x"} if suffix else {}
        layout[f"legend{suffix}"] = {"x": 1.01, "y": top, "yanchor": "top", "maxheight": _PLOT_PX}
        for rank, name in enumerate(names):
            element = split(name)[0]
            of_kind = places[element.partition(".")[0]]
            trace = {"name": plain(element), "x": time_s, "y": np.round(channels[name][rows], 6)}
            trace |= element_style(of_kind.setdefault(element, len(of_kind)), faint=rank >= NAMED_LINES)
            trace |= {"xaxis": f"x{suffix}", "yaxis": f"y{suffix}", "legend": f"legend{suffix}"}
            traces.append(trace | {"hovertemplate": "%{fullData.name}: %{y:.5~g} at %{x:.3f} s<extra></extra>"})
    shapes = [fault_band(start, min(end, time_s[-1])) for start, end in faults_s if start < time_s[-1]]
    notes = []
    for finding in [each for each in findings if each.verdict == FAILED and each.time_s <= time_s[-1]][:1]:
        line = {"color": CLASS_COLOURS[2], "dash": "dot", "width": 1.5}
        at = {"x0": finding.time_s, "x1": finding.time_s, "yref": "paper", "y0": 0, "y1": 1}
        shapes.append({"type": "line", "line": line} | at)
        label = {
            "text": f"Fails: {_CRITERIA[finding.criterion]}",
            "showarrow": False,
            "font": {"color": CLASS_COLOURS[2]},
        }
        notes.append(label | {"x": finding.time_s, "yref": "paper", "y": 1, "yanchor": "bottom"})
    return figure(traces, **layout, height=height + 60, shapes=shapes, annotations=notes, showlegend=True)


def _title(name: str) -> str:
    element, quantity = split(name)
    kind = element.partition(".")[0]
    words, unit = QUANTITIES[kind][quantity]
    if quantity == "angle_deg":
        return "Rotor angle from the<br>centre of inertia (°)"
    title = f"Branch {words}" if kind == "branch" else words.capitalize()
    return f"{title} ({unit})" if unit else title
