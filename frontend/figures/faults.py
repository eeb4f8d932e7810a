"""Fault maps and waveforms."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from engine.errors import InputError
from engine.feeder.locator.settings import FaultLocatorSettings
from engine.feeder.locator.simulation import Setup
from engine.feeder.model import Feeder
from frontend.figures.feeder_map import Marks, Shading, feeder_map, zone_groups
from frontend.figures.theme import ACCENT, INK, SERIES_COLOURS, Figure, axis, figure
from studies.core.tables import read_table
from studies.faults.models import FaultEvent
from studies.faults.services import to_search
from studies.models import TrainedModel
from studies.networks.feeders import open_feeder

_FAULT, _FOUND = SERIES_COLOURS[1:3]
_MAX_EVENTS = 500


def _setup(model: TrainedModel | None) -> Setup:
    if model is None or model.study is None:
        raise InputError("There is no map without the study that trained the locator, since that holds the feeder.")
    return FaultLocatorSettings.among(model.study.parameters).setup(open_feeder(model.study.required_network))


def _at_lines(setup: Setup, name: str, places: list[tuple[str, float, str]], symbol: str, colour: str) -> Marks:
    """Each place is a line, how far along it from its near end, and a label."""
    feeder = setup.feeder
    lines = np.array([feeder.line_index(line) for line, _, _ in places], int)
    along = np.array([along for _, along, _ in places])
    along = np.where(setup.tree.near_bus[lines] == feeder.lines.from_bus[lines], along, 1 - along)
    return Marks(name, feeder.position_on(lines, along), [label for _, _, label in places], symbol, colour)


def _at_buses(feeder: Feeder, name: str, buses: list[str], symbol: str, colour: str) -> Marks:
    positions = feeder.buses.position[[feeder.bus_index(bus) for bus in buses]]
    return Marks(name, positions, [f"bus {bus}" for bus in buses], symbol, colour)


def _sensors(setup: Setup) -> list[Marks]:
    meter = str(setup.feeder.lines.name[setup.tree.meter])
    flags = [(line, 0.0, line) for line in setup.names.indicators]
    return [
        _at_lines(setup, "Relay", [(meter, 0.0, meter)], "hexagon", INK),
        _at_buses(setup.feeder, "Voltage meter", list(setup.names.buses), "diamond", ACCENT),
        _at_lines(setup, "Indicator", flags, "pentagon", ACCENT),
    ]


def _map(setup: Setup, marks: list[Marks], **layers: Any) -> Figure:
    return feeder_map(setup.feeder, marks=[each for each in [*_sensors(setup), *marks] if each.labels], **layers)


def _shading(feeder: Feeder, title: str, values: dict[str, float], **options: Any) -> Shading:
    lines = np.array([feeder.line_index(line) for line in values], int)
    return Shading(title, lines, np.array(list(values.values())), **options)


def locator_map(model: TrainedModel, show: str) -> Figure:
    setup = _setup(model)
    if show == "weak" and model.study:
        table = read_table(model.study.job, "sections").to_pydict()
        doubt = {line: 1 - chance for line, chance in zip(table["line"], table["zone_probability"], strict=True)}
        advice = read_table(model.study.job, "suggestions").to_pylist()[1:]
        buses = [row["place"] for row in advice if row["sensor"] == "Voltage meter"]
        flags = [(row["place"], 0.0, row["place"]) for row in advice if row["sensor"] != "Voltage meter"]
        marks = [
            _at_buses(setup.feeder, "Suggested meter", buses, "diamond-open", INK),
            _at_lines(setup, "Suggested indicator", flags, "pentagon-open", INK),
        ]
        return _map(setup, marks, shading=_shading(setup.feeder, "Wrong zone", doubt, top=1))
    if show == "events":
        places = defaultdict(list)
        for event in model.fault_events.filter(simulated=False).defer("waveforms")[:_MAX_EVENTS]:
            if event.confirmed_line:
                places["confirmed"].append((event.confirmed_line, 0.5, f"{event}: found on {event.confirmed_line}"))
            elif sections := event.result["sections"]:
                places["located"].append((sections[0]["line"], sections[0]["along"], f"{event}: {event.fault_type}"))
        marks = [
            _at_lines(setup, "Confirmed", places["confirmed"], "star", _FOUND),
            _at_lines(setup, "Likeliest place", places["located"], "x", _FAULT),
        ]
        return _map(setup, marks)
    return _map(setup, [], groups=zone_groups(setup.feeder, setup.zones))


def event_map(event: FaultEvent) -> Figure:
    setup = _setup(event.model)
    sections = event.result["sections"]
    likeliest = [(first["line"], first["along"], first["line"]) for first in sections[:1]]
    found = [(line, 0.5, line) for line in filter(None, [event.confirmed_line])]
    marks = [
        replace(_at_lines(setup, "Likeliest place", likeliest, "circle", INK), ring=True),
        replace(_at_lines(setup, "Confirmed", found, "diamond", _FOUND), ring=True),
    ]
    chances = {section["line"]: section["probability"] for section in sections if section["probability"] >= 0.002}
    shading = _shading(setup.feeder, "Probability", chances) if chances else None
    searched = [section["line"] for section in to_search(event.result)] if sections else []
    focus = [setup.feeder.line_index(line) for line in (*searched, event.confirmed_line) if line]
    return _map(setup, marks, shading=shading, focus=focus)


def waveforms(event: FaultEvent) -> Figure:
    if not (drawn := event.waveforms):
        raise InputError("This event has no waveforms.")
    styles = dict(zip("abc", zip(SERIES_COLOURS, ("solid", "dash", "dot"), strict=False), strict=True))
    traces = [
        {
            "name": f"Phase {role[1].upper()}",
            "legendgroup": role[1],
            "showlegend": role[0] == "v",
            "mode": "lines",
            "x": drawn["time_ms"],
            "y": values,
            "yaxis": "y2" if role[0] == "v" else "y",
            "line": {"color": styles[role[1]][0], "dash": styles[role[1]][1], "width": 1.3},
        }
        for role, values in sorted(drawn["traces"].items())
    ]
    upright = {"yref": "paper", "y0": 0, "y1": 1}
    shapes = [
        upright | {"type": "rect", "x0": start, "x1": end, "fillcolor": ACCENT, "opacity": 0.1, "line": {"width": 0}}
        for start, end in drawn["windows_ms"].values()
    ]
    if (inception := drawn["inception_ms"]) is not None:
        shapes.append(upright | {"type": "line", "x0": inception, "x1": inception, "line": {"color": INK, "width": 1}})
    titles = [
        {"text": name, "x": sum(window) / 2, "yref": "paper", "y": 0.5, "showarrow": False}
        for name, window in drawn["windows_ms"].items()
    ]
    return figure(
        traces,
        xaxis=axis("Time (ms)"),
        yaxis=axis("Current (A)", domain=[0, 0.46]),
        yaxis2=axis("Voltage (V)", domain=[0.54, 1]),
        shapes=shapes,
        annotations=titles,
    )
