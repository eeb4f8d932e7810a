from django.urls import path

from frontend.views import curves

urlpatterns = [
    path("studies/<int:pk>/outage/", curves.outage, name="study-outage"),
    path("studies/<int:pk>/weak-buses/", curves.weak_buses, name="study-weak-buses"),
]
