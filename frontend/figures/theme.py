"""What all figures share."""

from html import escape
from typing import Any

import orjson
from django.http import HttpResponse

from engine.learn.export.colours import BLUE, ORANGE, RED
from engine.learn.export.colours import class_colours as class_colours

Figure = dict[str, Any]

INK, MUTED, GRID, ACCENT, FADED = "#1b2733", "#5b6876", "#e6eaee", "#0b5cad", "#c3ccd5"
# From Okabe and Ito's palette for colour-blind readers, safest first. The style sheet uses the same three.
CLASS_COLOURS = BLUE, ORANGE, RED
SERIES_COLOURS = (INK, "#d55e00", "#009e73", "#cc79a7", "#56b4e9")
_UNDER_WHITE = BLUE, RED, "#34424f"
_LINE_COLOURS = (SERIES_COLOURS[1], ACCENT, *SERIES_COLOURS[2:4], INK)
_DASHES = ("solid", "dash", "dot", "dashdot")
_MARKS = ("circle", "square", "diamond", "triangle-up", "triangle-down", "x", "cross", "star")


def text_colour(background: str) -> str:
    """What can be read on a class's colour."""
    return "#fff" if background in _UNDER_WHITE else "#000"


def element_style(place: int, *, faint: bool = False) -> dict[str, Any]:
    """Of an element's line. A machine's place is its row in the network, so that it is alike in every figure.

    The colours come round first, then the dashes, and then a few marks along the line.
    """
    rest, colour = divmod(place, len(_LINE_COLOURS))
    mark, dash = divmod(rest, len(_DASHES))
    line = {"color": _LINE_COLOURS[colour], "dash": _DASHES[dash]}
    if faint:
        return {"mode": "lines", "line": line | {"width": 1}, "opacity": 0.2}
    style = {"mode": "lines+markers" if mark else "lines", "line": line | {"width": 1.7}}
    marker = {"symbol": _MARKS[(mark - 1) % len(_MARKS)], "color": line["color"], "size": 7, "maxdisplayed": 6}
    return style | {"marker": marker} if mark else style


def plain(text: str) -> str:
    """Plotly reads some HTML in its labels, so users' text is escaped."""
    return escape(text, quote=False)


def axis(title: str = "", **options: Any) -> dict[str, Any]:
    return {
        "title": {"text": title, "standoff": 8},
        "gridcolor": GRID,
        "zerolinecolor": FADED,
        "automargin": True,
        "ticklabelstandoff": 5,
    } | options


def figure(traces: list[dict[str, Any]], **layout: Any) -> Figure:
    defaults = {
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
        "margin": {"l": 10, "r": 10, "t": 28, "b": 10},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "hovermode": "closest",
        "hoverlabel": {"align": "left", "bgcolor": "white", "namelength": -1},
    }
    return {"data": traces, "layout": defaults | layout}


def cut_plot(labels: list[str], scores: list[float], kept: int, x_title: str, y_title: str) -> Figure:
    """A ranking, best first, with the cut after the `kept` best."""
    shown = min(len(labels), max(3 * kept, 60))
    traces = [
        {
            "type": "bar",
            "name": name,
            "x": list(range(first + 1, last + 1)),
            "y": scores[first:last],
            "customdata": [plain(label) for label in labels[first:last]],
            "marker": {"color": colour},
            "hovertemplate": "%{x}. %{customdata}: %{y:.4f}<extra></extra>",
        }
        for name, colour, first, last in (
            (f"Kept ({kept})", ACCENT, 0, kept),
            (f"Dropped ({len(labels) - kept:,})", FADED, kept, shown),
        )
    ]
    cut = {"type": "line", "x0": kept + 0.5, "x1": kept + 0.5, "yref": "paper", "y0": 0, "y1": 1}
    cut["line"] = {"color": INK, "dash": "dash", "width": 1}
    x_axis = axis(x_title)
    if shown <= 60 and all(len(label) <= 16 for label in labels[:shown]):
        x_axis |= {"tickvals": list(range(1, shown + 1)), "ticktext": [plain(label) for label in labels[:shown]]}
        x_axis |= {"tickangle": -90, "showgrid": False}
    return figure(traces, xaxis=x_axis, yaxis=axis(y_title), shapes=[cut], barmode="overlay", bargap=0.15)


def figure_response(content: Figure) -> HttpResponse:
    body = orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY, default=lambda array: array.tolist())
    return HttpResponse(body, content_type="application/json")
