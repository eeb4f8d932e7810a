"""Figures of trained models."""

import numpy as np
from django.http import QueryDict
from django.utils.text import Truncator

from engine.errors import InputError
from frontend.figures.theme import ACCENT, Figure, axis, class_colours, cut_plot, figure, plain
from studies.assessment.services import open_model, open_rules
from studies.core.tables import read_table
from studies.models import Study, TrainedModel

_MAX_NAMED = 20


def attribute_weights(study: Study, query: QueryDict) -> Figure:
    table = read_table(study.job, "attributes").to_pydict()
    # A selection may keep an attribute for what it adds to the others, though its own weight is low.
    order = sorted(range(len(table["kept"])), key=lambda row: not table["kept"][row])
    labels, weights = ([table[name][row] for row in order] for name in ("description", "weight"))
    title = "Relief-F weight" if study.parameters.get("selection", "relieff") == "relieff" else "Weight"
    plot = cut_plot(labels, weights, sum(table["kept"]), "Attributes by rank", title)
    if len(labels) <= _MAX_NAMED:
        names = [plain(Truncator(label).chars(32)) for label in labels]
        plot["layout"]["xaxis"] = axis(tickvals=list(range(1, len(names) + 1)), ticktext=names, showgrid=False)
    return plot


def confusion_matrix(model: TrainedModel, scheme: str) -> Figure:
    classes = open_model(model.key).classes
    zoned = model.type == "locator"
    names = [plain(label if zoned else model.class_names[label]) for label in classes]
    counts = np.array(model.validation[scheme]["confusion"])
    counts = counts if counts[:, -1].any() else counts[:, :-1]
    shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    cells = {
        "type": "heatmap",
        "x": [*names, "Declined"][: counts.shape[1]],
        "y": names,
        "z": shares,
        "text": [
            [
                f"<b>{count:,}</b><br>{share:.{int(len(names) < 8)}%}" if count else ""
                for count, share in zip(*row, strict=True)
            ]
            for row in zip(counts, shares, strict=True)
        ],
        "texttemplate": "%{text}",
        "textfont": {"size": 13},
        "hovertemplate": "Truly %{y}, called %{x}: %{z:.2%}<extra></extra>",
        "colorscale": [[0, "#f6f8fa"], [0.1, "#d5e5f5"], [1, ACCENT]],
        "zmin": 0,
        "zmax": 1,
        "showscale": False,
        "xgap": 3,
        "ygap": 3,
    }
    bare = {"showgrid": False, "ticks": "", "fixedrange": True, "type": "category"}
    given, true = ("Zone named", "True zone") if zoned else ("The rules say", "True state")
    return figure([cells], xaxis=axis(given, side="top", **bare), yaxis=axis(true, autorange="reversed", **bare))


def tree_nodes(record: TrainedModel) -> Figure:
    """The data from which `tree.js` draws whichever part of the tree is unfolded."""
    model = open_rules(record)
    tree = model.tree
    numbers = {leaf: number for number, leaf in enumerate(model.rules, 1)}
    if tree is None:
        raise InputError("This model is not a tree.")
    nodes = [
        {
            "test": plain(tree.condition(node).text(model.attributes)) if node else "All samples",
            "children": list(tree.children(node)),
            "counts": tree.counts[node].round(),
            "label": int(tree.labels[node]),
            "rule": numbers.get(node),
        }
        for node in range(len(tree.counts))
    ]
    colours = class_colours(record.class_names)
    classes = [{"name": plain(record.class_names[label]), "colour": colours[label]} for label in model.classes]
    return figure([]) | {"nodes": nodes, "classes": classes}
