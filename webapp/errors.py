"""Errors that no view answers: JSON under /api/, and a page elsewhere."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views import defaults


def _as_json(request: HttpRequest, status: int, detail: str) -> HttpResponse | None:
    return JsonResponse({"detail": detail}, status=status) if request.path.startswith("/api/") else None


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    detail = "The request has too many fields or files, or is for a host name that is not in GRIDLORE_ALLOWED_HOSTS."
    return _as_json(request, 400, detail) or defaults.bad_request(request, exception)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    detail = "There is nothing at this address. /api/v1/docs/ lists them all."
    return _as_json(request, 404, detail) or defaults.page_not_found(request, exception)


def server_error(request: HttpRequest) -> HttpResponse:
    detail = "Something went wrong. The server's log has the details."
    return _as_json(request, 500, detail) or defaults.server_error(request)
