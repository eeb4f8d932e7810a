"""The registry's pages."""

from typing import Any

from django.core.paginator import Paginator
from django.db.models import Prefetch
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_GET

from frontend.views.records import has_role, may_plan, user_of
from studies.models import TrainedModel
from studies.registry import production, services
from studies.registry.comparing import compare
from studies.registry.filters import RegisteredFilter
from studies.registry.followers import followers
from studies.registry.lookup import registered_models
from studies.registry.models import ProductionChange, Promotion, Tag, Version
from studies.teams.models import Role
from studies.teams.scope import teams_of

_OFFERED = 200


def _pending(request: HttpRequest) -> Any:
    return Promotion.objects.visible_to(request.user).filter(state=Promotion.Outcome.PENDING)


@require_GET
def registry(request: HttpRequest) -> HttpResponse:
    visible = registered_models(request.user)
    brief = Prefetch("production__model", TrainedModel.objects.defer("definition", "limits", "origin"))
    found = RegisteredFilter(request.GET, visible.prefetch_related(brief)).qs
    tags = Tag.objects.filter(registered__in=visible.values("pk")).values_list("name", flat=True)
    context = {
        "page": Paginator(found, 50).get_page(request.GET.get("page")),
        "filtered": any(request.GET.get(name) for name in RegisteredFilter.base_filters),
        "teams": visible.order_by("team__name").values_list("team__name", flat=True).distinct(),
        "tags": tags.distinct()[:_OFFERED],
        "waiting": _pending(request)[:10],
        "waiting_count": _pending(request).count(),
        "may_import": teams_of(request.user, Role.PLANNER).exists(),
    }
    return render(request, "registry/list.html", context)


@require_GET
def registered_page(request: HttpRequest, pk: int) -> HttpResponse:
    registered = get_object_or_404(registered_models(request.user), pk=pk)
    versions = Version.objects.listed_for(request.user).filter(registered=registered).order_by("-number")
    history = ProductionChange.objects.visible_to(request.user).filter(registered=registered)
    requests = Promotion.objects.visible_to(request.user).filter(version__registered=registered)
    pending = list(_pending(request).filter(version__registered=registered)[:20])
    member = has_role(request, registered, Role.VIEWER)
    context = {
        "registered": registered,
        "current": registered.production,
        "page": Paginator(versions.select_related("created_by"), 25).get_page(request.GET.get("page")),
        "choices": list(versions.values_list("pk", "number")[:_OFFERED]),
        "history": Paginator(history, 10).get_page(request.GET.get("history")),
        "decided": requests.exclude(state=Promotion.Outcome.PENDING)[:10],
        "pending": [(promotion, followers(registered, promotion.version)) for promotion in pending],
        "rejected": production.standing_rejections(user_of(request)).filter(version__registered=registered)[:5],
        "current_followers": followers(registered, registered.production) if member and registered.production else [],
        "publications": services.publications(user_of(request), registered)[:10],
        "requested": {promotion.version_id for promotion in pending},
        "has_other_approver": production.has_other_approver(user_of(request), registered),
        "target": production.rollback_target(registered),
        "member": member,
        "may_plan": may_plan(request, registered),
        "may_approve": has_role(request, registered, Role.APPROVER),
        "may_delete": has_role(request, registered, Role.ADMIN),
    }
    return render(request, "registry/registered.html", context)


@require_GET
def comparison(request: HttpRequest) -> HttpResponse:
    ids = [request.GET.get(side, "") for side in ("old", "new")]
    if not all(pk.isdecimal() and len(pk) < 19 for pk in ids):
        raise Http404
    old, new = (get_object_or_404(Version.objects.visible_to(request.user), pk=pk) for pk in ids)
    context = compare(user_of(request), old, new)
    for side, version in (("old", old), ("new", new)):
        context[f"{side}_title"] = f"Version {version.number}" if old.registered == new.registered else version
    context["with_rules"] = all(side.model.type == "rules" and side.model.rule_count for side in (old, new))
    context["with_limits"] = all(side.model.type == "transfer_limits" for side in (old, new))
    context["schemes"] = [scheme for scheme in new.model.schemes if scheme in old.model.schemes]
    return render(request, "registry/compare.html", context)
