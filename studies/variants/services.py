"""Making a variant. It keeps copies of all that it needs, so it outlives its parent."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import orjson
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import transaction

from engine.errors import InputError, name_some
from engine.grid.additions import ADDING
from engine.grid.formats.draft import Case
from engine.measurements.quantities import split
from engine.powerflow.solver import Solver
from engine.variants import Variant, make_variant, with_solved_voltages
from engine.workflow.tables import table_of_rows
from studies.core import files
from studies.dynamics.services import copy_files
from studies.dynamics.sources import uploaded_with_case
from studies.jobs import queue
from studies.jobs.pipeline import PIPELINES, Stage, Step
from studies.models import Family, Network
from studies.networks.services import NOT_SOLVED, import_grid, open_network
from studies.outages.models import ContingencyList, lists_of
from studies.teams import audit_log
from studies.teams.models import Role, User
from studies.teams.scope import require_role
from studies.variants.violations import new_violations

MAKE_VARIANT = "make_variant"


def create_variant(*, user: User, network: Network, changes: Mapping[str, float], name: str = "") -> Network:
    """A job solves it, and a study of it may be started at once. Raises InputError for a change that cannot be made.

    The changes to a network that is still being read are checked in that job.
    """
    require_role(user, network.team, Role.PLANNER)
    if network.family != Family.GRID:
        raise InputError(f"A variant is made from a grid case, and “{network}” is a feeder.")
    changes = {change: float(value) for change, value in changes.items()}
    if not network.job.is_active:
        network.refresh_from_db(fields=["file"])
        _variant_of(network, changes)
    summary = name_some(dict.fromkeys(_in_words(changes)), 2) or "no change"
    uploads = _store_sources(network, changes)
    with transaction.atomic():
        if not Network.objects.select_for_update().filter(pk=network.pk).exists():
            raise InputError(f"“{network}” has been deleted.")
        variant = Network.objects.create(
            team=network.team,
            created_by=user,
            name=name or f"{network.name[:80]} with {summary}"[:200],
            parent=network,
            changes=changes,
            origin=_origin(network),
            uploads=uploads,
            job=queue.submit(network.team, MAKE_VARIANT, after=network.job),
        )
        copy_files(network, variant)
        audit_log.record(variant.team, user, "created", f"network {variant}", f"A variant of {network}: {summary}")
    return variant


def _in_words(changes: Mapping[str, float]) -> Iterator[str]:
    """New equipment is named once for each of its quantities."""
    added = {element for element, quantity in map(split, changes) if quantity in ADDING["gen"] + ADDING["branch"]}
    for name, value in changes.items():
        element, quantity = split(name)
        if element in added:
            yield f"a new {element[:80]}"
        elif quantity == "added_shunt_mvar":
            yield f"a {abs(value):g} Mvar {'reactor' if value < 0 else 'capacitor'} at {element[:80]}"
        elif quantity == "status":
            yield f"{element[:80]} {'in' if value else 'out of'} service"
        else:
            yield f"{name[:80]} = {value:g}"


def _origin(parent: Network) -> dict[str, Any]:
    return {
        "network": parent.name,
        "example": parent.example or parent.origin.get("example", ""),
        "line": parent.line,
        "lists": list(ContingencyList.objects.filter(lists_of(parent)).values_list("pk", flat=True)),
    }


def _store_sources(parent: Network, changes: Mapping[str, float]) -> list[dict[str, str]]:
    """The hash of the first file identifies the variant in a model's lineage, as that of a case's file does."""
    made_from = parent.example or [upload["sha256"] for upload in parent.uploads]
    contents = {"changes.json": orjson.dumps({"parent": made_from, "changes": changes})}
    with suppress(InputError):  # An upload that cannot be unpacked fails the parent, and so the variant.
        contents |= uploaded_with_case(parent)
    return [
        files.store_upload(parent.team, SimpleUploadedFile("copy", content)) | {"name": name}
        for name, content in contents.items()
    ]


def _report_of(network: Network) -> dict[str, Any]:
    return dict(network.job.facts.get("report") or {})


def _variant_of(parent: Network, changes: Mapping[str, float]) -> Variant:
    return make_variant(open_network(parent), changes, _report_of(parent).get("format", ""))


def apply_changes(step: Step) -> None:
    record = step.job.network
    if (parent := record.parent) is None:
        raise InputError(f"“{record.origin['network']}” was deleted before this variant of it was made.")
    variant = _variant_of(parent, record.changes)
    network = with_solved_voltages(Solver(variant.network, stop=step.stop))
    inherited = [warning for warning in parent.warnings if not warning.startswith(NOT_SOLVED)]
    own = [warning for warning in variant.warnings if warning not in inherited]
    report = _report_of(parent)
    file = import_grid(step, Case(report.get("format", ""), network, inherited + own, report.get("ignored", [])))
    # No file has a solution of the variant to compare with.
    step.facts["report"]["stored_voltages"] = None
    step.facts["doubts"] = parent.doubts
    step.facts["warnings"] += new_violations(parent.job.tables, step.tables)
    step.facts["changed"] = sorted({*parent.job.facts.get("changed", []), *(row.change for row in variant.changes)})
    step.facts["change_warnings"] = step.facts["warnings"][len(inherited) :]
    if variant.changes:
        step.add_table("changes", table_of_rows(variant.changes))
    step.writes.append(lambda: Network.objects.filter(pk=record.pk).update(file=file))


PIPELINES[MAKE_VARIANT] = (Stage(apply_changes, "Making the variant"),)
