from django.urls import path

from frontend.views import dynamics

urlpatterns = [
    path("networks/<int:pk>/dynamics/", dynamics.card, name="network-dynamics"),
    path("networks/<int:pk>/dynamics/add/", dynamics.add, name="dynamic-data-add"),
    path("dynamic-data/<int:pk>/delete/", dynamics.delete, name="dynamic-data-delete"),
]
