"""A planner's words for the fixed values of result tables. Downloads and the API keep the values."""

import pyarrow as pa

from engine.powerflow.solver import NO_SOLUTION
from engine.voltage.margins import NO_GENERATION, NO_LOAD, NO_SOURCE

CURVE_ENDS = {
    "saddle-node": "Nose of the curve",
    "limit-induced": "A unit's reactive limit",
    "stalled": "Could not be followed",
    "unbounded": "No limit found",
    NO_SOLUTION: "No solution",
    NO_GENERATION: "No generation left",
    NO_SOURCE: "The source is lost",
    NO_LOAD: "No load left",
}


def in_words(table: pa.Table) -> pa.Table:
    if not {"end", "margin_mw"} <= set(table.column_names) or not pa.types.is_string(table["end"].type):
        return table
    ends = [CURVE_ENDS.get(end, end) for end in table["end"].to_pylist()]
    return table.set_column(table.column_names.index("end"), "end", pa.array(ends, pa.string()))
