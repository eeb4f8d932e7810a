"""The home page."""

from datetime import timedelta

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_GET

from frontend.methods import METHODS
from frontend.views.records import user_of
from studies.models import Network, Status, Study
from studies.networks.services import offer_examples
from studies.registry import production
from studies.teams.models import Role
from studies.teams.scope import teams_of

_REQUESTS_SHOWN = 10
_REJECTION_SHOWN_FOR = timedelta(days=30)


@require_GET
def home(request: HttpRequest) -> HttpResponse:
    offer_examples()
    user = user_of(request)
    networks = Network.objects.visible_to(user).select_related("job", "team")
    studies = Study.objects.visible_to(user).select_related("job", "network", "team")
    planning = teams_of(user, Role.PLANNER)
    usable = networks.filter(team__in=planning).exclude(example="").exclude(job__status=Status.FAILED)
    examples = {network.example: network for network in usable}
    finished = studies.filter(job__status=Status.SUCCEEDED)
    methods = [(each, examples.get(each.example), finished.filter(kind=each.kind).first()) for each in METHODS]
    waiting = production.waiting_for(user)
    rejected = production.standing_rejections(user).filter(
        requested_by=user, decided_at__gte=timezone.now() - _REJECTION_SHOWN_FOR
    )
    context = {
        "methods": methods,
        "has_examples": any(example for _, example, _ in methods),
        "networks": networks[:6],
        "studies": studies[:8],
        "may_plan": planning.exists(),
        "has_team": teams_of(user).exists(),
        "waiting": waiting[:_REQUESTS_SHOWN],
        "waiting_count": waiting.count(),
        "rejected": rejected[:_REQUESTS_SHOWN],
    }
    return render(request, "home.html", context)
