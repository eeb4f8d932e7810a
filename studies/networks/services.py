"""Networks: uploading, importing, opening and downloading them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import PurePath
from typing import Any

import numpy as np
from django.conf import settings
from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.http import Http404, HttpResponse
from django.utils import timezone
from django.utils.text import slugify

from engine.errors import InputError, name_some
from engine.feeder import examples as feeder_examples
from engine.feeder.dss.masters import names_script
from engine.feeder.reader import is_feeder
from engine.grid import network as grid
from engine.grid import readers
from engine.grid.examples import EXAMPLES, example_network
from engine.grid.formats.archive import listed_names, unpack
from engine.grid.formats.draft import Case
from engine.grid.formats.writers import WRITERS
from engine.grid.layout import layout
from engine.grid.voltage_control import without_links
from engine.powerflow.solver import Solver
from engine.powerflow.stored_solution import differences, doubts_about
from studies.core import files
from studies.jobs import queue
from studies.jobs.errands import errand
from studies.jobs.pipeline import PIPELINES, Stage, Step
from studies.models import Family, Network, Status
from studies.networks.feeders import import_feeder, stored_file
from studies.networks.flow_tables import flow_summary, flow_tables
from studies.networks.import_report import import_report
from studies.teams import audit_log
from studies.teams.models import Role, Team, User
from studies.teams.scope import require_role

IMPORT = "import_network"
KEEP = "keep_network"
# How the warning starts that a case has if its power flow has no solution.
NOT_SOLVED = "The case does not solve."


def upload_network(
    *, user: User, team: Team, name: str, uploads: Sequence["UploadedFile[Any]"], master: str = ""
) -> Network:
    require_role(user, team, Role.PLANNER)
    stored = [files.store_upload(team, upload) for upload in uploads]
    names = [inner for upload in uploads for inner in listed_names(upload.name or "", upload)]
    family = Family.FEEDER if is_feeder(names) else Family.GRID
    with transaction.atomic():
        first = next((upload for upload in uploads if "master" in str(upload.name).lower()), uploads[0])
        name = name or PurePath(first.name or "").stem[:200]
        audit_log.record(team, user, "uploaded", f"network {name}", name_some(str(upload.name) for upload in uploads))
        job = queue.submit(team, IMPORT)
        return Network.objects.create(
            team=team, name=name, family=family, created_by=user, uploads=stored, master=master, job=job
        )


@transaction.atomic
def keep_network(*, user: User, team: Team, name: str, network: grid.Network) -> Network:
    """A case that has been read already, as a network of the team."""
    require_role(user, team, Role.PLANNER)
    stored = files.store_made(team, "case.npz", network.save)
    audit_log.record(team, user, "created", f"network {name}")
    return Network.objects.create(team=team, name=name, created_by=user, uploads=[stored], job=queue.submit(team, KEEP))


@transaction.atomic
def choose_master(*, user: User, network: Network, master: str) -> Network:
    """Read a feeder that failed again, from the files that it has. The same choice made twice counts once."""
    require_role(user, network.team, Role.PLANNER)
    record = Network.objects.select_for_update().filter(pk=network.pk).first()
    if record is None:
        raise InputError(f"“{network}” has been deleted.")
    failed = record.job
    if failed.status != Status.FAILED and names_script(master, record.master):
        return record
    if failed.status != Status.FAILED or not record.masters:
        raise InputError(f"“{record}” is not waiting for a master. To read another, upload the files again.")
    record.master = master
    record.job = queue.submit(record.team, IMPORT)
    record.save(update_fields=["master", "job"])
    failed.delete()
    audit_log.record(record.team, user, "changed", f"network {record}", f"master: {master}")
    return record


def offer_examples() -> None:
    """Call this before listing networks. Any process may make a team, but only the server knows if it gets examples."""
    if settings.EXAMPLES:
        add_examples()


def add_examples() -> None:
    """Give the example networks to each team that has not had them. One that is at a limit gets them later."""
    for team in Team.objects.filter(has_examples=False):
        with suppress(InputError), transaction.atomic():
            if Team.objects.filter(pk=team.pk, has_examples=False).update(has_examples=True):
                examples = [(key, f"{name} ({key})", Family.GRID) for key, name in EXAMPLES.items()]
                examples.append((feeder_examples.EXAMPLE, feeder_examples.EXAMPLE_NAME, Family.FEEDER))
                for key, name, family in reversed(examples):  # Lists show the newest first.
                    job = queue.submit(team, IMPORT)
                    job.due_at = timezone.now()  # As if served already, so the team's own first upload goes ahead.
                    job.save(update_fields=["due_at"])
                    Network.objects.create(team=team, name=name, family=family, example=key, job=job)


def open_network(network: Network) -> grid.Network:
    return _stored_network(stored_file(network, Family.GRID))


@lru_cache(maxsize=4)
def _stored_network(file: str) -> grid.Network:
    return files.read(file, grid.Network.load)


def case_download(network: grid.Network, name: str, extension: str) -> HttpResponse:
    """The network as a file. Raises InputError if the format cannot hold it."""
    if extension not in WRITERS:
        raise Http404(f"There is no such format. Choose from: {', '.join(WRITERS)}.")
    # MATLAB finds a case by its file's name, which must be a valid name for a function.
    stem = re.sub(r"^(?![a-z])", "case_", slugify(name).replace("-", "_"))[:60]
    headers = {"Content-Disposition": f'attachment; filename="{stem}.{extension}"'}
    return HttpResponse(
        WRITERS[extension](without_links(network)), content_type="application/octet-stream", headers=headers
    )


@errand("Writing the case")
def case_file(network: Network, extension: str) -> HttpResponse:
    return case_download(open_network(network), network.name, extension)


def read_case(step: Step) -> None:
    record = step.job.network
    contents = {upload["name"]: files.read(upload["file"], lambda file: file.read()) for upload in record.uploads}
    contents = feeder_examples.example_files() if record.example == feeder_examples.EXAMPLE else unpack(contents)
    if is_feeder(contents):
        family = Family.FEEDER
        file = import_feeder(step, contents)
    elif record.master:
        raise InputError("A master was named, but the upload has no OpenDSS script (.dss).")
    elif record.example:
        family = Family.GRID
        file = import_grid(step, Case("an example from pandapower", example_network(record.example)))
    else:
        family = Family.GRID
        file = import_grid(step, readers.read_case(contents))
    step.writes.append(lambda: Network.objects.filter(pk=record.pk).update(file=file, family=family))


def solve_kept(step: Step) -> None:
    record = step.job.network
    file = import_grid(step, Case("a posted case", files.read(record.uploads[0]["file"], grid.Network.load)))
    step.writes.append(lambda: Network.objects.filter(pk=record.pk).update(file=file))


def import_grid(step: Step, case: Case) -> str:
    """Records the case's tables and facts, and gives the name of its stored file."""
    network = case.network
    warnings = case.warnings
    solver = Solver(network, stop=step.stop)
    try:
        point = solver.power_flow()
    except InputError as error:
        point = None
        warnings.append(str(error))
    tables = flow_tables(solver, point)
    for name, columns in tables.items():
        step.add_table(name, columns)
    positions = layout(network)
    step.add_table("positions", {"bus": network.buses.id, "x": positions[:, 0], "y": positions[:, 1]})
    levels = np.unique(network.buses.base_kv[network.buses.base_kv > 0])[::-1]
    step.facts |= flow_summary(network, tables) | {"warnings": warnings, "kv_levels": levels.round(1).tolist()[:12]}
    step.facts["report"] = import_report(case, tables, differences(solver, point))
    step.facts["doubts"] = case.skipped + doubts_about(solver, point)
    return step.save("network.npz", network.save)


PIPELINES[IMPORT] = (Stage(read_case, "Reading the case"),)
PIPELINES[KEEP] = (Stage(solve_kept, "Solving the case"),)
