"""Errands: answers that would take the web process too long. A worker makes each as a job, and stores it as a file."""

import json
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import IO, Any

import pyarrow as pa
from django.apps import apps
from django.core.exceptions import PermissionDenied
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import UploadedFile
from django.db import IntegrityError, transaction
from django.db.models import Model
from django.http import Http404, HttpResponseBase
from django.utils import timezone
from django.utils.module_loading import import_string
from rest_framework import status
from rest_framework.exceptions import APIException

from engine.errors import InputError
from studies.core import files, progress
from studies.core.serializers import Upload
from studies.core.version import PRODUCT_VERSION
from studies.jobs import queue
from studies.jobs.pipeline import PIPELINES, Stage, Step
from studies.jobs.services import discard
from studies.models import Job
from studies.models.jobs import ACTIVE, BRIEF_ERRAND, ERRANDS, KEPT_ERRAND
from studies.teams.models import Team

MAX_ACTIVE = 200
_KEPT_FOR = {BRIEF_ERRAND: timedelta(minutes=10), KEPT_ERRAND: timedelta(days=30)}
_MOST_KEPT = 2000
_REPORT_SECONDS = 0.3
_HEADERS = ("Content-Type", "Content-Disposition")

Maker = Callable[..., HttpResponseBase]


class WorkersBusy(APIException):
    status_code = status.HTTP_503_SERVICE_UNAVAILABLE
    default_detail = "A worker must do this, and none is free. Try again shortly."
    wait = 5


@dataclass(frozen=True)
class Errand:
    """Its function takes records and JSON values, and then any uploads as `uploads`. A call runs it in this process."""

    make: Maker
    activity: str
    is_kept: bool
    """For a month rather than ten minutes. It suits a small answer that its arguments settle for good."""

    def __call__(self, *arguments: Any, **named: Any) -> HttpResponseBase:
        return self.make(*arguments, **named)

    def start(
        self,
        team: Team,
        *arguments: Any,
        of: Job | None = None,
        uploads: Sequence[Upload] = (),
        state: Any = None,
        is_shared: bool = True,
    ) -> Job:
        """The job that makes this answer, or has made it. The caller has checked who may see it.

        It is deleted with the job that it is `of`. `state` is whatever else the answer depends on.
        A team's limits do not apply, since a team that is out of room must still be able to download.
        """
        facts: dict[str, Any] = {
            "errand": f"{self.make.__module__}.{self.make.__name__}",
            "arguments": [_written(each) for each in arguments],
        }
        key = _key_of([team.pk, facts, of and of.key, state], uploads) if is_shared else uuid.uuid4()
        if found := Job.objects.filter(key=key).first():
            return found
        if Job.objects.filter(team=team, status__in=ACTIVE, pipeline__in=ERRANDS).count() >= MAX_ACTIVE:
            raise WorkersBusy
        facts["uploads"] = [{"name": upload.name, "file": files.store(upload)} for upload in uploads]
        pipeline = KEPT_ERRAND if self.is_kept else BRIEF_ERRAND
        try:
            with transaction.atomic():
                return queue.enqueue(team, pipeline, after=of, key=key, facts=facts, activity=self.activity)
        except IntegrityError:  # A twin came first, or the job that it is of has been deleted.
            _delete_uploads(facts)
            if found := Job.objects.filter(key=key).first():
                return found
            raise Http404 from None


def errand(activity: str, *, is_kept: bool = False) -> Callable[[Maker], Errand]:
    """For a function at the top of its module, where a worker can find it."""
    return partial(Errand, activity=activity, is_kept=is_kept)


def _key_of(asked: list[Any], uploads: Sequence[Upload]) -> uuid.UUID:
    contents = [(upload.name, files.sha256_of(upload)) for upload in uploads]
    return uuid.uuid5(uuid.NAMESPACE_OID, json.dumps([PRODUCT_VERSION, asked, contents], default=str))


def _written(argument: Any) -> dict[str, Any]:
    return {"record": argument._meta.label, "pk": argument.pk} if isinstance(argument, Model) else {"value": argument}


def _read(argument: Mapping[str, Any]) -> Any:
    if "value" in argument:
        return argument["value"]
    if record := apps.get_model(argument["record"])._base_manager.filter(pk=argument["pk"]).first():
        return record
    raise Http404("It has been deleted.")


def find(key: str, *arguments: Any) -> Job | None:
    """The errand with this key, if it is still kept and has these arguments."""
    try:
        job = Job.objects.filter(key=uuid.UUID(key), pipeline__in=ERRANDS).first()
    except ValueError:
        return None
    return job if job and job.facts["arguments"] == [_written(each) for each in arguments] else None


def _reporter(step: Step) -> Callable[[float], None]:
    due = time.monotonic() + _REPORT_SECONDS

    def report(share: float) -> None:
        nonlocal due
        step.stop.check()
        if time.monotonic() > due:
            Job.objects.filter(pk=step.job.pk, status__in=ACTIVE, progress__lt=share).update(progress=share)
            due = time.monotonic() + _REPORT_SECONDS

    return report


def _write(response: Any, file: IO[bytes]) -> None:
    for piece in response:
        file.write(piece)


def _make(step: Step, uploads: list[Upload]) -> None:
    facts = step.job.facts
    named = {"uploads": uploads} if uploads else {}
    with progress.reported_to(_reporter(step)):
        response = import_string(facts["errand"])(*map(_read, facts["arguments"]), **named)
        step.facts["file"] = step.save("answer", partial(_write, response))
    step.facts["headers"] = {name: response[name] for name in _HEADERS if response.has_header(name)}
    step.facts["size"] = step.stored_bytes
    step.stored_bytes = 0  # It can be made again, so it is no part of the team's storage.


def _delete_uploads(facts: Mapping[str, Any]) -> None:
    files.delete(*(upload["file"] for upload in facts["uploads"]))


def run_errand(step: Step) -> None:
    """A refusal is an answer too: asking again would only repeat it."""
    uploads: list[Upload] = [
        UploadedFile(default_storage.open(each["file"]), each["name"], size=files.size(each["file"]))
        for each in step.job.facts["uploads"]
    ]
    try:
        _make(step, uploads)
    except InputError as error:
        step.facts["refusal"] = {"detail": str(error)}
    except Http404 as error:
        step.facts["refusal"] = {"detail": str(error), "status": status.HTTP_404_NOT_FOUND}
    except PermissionDenied as error:
        step.facts["refusal"] = {"detail": str(error), "status": status.HTTP_403_FORBIDDEN}
    except APIException as error:
        step.facts["refusal"] = {"detail": error.detail, "status": error.status_code}
    finally:
        for upload in uploads:
            upload.close()
        pa.default_memory_pool().release_unused()
    step.facts["uploads"] = []  # A backup looks for every file that a record names.
    step.writes.append(lambda: transaction.on_commit(lambda: _delete_uploads(step.job.facts), robust=True))


def drop(job: Job) -> None:
    """With its answer and its uploads."""
    if job.pk:  # Deleting a record clears this.
        discard(job)
    _delete_uploads(job.facts)


def drop_old() -> None:
    now = timezone.now()
    for pipeline, kept_for in _KEPT_FOR.items():
        ended = Job.objects.filter(pipeline=pipeline).exclude(finished_at=None).order_by("-finished_at")
        for job in {*ended.filter(finished_at__lt=now - kept_for), *ended[_MOST_KEPT:]}:
            drop(job)


PIPELINES.update(dict.fromkeys(ERRANDS, (Stage(run_errand, "Preparing the answer"),)))
