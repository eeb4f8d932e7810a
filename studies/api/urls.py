from django.urls import path
from rest_framework.routers import SimpleRouter

from studies.api.views import ModelViewSet, NetworkViewSet, SampleSetViewSet, StudyViewSet

app_name = "api"

router = SimpleRouter()
router.register("networks", NetworkViewSet, "network")
router.register("studies", StudyViewSet, "study")
router.register("sample-sets", SampleSetViewSet, "sample-set")
router.register("models", ModelViewSet, "model")

urlpatterns = [
    *router.urls,
    path("networks/<int:pk>/tables/<slug:name>.csv", NetworkViewSet.as_view({"get": "table"}), name="network-table"),
    path("studies/<int:pk>/tables/<slug:name>.csv", StudyViewSet.as_view({"get": "table"}), name="study-table"),
    path("sample-sets/<int:pk>/samples.csv", SampleSetViewSet.as_view({"get": "samples"}), name="sample-set-samples"),
]
