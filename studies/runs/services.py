"""What a user can do with studies. Pages and the API are thin callers of these."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from django.db import transaction
from rest_framework.exceptions import ValidationError

from engine.errors import InputError
from engine.powerflow.preview import Preview, preview_states
from engine.powerflow.settings import StressSettings
from studies.core import quotas
from studies.core.version import PRODUCT_VERSION
from studies.dynamics.services import same_data_for
from studies.jobs import queue
from studies.jobs.pipeline import ON_START, Step
from studies.kinds import KINDS
from studies.kinds.base import Parameters
from studies.kinds.parameters.dynamic_data import settled_dynamic_data
from studies.kinds.parameters.states import StateParameters
from studies.models import Family, Job, Network, SampleSet, Status, Study
from studies.networks.services import open_network
from studies.series.services import named_in, without_long_profile
from studies.teams import audit_log
from studies.teams.models import Role, User
from studies.teams.scope import require_role


@dataclass(frozen=True)
class Size:
    cpu_seconds: float | None
    """None while the subject is being read."""
    workers: int
    refusal: str
    chosen: dict[str, float]
    """The values that the study would get for parameters that were left empty."""

    @property
    def seconds(self) -> float | None:
        """If it had the workers to itself."""
        return self.cpu_seconds and self.cpu_seconds / max(self.workers, 1)


def _valid(user: User, kind: str, subject: Network | SampleSet, parameters: Mapping[str, Any]) -> Parameters:
    """They are checked against the subject only if it has been read."""
    require_role(user, subject.team, Role.PLANNER)
    declared = KINDS[kind]
    if declared.takes not in (subject.family, "any"):
        takes = Family(declared.takes).label
        given = Family(subject.family).label
        raise InputError(f"A {kind} study takes {takes}, and “{subject}” is {given}.")
    checked = declared.parameters(data=parameters, context={"user": user, "team": subject.team})
    if not checked.is_valid():
        raise ValidationError({"parameters": checked.errors})
    if _awaited(subject, checked.validated_data).is_active:
        return checked
    if not subject.file:
        raise InputError(f"The {subject._meta.verbose_name} “{subject}” could not be read. {subject.job.error}")
    checked.check(subject)
    return checked


def _size(checked: Parameters, subject: Network | SampleSet) -> Size:
    """Of a subject that has been read."""
    cpu_seconds = float(checked.cost(subject))
    refusal = checked.refusal(subject) or quotas.size_refusal(cpu_seconds)
    return Size(cpu_seconds, queue.ready_workers().count(), refusal, checked.chosen(subject))


def _checked(user: User, kind: str, subject: Network | SampleSet, parameters: Mapping[str, Any]) -> tuple[Any, Size]:
    """The complete parameters, and the study's size as far as it is known."""
    checked = _valid(user, kind, subject, parameters)
    if _awaited(subject, checked.validated_data).is_active:
        return checked.validated_data, Size(None, queue.ready_workers().count(), "", {})
    size = _size(checked, subject)
    return checked.validated_data | size.chosen, size


def _awaited(subject: Network | SampleSet, parameters: Mapping[str, Any]) -> Job:
    """The import that a study must wait for. That of a series waits for its own network's."""
    series = named_in(parameters)
    if not (series and series.job.is_active):
        return subject.job
    if subject.job.is_active and series.network != subject:
        raise InputError(f"Both “{subject}” and the series “{series}” are still being read. Wait for one of them.")
    return series.job


def estimate_study(*, user: User, kind: str, subject: Network | SampleSet, parameters: Mapping[str, Any]) -> Size:
    return _checked(user, kind, subject, parameters)[1]


def preview_study(*, user: User, kind: str, subject: Network | SampleSet, parameters: Mapping[str, Any]) -> Preview:
    """Solves a few of the operating states that the study would draw."""
    checked = _valid(user, kind, subject, parameters)
    if not isinstance(checked, StateParameters) or not isinstance(subject, Network):
        raise InputError(f"A {kind} study draws no operating states.")
    if _awaited(subject, checked.validated_data).is_active:
        raise InputError("The states can be shown once the upload has been read.")
    solver = StressSettings.among(checked.validated_data).solver(open_network(subject))
    return preview_states(solver, checked.variation(subject), checked.validated_data.get("seed", 0))


def _estimate_late(step: Step) -> None:
    """For a study that was started before its subject had been read. Raises InputError if it is too large."""
    unsized = Study.objects.filter(job=step.job, estimated_cpu_seconds=None)
    if not (study := unsized.first()):
        return
    context = {"user": study.created_by, "team": study.team}
    checked = KINDS[study.kind].parameters(data=study.parameters, context=context)
    if study.subject.file and checked.is_valid():
        checked.check(study.subject)
        size = _size(checked, study.subject)
        if size.refusal:
            raise InputError(size.refusal)
        parameters = study.parameters | size.chosen
        step.writes.append(partial(unsized.update, estimated_cpu_seconds=size.cpu_seconds, parameters=parameters))


ON_START.append(_estimate_late)


def usual_name(kind: str, subject: Network | SampleSet) -> str:
    return f"{KINDS[kind].title} for {subject.name}"[:200]


def start_study(
    *, user: User, kind: str, subject: Network | SampleSet, parameters: Mapping[str, Any], name: str = ""
) -> Study:
    """The study belongs to its subject's team. It waits for a subject that is still being read."""
    declared = KINDS[kind]
    parameters, size = _checked(user, kind, subject, parameters)
    if size.refusal:
        raise InputError(size.refusal)
    if isinstance(subject, Network):
        parameters = without_long_profile(user, subject, parameters)
    with transaction.atomic():
        study = Study.objects.create(
            team=subject.team,
            created_by=user,
            name=name or usual_name(kind, subject),
            kind=kind,
            network=subject if isinstance(subject, Network) else None,
            source=subject if isinstance(subject, SampleSet) else None,
            parameters=parameters,
            estimated_cpu_seconds=size.cpu_seconds,
            product_version=PRODUCT_VERSION,
            job=queue.submit(subject.team, kind, after=_awaited(subject, parameters)),
        )
        if series := named_in(parameters):
            series.studies.add(study)
        audit_log.record(study.team, user, "started", f"study {study}", f"{declared.title} of {subject}")
    return study


@transaction.atomic
def run_again(*, user: User, study: Study, network: Network, name: str = "") -> Study:
    """The same kind and parameters on another network, such as a variant."""
    require_role(user, network.team, Role.PLANNER)
    parameters = study.parameters | settled_dynamic_data(study)
    own = study.required_network
    if "dynamic_data" in parameters:
        parameters["dynamic_data"] = same_data_for(network, own, parameters["dynamic_data"])
    return start_study(user=user, kind=study.kind, subject=network, parameters=parameters, name=name)


def cancel_study(*, user: User, study: Study) -> None:
    require_role(user, study.team, Role.PLANNER)
    with transaction.atomic():
        study.job.refresh_from_db()
        if study.job.is_active:
            queue.end(study.job_id, Status.CANCELLED)
            audit_log.record(study.team, user, "cancelled", f"study {study}")
    study.job.refresh_from_db()


def resume_study(*, user: User, study: Study) -> None:
    """Go on from its finished chunks."""
    require_role(user, study.team, Role.PLANNER)
    if study.product_version != PRODUCT_VERSION:
        raise InputError(f"“{study}” was begun by Gridlore {study.product_version}. Run it again instead.")
    with transaction.atomic():
        if not queue.resume(study.job_id):
            raise InputError(
                f"“{study}” cannot be resumed. Only a study that failed through no fault of its input can be, "
                "within a week."
            )
        audit_log.record(study.team, user, "resumed", f"study {study}")
    study.job.refresh_from_db()
