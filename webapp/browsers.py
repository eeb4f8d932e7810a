"""Answers that suit a program, put in the form that a browser's user needs."""

from http import HTTPStatus

import orjson
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django_htmx.http import HttpResponseClientRefresh

from frontend.views.posted import error_lines
from webapp.middleware import Handler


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
        # Browsers send this header when they follow a link, and programs do not.
        is_link = "HTTP_UPGRADE_INSECURE_REQUESTS" in request.META and "HTTP_AUTHORIZATION" not in request.META
        is_refused = HTTPStatus.BAD_REQUEST <= response.status_code < HTTPStatus.INTERNAL_SERVER_ERROR
        if is_link and is_refused and response.get("Content-Type") == "application/json":
            return _refusal_page(request, response)
        return response

    return answer


def _refusal_page(request: HttpRequest, refusal: HttpResponse) -> HttpResponse:
    details = {
        HTTPStatus.UNAUTHORIZED: "Your session has ended. Sign in, and try again.",
        HTTPStatus.NOT_FOUND: "It does not exist. It may have been deleted, or belong to another team.",
    }
    detail = details.get(HTTPStatus(refusal.status_code)) or " ".join(error_lines(orjson.loads(refusal.content)))
    came_from = request.headers.get("Referer", "")
    back = came_from if url_has_allowed_host_and_scheme(came_from, {request.get_host()}) else reverse("home")
    context = {"title": "This cannot be downloaded", "detail": detail, "back": back}
    return render(request, "operations/refusal.html", context, status=refusal.status_code)
