from django.urls import path
from rest_framework.routers import SimpleRouter

from studies.audits.api import AuditViewSet

router = SimpleRouter()
router.register("audits", AuditViewSet, "model-audit")

urlpatterns = [
    *router.urls,
    path("models/<int:pk>/audit/", AuditViewSet.as_view({"post": "start"}), name="model-audit-start"),
]
