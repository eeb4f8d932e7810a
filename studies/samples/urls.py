from django.urls import path
from rest_framework.routers import SimpleRouter

from studies.samples.api import SampleSetViewSet

router = SimpleRouter()
router.register("sample-sets", SampleSetViewSet, "sample-set")

urlpatterns = [
    *router.urls,
    path("sample-sets/<int:pk>/samples.csv", SampleSetViewSet.as_view({"get": "samples"}), name="sample-set-samples"),
    path(
        "sample-sets/<int:pk>/samples.parquet", SampleSetViewSet.as_view({"get": "parquet"}), name="sample-set-parquet"
    ),
]
