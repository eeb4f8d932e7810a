"""The figures of a fault sweep."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.http import QueryDict

from engine.errors import InputError
from engine.feeder.faults import TYPES
from frontend.figures.feeder_map import Shading, feeder_map, meter_mark
from frontend.figures.theme import ACCENT, INK, Figure, axis, figure, plain
from frontend.results import Figures
from studies.core.sweep_tables import lacks_faulted_phases
from studies.core.tables import read_table
from studies.kinds.fault_sweep import plan_of
from studies.models import Study


def context(study: Study) -> dict[str, Any]:
    facts = study.job.facts
    least = _least(_faults(study)) if lacks_faulted_phases(facts) else facts["least"]
    return {"types": study.parameters["types"] or TYPES, "resistances": _resistances(study), "least": least}


def _resistances(study: Study) -> list[float]:
    return sorted(set(study.parameters["resistances_ohm"]))


def _faults(study: Study) -> pa.Table:
    """Those that were solved."""
    return read_table(study.job, "faults").filter(pc.field("ia_a").is_valid())


def _least(faults: pa.Table) -> dict[str, Any]:
    (row,) = faults.slice(np.nanargmin(faults["faulted_phase_a"].to_numpy()), 1).to_pylist()
    return row | {"amperes": row["faulted_phase_a"]}


def _chosen(study: Study, query: QueryDict) -> pa.Table:
    """By bus, the least and the largest current at the meter among the faults of the chosen type and resistance."""
    resistances = _resistances(study)
    by_place = {str(place): ohm for place, ohm in enumerate(resistances)}
    keep = (pc.field("bus") != "") & (pc.field("rf_ohm") == by_place.get(query.get("resistance", ""), resistances[0]))
    if query.get("type") in TYPES:
        keep &= pc.field("type") == query["type"]
    faults = _faults(study).filter(keep)
    if not len(faults):
        raise InputError("No bus of this study has a fault of that type.")
    table = pa.table({"bus": faults["bus"], "a": faults["faulted_phase_a"]})
    return table.group_by("bus", use_threads=False).aggregate([("a", "min"), ("a", "max")])


def current_map(study: Study, query: QueryDict) -> Figure:
    tree = plan_of(study).tree
    chosen = _chosen(study, query)
    feeder = tree.feeder
    amperes = np.full(len(feeder.buses.name), np.nan)
    amperes[[feeder.bus_index(bus) for bus in chosen["bus"].to_pylist()]] = chosen["a_max"].to_numpy()
    lines = np.flatnonzero(feeder.lines.closed & np.isfinite(amperes[tree.far_bus]))
    shading = Shading("Current (A)", lines, amperes[tree.far_bus[lines]], ",.0f", bottom=float(np.nanmin(amperes)))
    return feeder_map(feeder, shading=shading, marks=[meter_mark(feeder, tree.meter)])


def profile(study: Study, query: QueryDict) -> Figure:
    tree = plan_of(study).tree
    chosen = _chosen(study, query)
    names = chosen["bus"].to_pylist()
    buses = np.array([tree.feeder.bus_index(bus) for bus in names])
    x = tree.distance_km[buses]
    title = "Distance from the meter (km)"
    if np.isnan(x).any():
        x = abs(tree.z_ohm[buses]).max(axis=(1, 2))
        title = "Line impedance from the meter (Ω)"
    traces = [
        {
            "mode": "markers",
            "name": name,
            "x": np.where(np.isin(buses, tree.order), x, np.nan),
            "y": chosen[column].to_numpy().round(1),
            "customdata": [plain(bus) for bus in names],
            "marker": {"color": colour, "symbol": symbol, "size": 7 if len(names) < 500 else 3},
            "hovertemplate": "Bus %{customdata}: %{y:,.0f} A<extra></extra>",
        }
        for name, column, colour, symbol in (("Largest", "a_max", ACCENT, "circle"), ("Least", "a_min", "#d55e00", "x"))
    ]
    load_a = study.job.facts["load_a"]
    load = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": load_a, "y1": load_a}
    load |= {"line": {"color": INK, "dash": "dash", "width": 1}, "name": "Load before the fault", "showlegend": True}
    return figure(traces, xaxis=axis(title), yaxis=axis("Current at the meter (A)", rangemode="tozero"), shapes=[load])


FIGURES: Figures = {"map": current_map, "profile": profile}
LONG_FIGURES = ("map", "profile")
FIRST_FIGURES = dict.fromkeys(LONG_FIGURES, "resistance=0")
