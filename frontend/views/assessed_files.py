"""What the assessment page makes of an uploaded table or case. A worker does it for a long one."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
from django.http import HttpResponse, HttpResponseBase

from engine.errors import name_some
from engine.tables.snapshots import SnapshotTable
from engine.voltage.severity.attributes import MARGIN
from studies.assessment.services import (
    BY_URGENCY,
    Result,
    case_result,
    in_brief,
    own_measurements,
    read_states,
    summarise,
    table_results,
)
from studies.cases.services import measure_upload
from studies.core import progress
from studies.core.serializers import Upload
from studies.core.tables import csv_response
from studies.jobs.errands import errand
from studies.models import TrainedModel
from studies.teams.models import User

_ROWS_SHOWN = 100
_OF_A_LIMIT = "flow_mw", "limit_mw", "headroom_mw", "binding", "cause"


def _as_json(findings: dict[str, Any]) -> HttpResponse:
    """Python's own, which keeps NaN."""
    return HttpResponse(json.dumps(findings), "application/json")


@errand("Solving the case")
def case_findings(user: User, model: TrainedModel, uploads: Sequence[Upload]) -> HttpResponse:
    case = measure_upload(user=user, model=model, uploads=uploads)
    summary = summarise(case_result(model, case.snapshot, case.doubts), model)
    # A margin would not follow the readings when they are changed in the form.
    shown = [name for name in own_measurements(model) if name in case.snapshot and name != MARGIN.name]
    source = f"The measurements are those of the power flow of {name_some(upload.name or '' for upload in uploads)}."
    readings = {name: round(case.snapshot[name], 4) for name in shown}
    return _as_json({"readings": readings, "summary": summary, "notes": [source, *case.notes]})


@errand("Assessing the table")
def table_findings(user: User, model: TrainedModel, uploads: Sequence[Upload]) -> HttpResponse:
    return _as_json(most_urgent(model, read_states(uploads[0], model)))


@errand("Assessing the table")
def results_csv(user: User, model: TrainedModel, uploads: Sequence[Upload]) -> HttpResponseBase:
    rows = [_row(model, result) for result in _results(model, read_states(uploads[0], model))]
    columns = {name: [row.get(name) for row in rows] for name in max(rows, key=len)}
    return csv_response(pa.table(columns), "assessment.csv")


def _results(model: TrainedModel, table: SnapshotTable) -> Iterator[Result]:
    for done, result in enumerate(table_results(model, table)):
        progress.report(done / len(table.snapshots))
        yield result


def how_read(table: SnapshotTable) -> dict[str, Any]:
    return {"notes": table.notes, "ignored": name_some(table.unread)}


def most_urgent(model: TrainedModel, table: SnapshotTable) -> dict[str, Any]:
    summaries = [summarise(result, model) for result in _results(model, table)]
    ranked = sorted(summaries, key=lambda summary: BY_URGENCY.index(summary["state"]))
    counts = Counter((each["state"], in_brief(each["state"], each["headline"])) for each in ranked)
    shown = ranked[:_ROWS_SHOWN] if len(ranked) > _ROWS_SHOWN else summaries
    return {"summaries": shown, "total": len(ranked), "counts": list(counts.items())} | how_read(table)


def _row(model: TrainedModel, result: Result) -> dict[str, Any]:
    low, high = result["confidence_interval"] or (None, None)
    broken = ("{element}: {kind} {value:g}, limit {limit:g}".format(**found) for found in result["violations"])
    return (
        {"row": result["row"] or 1}
        | {name: result[name] for name in ("name", "time") if result[name] is not None}
        | {name: result[name] for name in ("label", "all_clear", "rule_number", "rule", "confidence")}
        | {"confidence_low": low, "confidence_high": high, "violations": "; ".join(broken)}
        | {f"margin_mw after {name}": mw for name, mw in (result.get("margins_mw") or {}).items()}
        | {name: result[name] for name in _OF_A_LIMIT if name in result}
        | _second_opinion(result)
        | {"warnings": " ".join(result["warnings"]), "basis": result["basis"]}
        | {"class_name": model.class_names.get(result["label"], result["label"])}
    )


def _second_opinion(result: dict[str, Any]) -> dict[str, Any]:
    if not (second := result.get("second_opinion")):
        return {}
    cells = {"second_opinion": second["label"]}
    for name in ("margin_pct", "margin_mw"):
        cells |= dict(
            zip((name, f"{name}_low", f"{name}_high"), (second[name], *second[f"{name}_interval"]), strict=True)
        )
    return cells
