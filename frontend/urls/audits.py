from django.urls import path

from frontend.views import audits

urlpatterns = [path("models/<int:pk>/audit/", audits.start, name="model-audit")]
