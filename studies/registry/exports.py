"""The files that a model can be downloaded as."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import HttpResponse, HttpResponseBase
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from engine.errors import InputError
from engine.learn.export.pmml import can_write, rules_pmml, tree_pmml
from engine.learn.export.tree_svg import tree_svg
from engine.learn.models.rule_model import RuleModel
from engine.voltage.transfer.constraint_files import constraints_json, constraints_lp
from engine.voltage.transfer.model import TransferLimitModel
from studies.assessment.services import open_model, open_rules
from studies.core.tables import csv_response
from studies.core.workbooks import XLSX_TYPE, workbook_response
from studies.jobs.errands import errand
from studies.models import TrainedModel
from studies.registry.limit_tables import about_limit, open_equations
from studies.registry.limit_workbook import limit_tables
from studies.registry.model_files import write_model_file
from studies.registry.rule_tables import about_model, exported_rules, workbook_tables
from studies.registry.text import one_line
from studies.runs.base_case import base_case_snapshot
from studies.runs.lineage import is_member
from studies.teams.models import User


@dataclass(frozen=True)
class Export:
    title: str
    content_type: str
    suits: Callable[[Any], object] = lambda model: model.rules
    of: type = RuleModel


MODEL_FILE = "model.json"
_MOST_RULES_OF_A_SHORT_EXPORT = 300
EXPORTS = {
    "rules.xlsx": Export("Rules, as an Excel workbook", XLSX_TYPE),
    "rules.csv": Export("Rules, as CSV", "text/csv"),
    "tree.svg": Export("Tree, as an SVG drawing", "image/svg+xml", lambda model: model.tree),
    "tree.pmml": Export("Tree, as PMML", "application/xml", lambda model: model.tree and can_write(model)),
    "rules.pmml": Export("Rule list, as PMML", "application/xml", can_write),
    "limits.xlsx": Export("Workbook with live formulas", XLSX_TYPE, bool, TransferLimitModel),
    "constraints.json": Export("Linear constraints, as JSON", "application/json", bool, TransferLimitModel),
    "constraints.lp": Export("Linear constraints, in LP format", "text/plain", bool, TransferLimitModel),
    MODEL_FILE: Export("Model file, for another Gridlore", "application/json", bool, object),
}


def exports_of(record: TrainedModel) -> list[str]:
    model = open_model(record.key)
    return [name for name, each in EXPORTS.items() if isinstance(model, each.of) and each.suits(model)]


def _case_readings(user: User, record: TrainedModel) -> dict[str, float]:
    """Another team may not see the case. Where that has no solution, there are no readings either."""
    if record.study and is_member(user, record):
        with suppress(InputError):
            return base_case_snapshot(record.study, record.measurements)
    return {}


def is_long_export(user: User, record: TrainedModel, name: str) -> bool:
    if name == "limits.xlsx":  # It solves the case.
        return bool(record.study and record.study.is_large and is_member(user, record))
    return record.rule_count > _MOST_RULES_OF_A_SHORT_EXPORT


def export_state(user: User, record: TrainedModel) -> list[Any]:
    """All that may change between two exports of one model."""
    version = getattr(record, "version", None)
    return [about_model(record), version and version.notes, is_member(user, record)]


@errand("Writing the export")
def export(user: User, record: TrainedModel, name: str) -> HttpResponseBase:
    if name not in exports_of(record):
        raise InputError(f"This model cannot be written as {name}. It has: {', '.join(exports_of(record))}.")
    title = one_line(record.name)
    filename = f"{slugify(title.replace('@', ' v'))[:80] or 'model'}-{name}"
    if name == "rules.csv":
        return csv_response(exported_rules(open_rules(record)), filename)
    if name == "rules.xlsx":
        return workbook_response(workbook_tables(record), filename)
    if name == "limits.xlsx":
        tables = limit_tables(open_equations(record), _case_readings(user, record), about_limit(record))
        return workbook_response(tables, filename)
    if name == MODEL_FILE and not is_member(user, record):
        raise PermissionDenied(f"The model file describes the network, so only team {record.team} may download it.")
    writers: dict[str, Callable[[], bytes]] = {
        "tree.svg": lambda: tree_svg(open_rules(record), title, record.class_names),
        "tree.pmml": lambda: tree_pmml(open_rules(record), title, record.basis),
        "rules.pmml": lambda: rules_pmml(open_rules(record), title, record.basis),
        "constraints.json": lambda: constraints_json(open_equations(record), about_limit(record)),
        "constraints.lp": lambda: constraints_lp(open_equations(record), about_limit(record)),
        MODEL_FILE: lambda: write_model_file(record),
    }
    headers = {"Content-Disposition": content_disposition_header(True, filename) or ""}
    return HttpResponse(writers[name](), content_type=EXPORTS[name].content_type, headers=headers)
