"""Swing curves."""

from typing import Any

import numpy as np

from engine.arrays import Floats, Ints
from engine.transient.events import Events
from engine.transient.faults import Fault
from engine.transient.simulator import Simulator
from engine.transient.swings import Curves
from frontend.figures.theme import FADED, INK, MUTED, Figure, axis, element_style, figure, plain

QUANTITIES = {
    "angle_deg": "Angle from the centre of inertia (°)",
    "speed_pu": "Speed (pu)",
    "p_mw": "Electrical power (MW)",
    "vm_pu": "Terminal voltage (pu)",
}
NAMED_LINES = 10
_MAX_DRAWN = 80
_MAX_POINTS = 700


def thinned_rows(time_s: Floats) -> Ints:
    """Enough to draw, with both sides of each switching."""
    last = len(time_s) - 1
    jumps = np.flatnonzero(np.diff(time_s) == 0)
    return np.unique(np.r_[np.arange(0, last, last // _MAX_POINTS + 1), jumps, jumps + 1, min(1, last), last])


def fault_band(from_s: float, to_s: float) -> dict[str, Any]:
    band = {"type": "rect", "x0": from_s, "x1": to_s, "yref": "paper", "y0": 0, "y1": 1}
    return band | {"fillcolor": FADED, "opacity": 0.4, "line": {"width": 0}, "layer": "below"}


def swing_curves(
    curves: Curves,
    simulator: Simulator,
    fault: Fault | Events,
    quantity: str = "angle_deg",
) -> Figure:
    """The machines that swing most are named, and the next ones are drawn faintly."""
    machine_names = simulator.machine_names
    running = np.flatnonzero(~np.isnan(curves.angle_deg[0]))
    angles = (curves.angle_deg - curves.centres_deg(simulator.inertia_mws))[:, running]
    values = angles if quantity == "angle_deg" else getattr(curves, quantity)[:, running]
    rows = thinned_rows(curves.time_s)
    time_s = curves.time_s[rows].round(5)
    traces = []
    cut_off = curves.cut_off.machines if curves.cut_off else np.zeros(len(machine_names), bool)
    names = [f"{name} (cut off)" if cut else name for name, cut in zip(machine_names, cut_off, strict=True)]
    swings = np.nanmax(angles, axis=0) - np.nanmin(angles, axis=0)
    for rank, column in enumerate(np.argsort(-swings)[:_MAX_DRAWN]):
        trace = {"name": plain(names[running[column]]), "x": time_s, "y": values[rows, column].round(5)}
        trace |= element_style(int(simulator.fleet.units[running[column]]), faint=rank >= NAMED_LINES)
        trace |= {"showlegend": rank < NAMED_LINES}
        traces.append(trace | {"hovertemplate": "%{fullData.name}: %{y:.5~g} at %{x:.3f} s<extra></extra>"})
    spans = (Events.of(fault) if isinstance(fault, Fault) else fault).fault_spans()
    spans = [(from_s, min(to_s, float(curves.time_s[-1]))) for from_s, to_s in spans]
    label = {"xanchor": "left", "yref": "paper", "y": 0, "showarrow": False, "font": {"color": MUTED}}
    bands = [fault_band(*span) for span in spans]
    drawn = figure(traces[::-1], xaxis=axis("Time (s)"), yaxis=axis(QUANTITIES[quantity]), shapes=bands)
    drawn["layout"]["legend"] |= {"traceorder": "reversed"}
    drawn["layout"]["annotations"] = [
        label | {"x": to_s, "text": f"Fault, {(to_s - from_s) * 1000:.4g} ms"} for from_s, to_s in spans[:1]
    ]
    return drawn


def with_verdict(drawn: Figure, verdict: str) -> Figure:
    title = {"text": verdict, "x": 0, "xref": "paper", "y": 1, "yanchor": "top", "pad": {"t": 6}}
    drawn["layout"] |= {
        "title": title | {"font": {"size": 13, "color": INK}},
        "margin": {"l": 10, "r": 10, "t": 104, "b": 10},
    }
    return drawn
