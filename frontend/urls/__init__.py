from pkgutil import iter_modules

from django.urls import include, path

urlpatterns = [path("", include(f"{__name__}.{area.name}")) for area in iter_modules(__path__)]
