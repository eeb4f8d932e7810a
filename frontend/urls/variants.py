from django.urls import path

from frontend.views import variants

urlpatterns = [
    path("networks/<int:pk>/new-variant/", variants.new_variant, name="variant-new"),
    path("studies/<int:pk>/run-again/", variants.run_elsewhere, name="study-run-again"),
]
