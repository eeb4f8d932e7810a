from django.urls import path

from frontend.views import records, sample_sets, sample_upload
from studies.models import SampleSet

urlpatterns = [
    path("sample-sets/", sample_sets.sample_set_list, name="sample-sets"),
    path("sample-sets/upload/", sample_upload.upload, name="sample-set-upload"),
    path("sample-sets/upload/<slug:key>/", sample_upload.columns, name="sample-set-columns"),
    path("sample-sets/<int:pk>/", sample_sets.sample_set_page, name="sample-set"),
    path("sample-sets/<int:pk>/again/", sample_upload.again, name="sample-set-again"),
    path("sample-sets/<int:pk>/attributes/", sample_sets.attributes, name="sample-set-attributes"),
    path("sample-sets/<int:pk>/figures/<slug:name>.json", sample_sets.figure, name="sample-set-figure"),
    path("sample-sets/<int:pk>/progress/", records.progress, {"model": SampleSet}, name="sample-set-progress"),
    path("sample-sets/<int:pk>/delete/", records.delete, {"model": SampleSet}, name="sample-set-delete"),
    path("models/<int:pk>/samples/", sample_sets.node_samples, name="model-samples"),
    path("models/<int:pk>/samples/<int:node>/", sample_sets.node_rows, name="model-sample-rows"),
]
