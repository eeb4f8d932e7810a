from django import template

from frontend.manual import pages
from frontend.manual.guides import guide_of

register = template.Library()


@register.simple_tag(takes_context=True)
def page_guide(context: template.Context) -> pages.Page | None:
    """An error page may be drawn with no request, or with no route."""
    route = getattr(context.get("request"), "resolver_match", None)
    path = guide_of(route.view_name, route.kwargs, context) if route else None
    return pages.page(path) if path and path in pages.files() else None
