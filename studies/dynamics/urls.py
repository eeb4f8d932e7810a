from django.urls import path
from rest_framework.routers import SimpleRouter

from studies.dynamics.api import DynamicFileViewSet, NetworkDynamicsViewSet

router = SimpleRouter()
router.register("dynamic-data", DynamicFileViewSet, "dynamic-data")

urlpatterns = [
    *router.urls,
    path("networks/<int:pk>/dynamics/", NetworkDynamicsViewSet.as_view({"get": "dynamics"}), name="network-dynamics"),
]
