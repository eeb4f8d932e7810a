from django.urls import path

from studies.operations.api import ServerView

urlpatterns = [path("server/", ServerView.as_view(), name="server")]
