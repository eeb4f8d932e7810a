"""The one-time links: to sign in, to join a team and to reset a password."""

from functools import wraps
from typing import Any

from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import SetPasswordForm, UserCreationForm
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt, csrf_protect
from django.views.decorators.http import require_GET, require_http_methods

from frontend.views.edits import View
from frontend.views.posted import faults_as_messages
from frontend.views.records import user_of
from studies.people import invitations, resets, spent_links
from studies.people.accounts import SignInTokens
from studies.teams.models import User


class NewUserForm(UserCreationForm[User]):
    class Meta:
        model = User
        fields = ("username",)


def spent_link(request: HttpRequest) -> HttpResponse:
    return render(request, "account/spent_link.html", status=403)


def _form_token(request: HttpRequest) -> str:
    return request.POST.get("csrfmiddlewaretoken", "")


def _leads_its_user_on(view: View) -> View:
    """Signing in renews the CSRF token, so a second click would fail that check. Going home changes nothing."""
    protected = csrf_protect(view)

    @csrf_exempt
    @wraps(view)
    def answer(request: HttpRequest, **parts: Any) -> HttpResponse:
        link = spent_links.just_spent(request.path)
        return redirect("home") if link and link.user == request.user else protected(request, **parts)

    return answer


def _repeat_or_refuse(request: HttpRequest, password_field: str) -> HttpResponse:
    """A second click drops the answer to the first, and with it the session that it began."""
    link = spent_links.just_spent(request.path)
    if link and spent_links.is_same_form(link, _form_token(request), request.POST.get(password_field, "")):
        login(request, link.user)
    return redirect("home") if link and link.user == request.user else spent_link(request)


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
        return spent_link(request)
    return redirect("home")


@login_not_required
@require_http_methods(["GET", "POST"])
@never_cache
@_leads_its_user_on
@transaction.atomic
def join(request: HttpRequest, secret: str) -> HttpResponse:
    """Only a POST spends the link, so a chat program's preview does not."""
    invitation = invitations.hold_invitation(secret)
    if invitation is None:
        return _repeat_or_refuse(request, "password1")
    is_posted = request.method == "POST"
    is_known = request.user.is_authenticated
    form = None if is_known else NewUserForm(request.POST if is_posted else None)
    if is_posted and (form is None or form.is_valid()):
        user = user_of(request) if form is None else form.save(commit=False)
        with faults_as_messages(request):
            member = invitations.accept(user=user, invitation=invitation)
            spent_links.remember(user=user, path=request.path, form_token=_form_token(request))
            if not is_known:
                login(request, user)
            messages.success(request, f"You are now in {member.team}, as {member.role}.")
            return redirect("home")
    return render(request, "account/join.html", {"invitation": invitation, "secret": secret, "form": form})


@login_not_required
@require_http_methods(["GET", "POST"])
@never_cache
@_leads_its_user_on
@transaction.atomic
def reset_password(request: HttpRequest, pk: int, issuer_id: int, token: str) -> HttpResponse:
    user = resets.user_to_reset(pk, issuer_id, token)
    if user is None:
        return _repeat_or_refuse(request, "new_password1")
    form = SetPasswordForm(user, request.POST if request.method == "POST" else None)
    if not form.is_valid():
        return render(request, "account/reset.html", {"form": form, "owner": user})
    resets.reset_password(user, form.cleaned_data["new_password1"])
    spent_links.remember(user=user, path=request.path, form_token=_form_token(request))
    login(request, user)
    messages.success(request, "Your new password is set.")
    return redirect("home")
