"""The network diagram."""

from typing import Any

import numpy as np

from engine.arrays import Complexes, Floats, Ints
from engine.grid import network as grid
from frontend.figures.places import THINNED, bus_places, places_between
from frontend.figures.theme import FADED, INK, Figure, figure, plain
from studies.core.tables import read_table
from studies.models import Job, Network
from studies.networks.flow_tables import group_labels
from studies.networks.services import open_network

_VOLTAGE_SCALE = [[0, "#b8322a"], [0.25, "#f0a35e"], [0.5, "#f4f4f0"], [0.75, "#79b4d9"], [1, "#0b4f8a"]]
_WEAKNESS_SCALE = [[0, "#f4f4f0"], [0.4, "#f0a35e"], [1, "#b8322a"]]


def voltage_diagram(network: Network, job: Job) -> Figure:
    vm = read_table(job, "buses")["vm_pu"].to_numpy()
    colours = {"colorscale": _VOLTAGE_SCALE, "cmin": 0.9, "cmax": 1.1}
    return _diagram(network, vm, np.nan_to_num(abs(vm - 1)), "Voltage (pu)", colours, growth=0)


def weakness_diagram(network: Network, participation: Floats) -> Figure:
    relative = participation / max(float(participation.max()), 1e-300)
    colours = {"colorscale": _WEAKNESS_SCALE, "cmin": 0, "cmax": 1}
    return _diagram(network, relative, relative, "Weakness", colours, growth=9, decimals=2)


def clearing_diagram(network: Network, times_ms: Floats) -> Figure:
    """The shorter a bus's clearing time, the larger and redder it is. One with none (NaN) is small and grey."""
    known = times_ms[~np.isnan(times_ms)]
    shortest = float(known.min()) if len(known) else 0.0
    longest = max(float(np.quantile(known, 0.9)) if len(known) else 0.0, shortest + 50)
    urgency = np.nan_to_num((longest - times_ms) / (longest - shortest)).clip(min=0)
    colours = {"colorscale": _WEAKNESS_SCALE, "reversescale": True, "cmin": shortest, "cmax": longest}
    drawn = _diagram(network, times_ms, urgency, "Clearing time (ms)", colours, growth=9, decimals=1)
    markers = drawn["data"][1]
    order = np.argsort(urgency, kind="stable")
    studied = ~np.isnan(times_ms[order])
    markers["ids"] = [plain(bus) for bus in open_network(network).buses.id[order].tolist()]
    markers["hovertemplate"] = [
        "%{customdata}<br>" + ("Clearing time: %{marker.color:.1f} ms" if has_time else "No time") + "<extra></extra>"
        for has_time in studied
    ]
    markers["marker"] |= {
        "opacity": np.where(studied, 1, 0.3),
        "size": np.where(studied, markers["marker"]["size"], -5),
    }
    return drawn


def _diagram(
    record: Network,
    values: Floats,
    interest: Floats,
    title: str,
    colours: dict[str, Any],
    growth: float,
    decimals: int = 4,
) -> Figure:
    """The most interesting buses are drawn on top, and are the ones kept where too many are in view."""
    positions = read_table(record.job, "positions")
    network = open_network(record)
    buses = network.buses
    branches = network.branches
    x, y = (positions[name].to_numpy().round(3) for name in "xy")
    ends = np.column_stack([branches.from_bus, branches.to_bus])[branches.in_service]
    gaps = np.full((len(ends), 1), np.nan)
    lines = {
        "mode": "lines",
        "x": np.hstack([x[ends], gaps]).ravel(),
        "y": np.hstack([y[ends], gaps]).ravel(),
        "line": {"color": FADED, "width": 1.2},
        "hoverinfo": "skip",
    }
    drawn = np.argsort(interest, kind="stable")
    has_unit = np.isin(drawn, network.generators.bus[network.generators.in_service])
    ids = [plain(bus) for bus in buses.id[drawn].tolist()]
    columns = buses.name, buses.base_kv, *group_labels(network)
    about = [
        f"Bus {bus} {plain(name)}<br>{f'{kv:g} kV · ' if kv else ''}area {plain(area)} · zone {plain(zone)}"
        for bus, name, kv, area, zone in zip(ids, *(column[drawn].tolist() for column in columns), strict=True)
    ]
    markers = {
        **THINNED,
        "mode": "markers",
        "x": x[drawn],
        "y": y[drawn],
        "customdata": about,
        "hovertemplate": f"%{{customdata}}<br>{title}: %{{marker.color:.{decimals}f}}<extra></extra>",
        "marker": colours
        | {
            "color": values[drawn].round(4),
            "size": (growth * interest[drawn]).round(1),
            "opacity": 1,
            "symbol": has_unit.astype(int),  # Plotly's 0 is a circle and 1 a square.
            "line": {"color": INK, "width": 0.6},
            "colorbar": {"title": {"text": title, "side": "right"}, "thickness": 10, "len": 0.7, "outlinewidth": 0},
        },
    }
    hidden = {"visible": False}
    readings = ["" if np.isnan(value) else f"{title}: {value:.{decimals}f}" for value in values[drawn].tolist()]
    places = _places(network, drawn, x + 1j * y, readings)
    return figure([lines, markers], xaxis=hidden, yaxis=hidden, showlegend=False) | {"places": places}


def _places(network: grid.Network, order: Ints, positions: Complexes, readings: list[str]) -> dict[str, Any]:
    buses = network.buses
    branches = network.branches
    units = network.generators
    levels = [f"{kv:g} kV" if kv else "" for kv in buses.base_kv[order].tolist()]
    about = [" · ".join(filter(None, parts)) for parts in zip(levels, readings, strict=True)]
    rank = np.argsort(order)
    in_service = np.concatenate([branches.in_service, units.in_service])
    between = places_between(
        network.branch_names + network.generator_names,
        rank[np.concatenate([branches.from_bus, units.bus])],
        rank[np.concatenate([branches.to_bus, units.bus])],
        np.where(in_service, "", "out of service").tolist(),
    )
    return {
        "buses": bus_places(buses.id[order].tolist(), buses.name[order].tolist(), positions[order], about),
        "between": between | {"name": branches.name.tolist() + units.name.tolist()},
        "unlabelled": rank[network.inner_buses],
    }
