from django.urls import path

from frontend.views import assess

urlpatterns = [
    path("models/<int:pk>/assess/", assess.assess_page, name="model-assess"),
    path("assess/<path:reference>/", assess.assess_page, name="assess"),
]
