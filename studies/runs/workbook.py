"""All of a study's tables as one workbook, with the settings that gave them."""

from contextlib import suppress

import pyarrow as pa
from django.http import HttpResponse

from engine.errors import InputError
from engine.grid.contingencies import INTACT
from engine.powerflow.settings import listed_outages
from engine.voltage.weak_buses import weak_spots
from engine.workflow.tables import table_of_rows
from studies.core import files
from studies.core.tables import margin_summary, read_table
from studies.core.workbooks import workbook_response
from studies.jobs.errands import errand
from studies.kinds import KINDS
from studies.models import Status, Study
from studies.outages.services import outage_table
from studies.runs.curves import trace_again
from studies.runs.limit_today import limit_sentences
from studies.runs.parameter_text import applies, as_used, readable_parameters

# Of its stored tables: about 10,000 cells.
_SHORT_BYTES = 50_000


def is_long_workbook(study: Study) -> bool:
    return study.is_large or sum(map(files.size, study.job.tables.values())) > _SHORT_BYTES


@errand("Writing the workbook")
def study_workbook(study: Study) -> HttpResponse:
    if study.job.status != Status.SUCCEEDED:
        raise InputError(f"“{study}” has no results: it is {study.job.status}.")
    tables = {"settings": _settings(study)} | {name: read_table(study.job, name) for name in study.job.tables}
    if outages := listed_outages(study.parameters.get("contingencies", "none")):
        tables["listed outages"] = outage_table(outages)
    if "margins" in study.job.tables:
        tables |= _of_the_curves(study)
    return workbook_response(tables, f"{study.name}.xlsx")


def _of_the_curves(study: Study) -> dict[str, pa.Table]:
    """The weakest buses of all curves, and a closer look at the worst curve and at the intact grid's."""
    spots = weak_spots(margin_summary(study.job).ranked)
    sheets = {"weakest buses": table_of_rows(spots)} if spots else {}
    for title, name in ("weak buses and Q-V margins", "weak_buses"), ("reactive limits in order", "reactive_limits"):
        rows = []
        for outage in dict.fromkeys([study.job.facts["worst"], INTACT.name]):
            with suppress(InputError):  # A limit of angle has no weak bus.
                rows += [{"contingency": outage} | row for row in trace_again(study, outage).table(name).to_pylist()]
        if rows:
            sheets[title] = pa.Table.from_pylist(rows)
    return sheets


def _settings(study: Study) -> pa.Table:
    kind = KINDS[study.kind]
    subject = study.subject
    rows = [
        *(("Doubt about the network", doubt, "warnings") for doubt in study.doubts),
        ("Study", study.name, ""),
        ("Kind", kind.title, "kind"),
        ("Network", subject.name, "network") if study.network else ("Sample set", subject.name, "sample_set"),
        *((f"SHA-256 of {upload['name']}", upload["sha256"], "") for upload in subject.uploads),
        *([("Master", study.network.master, "master")] if study.network and study.network.master else []),
        ("Team", study.team.name, "team"),
        ("Started", f"{study.created_at:%Y-%m-%d %H:%M} UTC", ""),
        ("Started by", str(study.created_by or ""), ""),
        ("Gridlore", study.product_version, ""),
    ]
    rows += [("Result", sentence, "") for sentence in limit_sentences(study)]
    if "margins" in study.job.tables:
        rows += [("Result", sentence, "") for sentence in margin_summary(study.job).sentences()]
    parameters = readable_parameters(study)
    rows += [
        (str(field.label), as_used(field, parameters[name], parameters), name)
        for name, field in kind.parameters().fields.items()
        if name in study.parameters and applies(field, study.parameters)
    ]
    rows += [("Log", entry.message, "") for entry in study.job.log.all()]
    return pa.table(list(zip(*rows, strict=True)), names=["setting", "value", "name in the API"])
