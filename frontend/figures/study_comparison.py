"""The figures that compare two studies' margins."""

from collections.abc import Callable

from frontend.figures.theme import ACCENT, CLASS_COLOURS, FADED, MUTED, Figure, axis, figure, plain
from studies.comparison import Comparison

_SHOWN = 12


def worst_outages(comparison: Comparison) -> Figure:
    """The intact grid and the outages with the least margin in either study."""
    rows = [row for row in comparison.rows if (row["before_margin_pct"], row["after_margin_pct"]) != (None, None)]
    rows = rows[: _SHOWN + 1]
    names = [plain(row["contingency"]) for row in rows]
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "name": side.capitalize(),
            "x": [row[f"{side}_margin_pct"] for row in rows],
            "y": list(range(len(rows))),
            "customdata": names,
            "marker": {"color": colour},
            "hovertemplate": f"%{{customdata}}, {side}: %{{x:.2f}}%<extra></extra>",
        }
        for side, colour in (("before", FADED), ("after", ACCENT))
    ]
    ticks = [plain(name if len(name := row["contingency"]) <= 34 else f"{name[:33]}…") for row in rows]
    outages = axis(
        autorange="reversed", tickvals=list(range(len(rows))), ticktext=ticks, showgrid=False, zeroline=False
    )
    return figure(traces, xaxis=axis("Margin (%)"), yaxis=outages, barmode="group", bargap=0.25)


def changes(comparison: Comparison) -> Figure:
    """Each matched outage's change against its margin before, so that a loss where it matters stands out."""
    styles = (
        ("better", CLASS_COLOURS[0], "triangle-up"),
        ("worse", CLASS_COLOURS[2], "triangle-down"),
        ("unchanged", MUTED, "circle"),
    )
    traces = [
        {
            "type": "scatter",
            "mode": "markers",
            "name": outcome.capitalize(),
            "x": [row["before_margin_pct"] for row in rows],
            "y": [row["change_pct"] for row in rows],
            "customdata": [plain(row["contingency"]) for row in rows],
            "marker": {"color": colour, "symbol": symbol, "size": 9, "opacity": 0.8},
            "hovertemplate": "%{customdata}: %{x:.2f}% before, %{y:+.2f} points<extra></extra>",
        }
        for outcome, colour, symbol in styles
        if (rows := [row for row in comparison.rows if row["outcome"] == outcome])
    ]
    change = axis("Change (percentage points)", rangemode="tozero", zerolinecolor=MUTED)
    return figure(traces, xaxis=axis("Margin before (%)", zeroline=False), yaxis=change, showlegend=True)


FIGURES: dict[str, Callable[[Comparison], Figure]] = {"worst": worst_outages, "changes": changes}
