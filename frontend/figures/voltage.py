"""Figures of P-V studies."""

from collections.abc import Callable, Iterable

import numpy as np
from django.http import Http404, QueryDict

from engine.errors import InputError
from engine.grid.describing import bus_title
from engine.voltage.weak_buses import fall_rates
from frontend.figures.diagram import weakness_diagram
from frontend.figures.theme import (
    ACCENT,
    CLASS_COLOURS,
    FADED,
    MUTED,
    SERIES_COLOURS,
    Figure,
    axis,
    cut_plot,
    figure,
    plain,
)
from frontend.result_words import CURVE_ENDS
from studies.core.tables import read_table
from studies.models import Study
from studies.runs.curves import Traced, trace_again

_WORST_SHOWN = 15
# As shares of a plot.
_LABEL_SIZE = {"x": 0.25, "y": 0.06}
NO_SOLUTION = "No solution"


def no_solution_length(margins_pct: Iterable[float | None]) -> float:
    """Where the bar of an outage with no solution ends: beyond every negative margin beside it."""
    found = [margin for margin in margins_pct if margin is not None]
    return min(1.25 * min(found), -0.6 * max(found), -1.0)


def ranked_margins(study: Study, query: QueryDict) -> Figure:
    table = read_table(study.job, "margins").select(["contingency", "margin_pct", "p_max_mw", "collapses_today"])
    rows = [row for row in table.to_pylist() if row["collapses_today"] or row["margin_pct"] is not None]
    worst = rows[:_WORST_SHOWN] + [row for row in rows[_WORST_SHOWN:] if row["contingency"] == "intact"]
    margins = [row["margin_pct"] for row in worst]
    bars = {
        "type": "bar",
        "orientation": "h",
        "y": [plain(row["contingency"]) for row in worst],
        "x": [no_solution_length(margins) if margin is None else margin for margin in margins],
        "text": [NO_SOLUTION if margin is None else f"{margin:.1f}%" for margin in margins],
        "customdata": [
            NO_SOLUTION
            if row["margin_pct"] is None
            else f"{row['margin_pct']:.2f}%, collapse at {row['p_max_mw']:,.0f} MW"
            for row in worst
        ],
        "marker": {
            "color": [
                FADED if row["contingency"] == "intact" else CLASS_COLOURS[2] if row["collapses_today"] else ACCENT
                for row in worst
            ]
        },
        "cliponaxis": False,
        "hovertemplate": "%{y}: %{customdata}<extra></extra>",
    }
    outages = axis(type="category", range=[max(len(worst), 6) - 0.5, -0.5])
    room_for_labels = {"l": 10, "r": 40, "t": 28, "b": 10}
    load = "the sink's load" if study.parameters.get("sink") else "the load"
    return figure([bars], xaxis=axis(f"Margin (% of {load} at collapse)"), yaxis=outages, margin=room_for_labels)


def _bus_curves(
    study: Study, query: QueryDict, draw: Callable[[Traced, int], Iterable[Figure]]
) -> tuple[list[Figure], str]:
    """One bus's curve after the chosen outage and in the intact grid, and that bus in words."""
    chosen = trace_again(study, query.get("outage", ""))
    bus = chosen.bus(query.get("bus", ""))
    traces: list[Figure] = []
    both = [chosen] if chosen.outage == "intact" else [trace_again(study, "intact"), chosen]
    for traced, colour in zip(both, SERIES_COLOURS, strict=False):
        try:
            line, tip = draw(traced, bus)
        except InputError:
            if traced is both[0]:
                raise
            continue
        name = {"name": plain(traced.outage[:40]) + (", every load lightened" if traced.every_load_lightened else "")}
        traces.append(name | line | {"mode": "lines", "line": {"color": colour, "width": 2}})
        end = {"x": line["x"][-1:], "y": line["y"][-1:], "marker": {"color": colour, "size": 9}, "cliponaxis": False}
        traces.append(name | line | tip | end | {"mode": "markers+text", "showlegend": False})
    lines, tips = traces[::2], traces[1::2]
    if len(lines) == 2 and _end_together(*lines):
        _join_labels(*tips)
    number = f"Bus {chosen.solver.network.buses.id[bus]} "
    title = f"{bus_title(chosen.solver.network, bus)} ".removeprefix(number)
    return traces, plain((number + title).strip())


def _end_together(first: Figure, second: Figure) -> bool:
    """So closely that a label at one end would cover the other's."""
    return all(
        abs(first[side][-1] - second[side][-1]) <= share * np.ptp([*first[side], *second[side]])
        for side, share in _LABEL_SIZE.items()
    )


def _join_labels(intact: Figure, after: Figure) -> None:
    intact["mode"] = "markers"
    after["text"] = [f"{after['text'][0]} (intact: {intact['text'][0]})"]


def _upright(x: float, text: str) -> Figure:
    at_the_top = {"textposition": "end", "xanchor": "right", "yanchor": "bottom"}
    label = at_the_top | {"text": text, "font": {"size": 11, "color": MUTED}}
    return {
        "type": "line",
        "x0": x,
        "x1": x,
        "yref": "paper",
        "y0": 0,
        "y1": 1,
        "line": {"color": FADED, "dash": "dash"},
        "label": label,
    }


def pv_curves(study: Study, query: QueryDict) -> Figure:
    def draw(traced: Traced, bus: int) -> tuple[Figure, Figure]:
        curve = traced.pv(bus, traced.drawn_points)
        line = {"x": curve["load_mw"], "y": curve["vm_pu"], "hovertemplate": "%{x:,.1f} MW, %{y:.4f} pu"}
        return line, {
            "text": [f"{curve['load_mw'][-1]:,.0f} MW"],
            "textposition": "bottom left",
            "hovertemplate": f"{line['hovertemplate']}<br>{CURVE_ENDS[traced.curve.end]}",
        }

    (traces, bus) = _bus_curves(study, query, draw)
    intact = study.job.facts["intact"]
    # A curve that ends short of today's load is at the left edge, where its label would cover the axis.
    for tip in traces[1::2]:
        if tip["x"][0] < intact["load_mw"]:
            tip["textposition"] = "middle right"
    marks = [
        _upright(intact[key], text)
        for key, text in (("load_mw", "Today"), ("p_capacity_mw", "Intact capacity"))
        if intact[key]
    ]
    return figure(
        traces,
        xaxis=axis("Load (MW)", tickformat=",~r"),
        yaxis=axis(f"{bus} voltage (pu)"),
        shapes=marks,
        showlegend=True,
    )


def qv_curves(study: Study, query: QueryDict) -> Figure:
    def draw(traced: Traced, bus: int) -> tuple[Figure, Figure]:
        curve = traced.qv(bus, traced.drawn_points)
        line = {"x": curve["vm_pu"], "y": curve["q_mvar"], "hovertemplate": "%{x:.4f} pu, %{y:,.1f} Mvar"}
        return line, {"text": [f"margin {-curve['q_mvar'][-1]:,.4g} Mvar"], "textposition": "bottom right"}

    traces, bus = _bus_curves(study, query, draw)
    return figure(traces, xaxis=axis(f"{bus} voltage (pu)"), yaxis=axis("Injected at the bus (Mvar)"), showlegend=True)


def weak_buses(study: Study, query: QueryDict) -> Figure:
    traced = trace_again(study, query.get("outage", ""))
    return weakness_diagram(study.required_network, fall_rates(traced.solver, traced.curve))


def participation(study: Study, query: QueryDict) -> Figure:
    group = query.get("group", "buses")
    if group not in ("buses", "branches", "generators"):
        raise Http404
    table = read_table(study.job, f"participation_{group}").to_pydict()
    return cut_plot(
        table["element"],
        table["participation"],
        sum(table["kept"]),
        f"{group.capitalize()} by rank",
        "Mean participation",
    )
