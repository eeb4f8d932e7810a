"""The manual. It holds nothing of any team, and must be readable by someone who cannot sign in."""

from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.cache import patch_cache_control
from django.views.decorators.http import require_GET

from frontend.manual import pages
from frontend.manual.search import search

_LONGEST_SEARCH = 100
_PICTURE_SECONDS = 3600


@login_not_required
@require_GET
def manual_page(request: HttpRequest, path: str = pages.INDEX) -> HttpResponse:
    if path not in pages.files():
        raise Http404
    if path.endswith(".png"):
        picture = HttpResponse(pages.files()[path].read_bytes(), content_type="image/png")
        patch_cache_control(picture, max_age=_PICTURE_SECONDS)
        return picture
    return render(request, "manual/page.html", {"page": pages.page(path)})


@login_not_required
@require_GET
def manual_search(request: HttpRequest) -> HttpResponse:
    query = request.GET.get("q", "")[:_LONGEST_SEARCH]
    return render(request, "manual/search.html", {"query": query, "hits": search(query)})
