from django.apps import AppConfig


class MonitorsConfig(AppConfig):
    name = "studies.monitors"

    def ready(self) -> None:
        # Models cannot be imported until every app has loaded.
        from studies.monitors.followers import following
        from studies.registry.followers import FINDERS

        if following not in FINDERS:
            FINDERS.append(following)
