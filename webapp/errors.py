"""Errors that no view answers: JSON under /api/, and a page elsewhere."""

import sys

from django.conf import settings
from django.db import DataError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.views import defaults

from studies.jobs.runner import DATABASE_DOWN, is_disk_full


def _as_json(request: HttpRequest, status: int, detail: str) -> HttpResponse | None:
    return JsonResponse({"detail": detail}, status=status) if request.path.startswith("/api/") else None


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    detail = "The request has too many fields or files, or is for a host name that is not in GRIDLORE_ALLOWED_HOSTS."
    return _as_json(request, 400, detail) or defaults.bad_request(request, exception)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    detail = "There is nothing at this address. /api/v1/docs/ lists them all."
    return _as_json(request, 404, detail) or defaults.page_not_found(request, exception)


def _refusal(request: HttpRequest, status: int, title: str, detail: str, wait: int = 0) -> HttpResponse:
    """Its page is drawn without the request, and so without the database."""
    page = render_to_string("operations/refusal.html", {"title": title, "detail": detail})
    response = _as_json(request, status, detail) or HttpResponse(page, status=status)
    if wait:
        response["Retry-After"] = wait
    return response


def too_many_requests(request: HttpRequest, wait: int) -> HttpResponse:
    detail = f"The limit is {settings.MAX_REQUESTS_PER_MINUTE:,} requests a minute. Try again in {wait} s."
    return _refusal(request, 429, "Too many requests", detail, wait)


def server_error(request: HttpRequest) -> HttpResponse:
    error = sys.exception()
    if error and is_disk_full(error):
        return _refusal(request, 507, "The disk is full", "The server's disk is full. Tell whoever runs it.", 60)
    if isinstance(error, DataError):
        detail = "The database cannot hold a value in this request: it is too long, too large, or has a NUL character."
        return _refusal(request, 400, "This cannot be stored", detail)
    if isinstance(error, DATABASE_DOWN):
        return _refusal(request, 503, "Not available", "The database is not answering. Try again shortly.", 5)
    detail = "Something went wrong. The server's log has the details."
    return _as_json(request, 500, detail) or defaults.server_error(request)
