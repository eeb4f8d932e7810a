from django.urls import include, path
from rest_framework.routers import SimpleRouter

from studies.api.networks import NetworkViewSet
from studies.api.studies import SampleSetViewSet, StudyViewSet

app_name = "api"

router = SimpleRouter()
router.register("networks", NetworkViewSet, "network")
router.register("studies", StudyViewSet, "study")
router.register("sample-sets", SampleSetViewSet, "sample-set")

urlpatterns = [
    *router.urls,
    path("", include("studies.api.curves")),
    path("", include("studies.api.people")),
    path("", include("studies.outages.urls")),
    path("", include("studies.registry.urls")),
    path("", include("studies.monitors.urls")),
    path("networks/<int:pk>/tables/<slug:name>.csv", NetworkViewSet.as_view({"get": "table"}), name="network-table"),
    path("networks/<int:pk>/case.<slug:extension>", NetworkViewSet.as_view({"get": "case"}), name="network-case"),
    path("studies/<int:pk>/tables/<slug:name>.csv", StudyViewSet.as_view({"get": "table"}), name="study-table"),
    path("sample-sets/<int:pk>/samples.csv", SampleSetViewSet.as_view({"get": "samples"}), name="sample-set-samples"),
]
