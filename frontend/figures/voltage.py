"""Figures of P-V studies."""

import numpy as np
from django.http import Http404, QueryDict

from frontend.figures.diagram import weakness_diagram
from frontend.figures.theme import ACCENT, CLASS_COLOURS, FADED, SERIES_COLOURS, Figure, axis, cut_plot, figure, plain
from studies.curves import collapse_participation, voltage_curves
from studies.models import Study
from studies.networks import open_network
from studies.tables import read_table

_WORST_SHOWN = 15


def ranked_margins(study: Study, query: QueryDict) -> Figure:
    rows = read_table(study.job, "margins").select(["contingency", "margin_pct", "p_max_mw"]).drop_null()
    worst = rows.slice(0, _WORST_SHOWN).to_pylist()
    if not any(row["contingency"] == "intact" for row in worst):
        worst.append({"contingency": "intact"} | {name: study.job.facts[name] for name in ("margin_pct", "p_max_mw")})
    bars = {
        "type": "bar",
        "orientation": "h",
        "y": [plain(row["contingency"]) for row in worst],
        "x": [row["margin_pct"] for row in worst],
        "customdata": [row["p_max_mw"] for row in worst],
        "marker": {
            "color": [
                FADED if row["contingency"] == "intact" else CLASS_COLOURS[2] if row["margin_pct"] < 0 else ACCENT
                for row in worst
            ]
        },
        "texttemplate": "%{x:.1f}%",
        "hovertemplate": "%{y}: %{x:.2f}%, Pmax %{customdata:,.0f} MW<extra></extra>",
    }
    return figure(
        [bars], xaxis=axis("Margin (% of Pmax)"), yaxis=axis(type="category", range=[max(len(worst), 6) - 0.5, -0.5])
    )


def pv_curves(study: Study, query: QueryDict) -> Figure:
    outage = query.get("outage") or study.job.facts["worst"]
    bus, curves = voltage_curves(study, list(dict.fromkeys(["intact", outage])), query.get("bus", "").strip())
    traces: list[Figure] = []
    for curve, colour in zip(curves, SERIES_COLOURS, strict=False):
        common = {"name": plain(curve.contingency), "hovertemplate": "%{x:,.1f} MW, %{y:.4f} pu"}
        nose = {"x": curve.load_mw[-1:], "y": curve.vm_pu[-1:], "text": [curve.end], "textposition": "bottom left"}
        traces.append(
            common | {"mode": "lines", "x": curve.load_mw, "y": curve.vm_pu, "line": {"color": colour, "width": 2}}
        )
        traces.append(
            common | nose | {"mode": "markers+text", "marker": {"color": colour, "size": 9}, "showlegend": False}
        )
    load_mw = study.job.facts["load_mw"]
    today = {"type": "line", "x0": load_mw, "x1": load_mw, "yref": "paper", "y0": 0, "y1": 1}
    today |= {
        "line": {"color": FADED, "dash": "dash"},
        "label": {"text": "Today", "textposition": "start", "yanchor": "bottom"},
    }
    return figure(
        traces,
        xaxis=axis("Load (MW)", tickformat=",~r"),
        yaxis=axis(f"{plain(bus)} voltage (pu)"),
        shapes=[today],
        showlegend=True,
    )


def weak_buses(study: Study, query: QueryDict) -> Figure:
    """Of one outage's nose, or pooled over all of them where the study did that."""
    if query.get("outage") or "participation_buses" not in study.job.tables:
        return weakness_diagram(
            study.network, collapse_participation(study, query.get("outage") or study.job.facts["worst"])
        )
    table = read_table(study.job, "participation_buses").to_pydict()
    pooled = dict(zip(table["element"], table["participation"], strict=True))
    return weakness_diagram(study.network, np.array([pooled[bus] for bus in open_network(study.network).bus_names]))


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
