from django.urls import path

from frontend.views import models

urlpatterns = [
    path("models/", models.model_list, name="models"),
    path("models/<int:pk>/", models.model_page, name="model"),
    path("models/<int:pk>/tree.json", models.tree, name="model-tree"),
    path("models/<int:pk>/confusion.json", models.confusion, name="model-confusion"),
]
