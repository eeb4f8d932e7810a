"""Gives an errand's answer to whoever asked. A program waits for it; a page is told how far it is, and asks again."""

from collections.abc import Iterator, Sequence
from threading import BoundedSemaphore
from time import monotonic, sleep
from typing import Any

from django.core.files.storage import default_storage
from django.http import FileResponse, Http404, HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from rest_framework import status
from rest_framework.exceptions import APIException
from rest_framework.request import Request

from engine.errors import InputError
from studies.core import files
from studies.core.serializers import Upload
from studies.jobs import errands
from studies.jobs.errands import Errand, WorkersBusy
from studies.models import Job, Network, SampleSet, Status, Study
from studies.models.jobs import ACTIVE
from studies.teams.models import Team

# Each caller who waits holds one of the web server's threads.
MAX_WAITING = 16
_waiting = BoundedSemaphore(MAX_WAITING)
# Pages have only a few threads, and a script may ask for a page's part as if it were a call.
_waiting_for_a_page = BoundedSemaphore(1)
_PATIENCE_S = 120
_PIECE_BYTES = 2**20


class NotReadyError(Exception):
    """Raised to a page. The middleware answers with the job's progress."""

    def __init__(self, job: Job) -> None:
        super().__init__(job.activity)
        self.job = job


class ErrandFailed(APIException):
    status_code = status.HTTP_503_SERVICE_UNAVAILABLE


def is_link(request: HttpRequest | Request) -> bool:
    """Browsers send this header when they follow a link, and programs do not."""
    return "HTTP_UPGRADE_INSECURE_REQUESTS" in request.META and "HTTP_AUTHORIZATION" not in request.META


def is_polling(request: HttpRequest | Request) -> bool:
    """As a page's script is."""
    return bool(request.META.get("HTTP_PREFER") == "respond-async")


def pause_s(waited_s: float) -> float:
    """Before asking again. It adds a tenth at most to the time that the caller has waited."""
    return min(max(waited_s / 10, 0.02), 1.0)


def _wait_for(job: Job) -> None:
    """Sleeps, and so holds neither the GIL nor a lock of the database."""
    if not _waiting.acquire(blocking=False):
        raise WorkersBusy
    try:
        began = monotonic()
        while state := Job.objects.filter(pk=job.pk, status__in=ACTIVE).values_list("status", flat=True).first():
            if state == Status.QUEUED and monotonic() - began >= _PATIENCE_S:
                raise WorkersBusy
            sleep(pause_s(monotonic() - began) / 2)
        job.refresh_from_db()
    except Job.DoesNotExist:
        raise Http404("It has been deleted.") from None
    finally:
        _waiting.release()


def _wait_for_page(job: Job) -> None:
    if not _waiting_for_a_page.acquire(blocking=False):
        raise NotReadyError(job)
    try:
        _wait_for(job)
    finally:
        _waiting_for_a_page.release()


def _require_answer(job: Job) -> None:
    """Raises what the errand raised."""
    if job.status != Status.SUCCEEDED:
        errands.drop(job)  # So that it is tried again when it is next asked for.
        raise ErrandFailed(job.error or "The work was cancelled.")
    if (refusal := job.facts.get("refusal")) is None:
        return
    if "status" not in refusal:
        raise InputError(refusal["detail"])
    if refusal["status"] == status.HTTP_404_NOT_FOUND:
        raise Http404(refusal["detail"])
    error = APIException(refusal["detail"])
    error.status_code = refusal["status"]
    raise error


def answer_of(request: HttpRequest | Request, job: Job) -> HttpResponseBase:
    if job.is_active:
        if is_link(request) or is_polling(request) or "HTTP_HX_REQUEST" in request.META:
            raise NotReadyError(job)
        (_wait_for if request.path.startswith("/api/") else _wait_for_page)(job)
    _require_answer(job)
    if job.facts["size"] <= _PIECE_BYTES:
        return HttpResponse(files.read(job.facts["file"], lambda file: file.read()), headers=job.facts["headers"])
    response = FileResponse(default_storage.open(job.facts["file"]))
    del response["Content-Disposition"]
    for name, value in job.facts["headers"].items():
        response[name] = value
    return response


def answer(
    request: HttpRequest | Request, errand: Errand, record: Network | SampleSet | Study, *arguments: Any, is_long: bool
) -> HttpResponseBase:
    """For a GET about one record. Short work is done here and now, which is quicker than handing it on."""
    if not is_long or record.job.status != Status.SUCCEEDED:
        return errand(record, *arguments)
    return answer_of(request, errand.start(record.team, record, *arguments, of=record.job))


def answer_and_forget(errand: Errand, team: Team, *arguments: Any, uploads: Sequence[Upload]) -> HttpResponseBase:
    """For a program's POST. Nothing of it is kept."""
    job = errand.start(team, *arguments, uploads=uploads, is_shared=False)
    try:
        _wait_for(job)
        _require_answer(job)
    except BaseException:
        errands.drop(job)
        raise
    headers = job.facts["headers"] | {"Content-Length": job.facts["size"]}
    if job.facts["size"] <= _PIECE_BYTES:
        return HttpResponse(b"".join(_pieces_once(job)), headers=headers)
    return StreamingHttpResponse(_pieces_once(job), headers=headers)


def _pieces_once(job: Job) -> Iterator[bytes]:
    try:
        with default_storage.open(job.facts["file"]) as file:
            yield from file.chunks(_PIECE_BYTES)
    finally:
        errands.drop(job)


def body_of(response: Any) -> bytes:
    """Of an answer that this process goes on to use."""
    try:
        return b"".join(response)
    finally:
        if isinstance(response, FileResponse) and response.file_to_stream:
            response.file_to_stream.close()
