"""Rolling back, retiring and publishing. Each has a page that says what will happen, and asks why."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from frontend.views.edits import edits
from frontend.views.posted import ApiForm, faults_as_messages
from frontend.views.records import find, user_of
from studies.registry import production, serializers, services
from studies.registry.followers import followers
from studies.registry.models import RegisteredModel
from studies.teams.models import Role
from studies.teams.scope import require_role


def _for_approver(request: HttpRequest, pk: int) -> RegisteredModel:
    registered = find(request, RegisteredModel, pk)
    require_role(user_of(request), registered.team, Role.APPROVER)
    return registered


def _lacks_reason(request: HttpRequest) -> bool:
    """Only a page insists on one, since programs that give none must go on working."""
    if request.POST.get("comment", "").strip():
        return False
    messages.error(request, "Nothing was changed. Give a reason, for the history and the audit log.")
    return True


def _ask_to_step_back(request: HttpRequest, registered: RegisteredModel, action: str) -> HttpResponse:
    context = {"registered": registered, "current": registered.production}
    if registered.production is None:
        messages.warning(request, "No version is in production now.")
    elif action == production.Action.RETIRED:
        return render(request, "registry/retire.html", context | {"followers": followers(registered)})
    elif target := production.rollback_target(registered):
        restored = {"version": target.version, "followers": followers(registered, target.version)}
        return render(request, "registry/roll_back.html", context | restored)
    else:
        messages.warning(request, f"No version was in production before {registered.production}.")
    return redirect(registered)


@require_http_methods(["GET", "POST"])
@edits(_for_approver)
def step_back(request: HttpRequest, pk: int, action: str) -> HttpResponse:
    registered = _for_approver(request, pk)
    if request.method == "GET":
        return _ask_to_step_back(request, registered, action)
    if _lacks_reason(request):
        return redirect(request.path)
    operation = production.retire if action == production.Action.RETIRED else production.roll_back
    with faults_as_messages(request):
        body = ApiForm(request, serializers.StepBackSerializer).checked()
        step: dict[str, Any] = {
            "user": user_of(request),
            "registered": registered,
            "from_version": body["from_version"],
        }
        if not production.is_last_step(action=action, **step):
            operation(comment=body["comment"], **step)
        registered.refresh_from_db()
        messages.success(request, f"{registered.production or 'No version'} is now in production.")
    return redirect(registered)


@require_http_methods(["GET", "POST"])
@edits(_for_approver)
def publish(request: HttpRequest, pk: int, published: bool) -> HttpResponse:
    registered = _for_approver(request, pk)
    state = f"“{registered}” is {'published' if published else 'not published'}."
    if request.method == "GET" and registered.published == published:
        messages.info(request, state)
        return redirect(registered)
    if request.method == "GET":
        others = [each for each in followers(registered) if each.team_id != registered.team_id]
        template = "registry/publish.html" if published else "registry/unpublish.html"
        return render(request, template, {"registered": registered, "others": others})
    if _lacks_reason(request):
        return redirect(request.path)
    with faults_as_messages(request):
        body = ApiForm(request, serializers.DecisionSerializer).checked()
        services.publish(user=user_of(request), registered=registered, published=published, **body)
        messages.success(request, state)
    return redirect(registered)
