"""Answers that suit a program, put in the form that a browser's user needs."""

from http import HTTPStatus

import orjson
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.utils.deprecation import MiddlewareMixin
from django.utils.http import url_has_allowed_host_and_scheme
from django_htmx.http import HttpResponseClientRefresh

from frontend.views.posted import error_lines
from studies.jobs.answers import ErrandFailed, NotReadyError, is_link, is_polling, pause_s
from studies.jobs.errands import WorkersBusy
from studies.models import Job, Status
from studies.models.jobs import ERRANDS
from webapp.middleware import Handler

_LEAST_PAUSE_S = 0.1


def sign_in_whole_page(get_response: Handler) -> Handler:
    """A part of a page cannot hold the sign-in form. The page is loaded again, and so leads there and back."""

    def answer(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        is_part = "HTTP_HX_REQUEST" in request.META
        if is_part and response.get("Location", "").startswith(reverse("account_login")):
            return HttpResponseClientRefresh()
        return response

    return answer


def explain_refused_links(get_response: Handler) -> Handler:
    """Pages link to the API's downloads. Where one is refused, a person gets a page rather than JSON."""

    def answer(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        is_refused = HTTPStatus.BAD_REQUEST <= response.status_code < HTTPStatus.INTERNAL_SERVER_ERROR
        is_refused |= response.status_code == HTTPStatus.SERVICE_UNAVAILABLE
        if is_link(request) and is_refused and response.get("Content-Type") == "application/json":
            return _refusal_page(request, response)
        return response

    return answer


def _refusal_page(request: HttpRequest, refusal: HttpResponse) -> HttpResponse:
    details = {
        HTTPStatus.UNAUTHORIZED: "Your session has ended. Sign in, and try again.",
        HTTPStatus.NOT_FOUND: "It does not exist. It may have been deleted, or belong to another team.",
    }
    detail = details.get(HTTPStatus(refusal.status_code)) or " ".join(error_lines(orjson.loads(refusal.content)))
    context = {"title": "This cannot be downloaded", "detail": detail, "back": _back(request)}
    return render(request, "operations/refusal.html", context, status=refusal.status_code)


def _back(request: HttpRequest) -> str:
    came_from = request.headers.get("Referer", "")
    return came_from if url_has_allowed_host_and_scheme(came_from, {request.get_host()}) else reverse("home")


class ShowErrands(MiddlewareMixin):
    """While a worker makes an answer, a page gets its progress instead, and asks again."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, NotReadyError):
            return _progress(request, error.job)
        if not isinstance(error, ErrandFailed | WorkersBusy):
            return None
        if is_polling(request):
            return JsonResponse({"detail": error.detail}, status=error.status_code)
        context = {"title": "This could not be done", "detail": error.detail, "back": _back(request)}
        return render(request, "operations/refusal.html", context, status=error.status_code)


def _pause_s(job: Job) -> float:
    """Longer in a long queue, or the asking would itself keep this process busy."""
    ahead = Job.objects.filter(status=Status.QUEUED, pipeline__in=ERRANDS, pk__lt=job.pk).count()
    return max(pause_s((timezone.now() - job.queued_at).total_seconds() + ahead / 2), _LEAST_PAUSE_S)


def _progress(request: HttpRequest, job: Job) -> HttpResponse:
    report = {
        "activity": job.activity if job.status == Status.RUNNING else "Waiting for a worker",
        "progress": job.progress,
        "pause_ms": round(1000 * _pause_s(job)),
    }
    if is_polling(request):
        return JsonResponse(report, status=HTTPStatus.ACCEPTED)
    template = "parts/waiting.html" if "HTTP_HX_REQUEST" in request.META else "operations/waiting.html"
    return render(request, template, report | {"back": _back(request)}, status=HTTPStatus.ACCEPTED)
