"""The answers to a form with files. htmx sends it, since no page that is drawn again can hold the chosen files."""

from collections.abc import Iterable

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django_htmx.http import HttpResponseClientRedirect


def in_place(request: HttpRequest) -> bool:
    return "HX-Request" in request.headers


def refusal(request: HttpRequest, errors: Iterable[str]) -> HttpResponse:
    """Its status is 200, which htmx needs in order to show it."""
    return render(request, "parts/errors.html", {"errors": errors})


def leading_on(request: HttpRequest, redirection: HttpResponse) -> HttpResponse:
    return HttpResponseClientRedirect(redirection["Location"]) if in_place(request) else redirection
