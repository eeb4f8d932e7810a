from importlib import import_module

from django.apps import AppConfig

# Importing these registers the jobs' pipelines and hooks.
_JOB_MODULES = (
    "networks.services",
    "samples.services",
    "kinds",
    "runs.services",
    "audits.kind",
    "variants.services",
    "jobs.errands",
    "live_cases.tracing",
)


class WebappConfig(AppConfig):
    name = "webapp"

    def ready(self) -> None:
        import_module("webapp.celery")  # Makes ours the app that messages are sent through.
        for name in _JOB_MODULES:
            import_module(f"studies.{name}")
        import_module("frontend.views.runs.figures")  # It has a hook too.
