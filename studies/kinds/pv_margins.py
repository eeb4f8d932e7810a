"""The `pv_margins` study, whose stages also begin `voltage_rules`."""

import json
from collections.abc import Iterable
from dataclasses import fields
from math import inf, isnan

from rest_framework import serializers

from engine.arrays import Array
from engine.errors import InputError
from engine.grid.contingencies import INTACT, Contingency
from engine.grid.network import Network, name_some
from engine.voltage.margins import Margin, margins, trace_outage
from studies.jobs.pipeline import Facts, Stage, Step, chunk_count, chunk_items
from studies.kinds.base import Kind, solver_for
from studies.kinds.outages import OutageParameters, outages_of
from studies.kinds.power_flow import PowerFlowParameters

# A curve takes about this long, in seconds: a fixed part, and a part for each bus.
_CURVE_SECONDS, _BUS_SECONDS = 3e-4, 4e-6
_CHUNK_SECONDS = 0.7


class PvMarginsParameters(OutageParameters, PowerFlowParameters):
    assumptions = serializers.ChoiceField(
        [("textbook", "Textbook: no MW limits")],
        default="textbook",
        label="Generation",
        help_text="Every unit's output grows with the load. The slack takes the rest, with no Q limit.",
    )


def curves_per_chunk(network: Network, effort: float = 1.0) -> int:
    """`effort` is the cost of an item, in plain curves."""
    return max(int(_CHUNK_SECONDS / (effort * (_CURVE_SECONDS + _BUS_SECONDS * network.bus_count))), 1)


def plan_outages(step: Step, effort: float = 1.0) -> None:
    solver = solver_for(step)
    intact, curve = trace_outage(solver, INTACT)
    if curve is None:
        raise InputError(f"The intact grid has no P-V curve. {intact.note}")
    count = len(outages_of(step))
    step.facts |= {"curves": count, "curves_per_chunk": curves_per_chunk(solver.network, effort)}
    step.messages.append(f"The intact grid collapses at {intact.p_max_mw:,.0f} MW. Outages to study: {count - 1:,}.")


def outage_chunks(facts: Facts) -> int:
    return chunk_count(facts["curves"], facts["curves_per_chunk"])


def outages_in_chunk(step: Step) -> list[Contingency]:
    outages = outages_of(step)
    return [outages[item] for item in chunk_items(step, len(outages), step.job.facts["curves_per_chunk"])]


def pack_margins(rows: Iterable[Margin]) -> bytes:
    return json.dumps([list(vars(row).values()) for row in rows]).encode()


def unpack_margins(outputs: Iterable[dict[str, Array]]) -> list[Margin]:
    return [Margin(*row) for output in outputs for row in json.loads(output["margins"].item())]


def report_margins(step: Step, rows: list[Margin]) -> None:
    """`rows` starts with the intact grid. The table ranks them, with the curves that failed first."""
    ranked = sorted(rows, key=lambda row: -inf if isnan(row.margin_pct) else row.margin_pct)
    step.add_table("margins", {field.name: [getattr(row, field.name) for row in ranked] for field in fields(Margin)})
    failed = [row.contingency for row in rows if isnan(row.margin_pct)]
    worst = ranked[len(failed)]
    step.facts |= {
        "load_mw": rows[0].load_mw,
        "p_max_mw": rows[0].p_max_mw,
        "margin_pct": rows[0].margin_pct,
        "worst": worst.contingency,
        "worst_margin_pct": worst.margin_pct,
        "outages": len(rows) - 1,
        "negative": sum(row.margin_pct < 0 for row in rows[1:]),
        "failed": len(failed),
    }
    step.messages.append(f"The least margin is {worst.margin_pct:.1f}% ({worst.contingency}).")
    if failed:
        step.messages.append(f"No nose was found for {name_some(failed)}. The margins table says why.")


def trace_margins(step: Step) -> None:
    step.output(margins=pack_margins(margins(solver_for(step), outages_in_chunk(step))))


def rank_outages(step: Step) -> None:
    report_margins(step, unpack_margins(step.inputs(_TRACE)))


_TRACE = Stage(trace_margins, "Tracing P-V curves", 98, outage_chunks)

KIND = Kind(
    "pv_margins",
    "P-V margins",
    "How much more load the grid can carry, intact and after each outage.",
    PvMarginsParameters,
    (Stage(plan_outages, "Solving the intact grid"), _TRACE, Stage(rank_outages, "Ranking the outages")),
)
