"""The map of a feeder, with its lines grouped or shaded, and marks on top."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from plotly.colors import sample_colorscale  # type: ignore[import-untyped]

from engine.arrays import Complexes, Floats, Ints
from engine.feeder.model import Feeder
from engine.feeder.zones import Zones
from frontend.figures.places import THINNED, WHEN_CLOSE, bus_places, places_between
from frontend.figures.theme import ACCENT, FADED, INK, MUTED, Figure, figure, plain

ZONE_COLOURS = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#d55e00",
    "#332288",
    "#999933",
    "#882255",
    "#44aa99",
)
_SHADES = [[0.0, "#fbd38a"], [0.5, "#e8702a"], [1.0, "#8c1515"]]
_STEPS = 10
# Wide enough for a short line to show inside it.
_RING_SIZE = 30
Trace = dict[str, Any]


@dataclass(frozen=True)
class LineGroup:
    name: str
    lines: Ints
    colour: str | None = None


@dataclass(frozen=True)
class Shading:
    """A greater value is darker and thicker."""

    title: str
    lines: Ints
    values: Floats
    format: str = ".0%"
    top: float | None = None
    bottom: float = 0.0


@dataclass(frozen=True)
class Marks:
    name: str
    positions: Complexes
    labels: list[str]
    symbol: str = "diamond"
    colour: str = INK
    ring: bool = False
    """Drawn wide and hollow, around its place."""


def zone_groups(feeder: Feeder, zones: Zones) -> list[LineGroup]:
    return [
        LineGroup(f"Zone {feeder.buses.name[head]}", np.flatnonzero(zones.of_line == zone))
        for zone, head in enumerate(zones.heads)
    ]


def feeder_map(
    feeder: Feeder,
    *,
    groups: Sequence[LineGroup] = (),
    shading: Shading | None = None,
    marks: Sequence[Marks] = (),
    notes: Mapping[int, str] | None = None,
    focus: Sequence[int] = (),
) -> Figure:
    """Three-phase lines are thicker, and open ones dotted.

    `notes` are shown when the pointer is on a line. The map opens on the lines in `focus`, if there are any.
    """
    lines = feeder.lines
    position = feeder.buses.position
    three = lines.phases.sum(axis=1) == 3
    about = {line: [note] for line, note in (notes or {}).items()}
    traces = [
        _segments(position[feeder.links.from_bus], position[feeder.links.to_bus], MUTED, 2),
        _lines(feeder, lines.closed & three, FADED, 3),
        _lines(feeder, lines.closed & ~three, FADED, 1.5),
        _lines(feeder, ~lines.closed, MUTED, 1.5, "dot"),
    ]
    for number, group in enumerate(groups):
        colour = group.colour or ZONE_COLOURS[number % len(ZONE_COLOURS)]
        chosen = np.asarray(group.lines, int)
        legend = {"name": plain(group.name), "legendgroup": str(number)}
        traces.append(_lines(feeder, chosen[~three[chosen]], colour, 1.8) | legend)
        traces.append(_lines(feeder, chosen[three[chosen]], colour, 3.5) | legend)
        traces[-1 if three[chosen].any() else -2]["showlegend"] = True
        for line in chosen.tolist():
            about.setdefault(line, []).append(group.name)
    if shading and len(shading.lines):
        traces += _shaded(feeder, shading)
        for line, value in zip(np.asarray(shading.lines).tolist(), shading.values, strict=True):
            about.setdefault(line, []).append(f"{shading.title}: {value:{shading.format}}")
    facts = [[_phases_and_length(feeder, line), *about.get(line, [])] for line in range(len(lines.name))]
    traces += [_hovers(feeder, facts, shading), _bus_dots(feeder)]
    traces += [_marks(mark, 10) for mark in _equipment(feeder) if len(mark.positions)]
    traces += [_marks(mark, 14) for mark in marks if len(mark.positions)]
    drawn = figure(traces, xaxis={"visible": False}, yaxis={"visible": False, "scaleanchor": "x"}, showlegend=True)
    return drawn | {"places": _places(feeder, facts) | {"focus": [f"line.{lines.name[line]}" for line in focus]}}


def meter_mark(feeder: Feeder, meter: int) -> Marks:
    return Marks("Meter", feeder.position_on(np.array([meter]), 0.1), [str(feeder.lines.name[meter])], "star", ACCENT)


def _segments(start: Complexes, end: Complexes, colour: str, width: float, dash: str = "solid") -> Trace:
    points = np.column_stack([start, end, np.full(len(start), complex(np.nan, np.nan))]).ravel()
    style = {"color": colour, "width": width, "dash": dash}
    return {
        "mode": "lines",
        "x": points.real,
        "y": points.imag,
        "line": style,
        "hoverinfo": "skip",
        "showlegend": False,
    }


def _lines(feeder: Feeder, chosen: Any, colour: str, width: float, dash: str = "solid") -> Trace:
    return _segments(feeder.position_on(chosen, 0), feeder.position_on(chosen, 1), colour, width, dash)


def _shaded(feeder: Feeder, shading: Shading) -> list[Trace]:
    values = np.asarray(shading.values, float)
    lines = np.asarray(shading.lines)
    top = max(shading.top or np.nanmax(values, initial=shading.bottom), shading.bottom + 1e-12)
    step = np.clip(np.floor((values - shading.bottom) / (top - shading.bottom) * _STEPS), 0, _STEPS - 1)
    colours = sample_colorscale(_SHADES, ((np.arange(_STEPS) + 0.5) / _STEPS).tolist())
    bar = {"title": {"text": plain(shading.title), "side": "right"}, "thickness": 10, "len": 0.7, "outlinewidth": 0}
    key = {"color": [top], "cmin": shading.bottom, "cmax": top, "colorscale": _SHADES}
    key["colorbar"] = bar | {"tickformat": shading.format}
    return [
        *(_lines(feeder, lines[step == n], colour, 2.5 + 0.55 * n) for n, colour in enumerate(colours)),
        {"mode": "markers", "x": [None], "y": [None], "marker": key, "hoverinfo": "skip", "showlegend": False},
    ]


def _phases_and_length(feeder: Feeder, line: int) -> str:
    phases = "".join(phase for phase, has in zip("ABC", feeder.lines.phases[line], strict=True) if has)
    length_km = feeder.lines.length_km[line]
    return f"{phases} · {length_km:.3g} km" if length_km > 0 else phases


def _places(feeder: Feeder, facts: list[list[str]]) -> dict[str, Any]:
    lines = feeder.lines
    ids = feeder.buses.name.tolist()
    blank = [""] * len(ids)
    keys = [f"line.{name}" for name in lines.name.tolist()]
    return {
        "buses": bus_places(ids, blank, feeder.buses.position, blank),
        "between": places_between(keys, lines.from_bus, lines.to_bus, [" · ".join(each) for each in facts]),
    }


def _hovers(feeder: Feeder, facts: list[list[str]], shading: Shading | None) -> Trace:
    """Unseen points at the middles of the lines. Where too many are in view, the darkest and the longest are kept."""
    lines = feeder.lines
    buses = feeder.buses.name
    darkness = np.full(len(lines.name), -np.inf)
    if shading:
        darkness[np.asarray(shading.lines, int)] = shading.values
    order = np.lexsort((np.nan_to_num(lines.length_km), darkness))
    texts = []
    for line in order.tolist():
        ends = plain(f"{buses[lines.from_bus[line]]} to {buses[lines.to_bus[line]]}")
        texts.append(f"<b>{plain(lines.name[line])}</b><br>{ends} · " + "<br>".join(map(plain, facts[line])))
    return _points(feeder.position_on(order, 0.5), texts) | THINNED | {"marker": {"opacity": 0}, "showlegend": False}


def _points(positions: Complexes, texts: list[str]) -> Trace:
    hover = {"customdata": texts, "hovertemplate": "%{customdata}<extra></extra>"}
    return {"mode": "markers", "x": np.real(positions), "y": np.imag(positions), **hover}


def _bus_dots(feeder: Feeder) -> Trace:
    dots = _points(feeder.buses.position, [f"Bus {plain(name)}" for name in feeder.buses.name.tolist()])
    return dots | WHEN_CLOSE | {"marker": {"size": 4, "color": MUTED}, "showlegend": False}


def _equipment(feeder: Feeder) -> list[Marks]:
    lines = feeder.lines
    buses = feeder.buses
    loads = feeder.loads
    regulated = feeder.node_bus[feeder.regulators.sensed_nodes[:, 0]]
    closed, opened = (np.flatnonzero(lines.switchable & state) for state in (lines.closed, ~lines.closed))
    generating = loads.bus[loads.generates]
    return [
        Marks("Source", buses.position[[feeder.source_bus]], [str(buses.name[feeder.source_bus])], "hexagram"),
        Marks("Closed switch", feeder.position_on(closed, 0.5), lines.name[closed].tolist(), "square"),
        Marks("Open switch", feeder.position_on(opened, 0.5), lines.name[opened].tolist(), "square-open"),
        Marks("Regulator", buses.position[regulated], feeder.regulators.name.tolist(), "triangle-up"),
        Marks("Generation", buses.position[generating], loads.name[loads.generates].tolist(), "circle-open-dot"),
    ]


def _marks(marks: Marks, size: int) -> Trace:
    marker: Trace = {"symbol": marks.symbol, "size": size, "color": marks.colour, "line": {"width": 1.5}}
    if marks.ring:
        marker |= {"symbol": f"{marks.symbol.removesuffix('-open')}-open", "size": _RING_SIZE, "line": {"width": 2}}
    elif "open" not in marks.symbol:
        marker["line"] = {"width": 0.8, "color": "white"}
    texts = [f"{plain(marks.name)}: {plain(label)}" for label in marks.labels]
    return _points(np.asarray(marks.positions), texts) | {"name": plain(marks.name), "marker": marker}
