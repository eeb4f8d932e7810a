"""Signing in by a one-time link."""

from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_GET

from studies.teams.accounts import SignInTokens
from studies.teams.models import User


def sign_in_path(user: User) -> str:
    return reverse("sign-in-link", args=[user.pk, SignInTokens().make_token(user)])


@login_not_required
@require_GET
@transaction.atomic
def sign_in_by_link(request: HttpRequest, pk: int, token: str) -> HttpResponse:
    user = User.objects.select_for_update().filter(pk=pk, is_active=True).first()
    if user is not None and SignInTokens().check_token(user, token):
        login(request, user)
    elif request.user != user:
        return render(request, "account/spent_link.html", status=403)
    return redirect("home")
