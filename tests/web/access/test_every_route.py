"""Each module here lists in ROUTES the routes that it puts through every kind of caller."""

from importlib import import_module
from pathlib import Path

from django.urls import URLResolver, get_resolver


def route_names(patterns, prefix=""):
    for pattern in patterns:
        if isinstance(pattern, URLResolver):
            yield from route_names(pattern.url_patterns, f"{pattern.namespace}:" if pattern.namespace else prefix)
        else:
            yield prefix + pattern.name


def test_no_route_is_left_out():
    modules = [import_module(f"{__package__}.{path.stem}") for path in Path(__file__).parent.glob("test_*.py")]
    assert set(route_names(get_resolver().url_patterns)) == {
        name for module in modules for name in vars(module).get("ROUTES", ())
    }
