from django.urls import path

from studies.api.assess import AssessViewSet

urlpatterns = [
    path("models/<int:pk>/assess/", AssessViewSet.as_view({"post": "assess"}), name="model-assess"),
    path("assess/", AssessViewSet.as_view({"post": "assess_by_name"}), name="assess"),
]
