from django.urls import path

from frontend.views import operations, studies

urlpatterns = [
    path("server/", operations.server, name="server"),
    path("studies/<int:pk>/resume/", studies.resume, name="study-resume"),
]
