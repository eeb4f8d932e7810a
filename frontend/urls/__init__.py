from django.urls import include, path

urlpatterns = [
    path("", include(f"frontend.urls.{area}")) for area in ("studies", "outages", "registry", "monitors", "people")
]
