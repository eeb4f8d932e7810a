from django.urls import path
from rest_framework.routers import SimpleRouter

from studies.api.models import ModelViewSet, export_view
from studies.registry.api import HistoryViewSet, PromotionViewSet, RegisteredModelViewSet, VersionViewSet
from studies.registry.exports import EXPORTS

router = SimpleRouter()
router.register("models", ModelViewSet, "model")
router.register("registered-models", RegisteredModelViewSet, "registered")
router.register("versions", VersionViewSet, "version")
router.register("promotions", PromotionViewSet, "promotion")
router.register("production-changes", HistoryViewSet, "production-change")

urlpatterns = [
    *router.urls,
    path("versions/<int:pk>/compare/<int:new>/", VersionViewSet.as_view({"get": "compare"}), name="version-compare"),
    *(path(f"models/<int:pk>/{name}", export_view(name), name=f"model-{name}") for name in EXPORTS),
]
