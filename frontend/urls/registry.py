from django.urls import path

from frontend.views.registry import forms, models, pages, steps
from studies.registry import production
from studies.registry.production import Action

urlpatterns = [
    path("models/", models.model_list, name="models"),
    path("models/<int:pk>/", models.model_page, name="model"),
    path("models/<int:pk>/figures/<slug:name>.json", models.figure, name="model-figure"),
    path("models/<int:pk>/confusion.json", models.confusion, name="model-confusion"),
    path("models/<int:pk>/rules/", models.rules, name="model-rules"),
    path("models/<int:pk>/guide/", models.guide, name="model-guide"),
    path("api/v1/models/<int:pk>/guide.html", models.GuideViewSet.as_view({"get": "guide"}), name="model-guide-api"),
    path("models/<int:pk>/register/", forms.register, name="model-register"),
    path("registry/", pages.registry, name="registry"),
    path("registry/import/", forms.import_file, name="registry-import"),
    path("registry/compare/", pages.comparison, name="version-compare"),
    path("registry/<int:pk>/", pages.registered_page, name="registered"),
    path("registry/<int:pk>/describe/", forms.describe, name="registered-describe"),
    path("registry/<int:pk>/rollback/", steps.step_back, {"action": Action.ROLLED_BACK}, name="registered-rollback"),
    path("registry/<int:pk>/retire/", steps.step_back, {"action": Action.RETIRED}, name="registered-retire"),
    path("registry/<int:pk>/publish/", steps.publish, {"published": True}, name="registered-publish"),
    path("registry/<int:pk>/unpublish/", steps.publish, {"published": False}, name="registered-unpublish"),
    path("registry/<int:pk>/delete/", forms.delete_registered, name="registered-delete"),
    path("registry/versions/<int:pk>/request/", forms.request_promotion, name="version-request"),
    path("registry/versions/<int:pk>/notes/", forms.edit_notes, name="version-notes"),
    path("registry/versions/<int:pk>/run-again/", forms.run_again, name="version-run-again"),
    path("registry/versions/<int:pk>/delete/", forms.delete_version, name="version-delete"),
    *(
        path(f"registry/requests/<int:pk>/{name}/", forms.decide, {"operation": operation}, name=f"promotion-{name}")
        for name, operation in {
            "approve": production.approve,
            "reject": production.reject,
            "withdraw": production.withdraw,
        }.items()
    ),
]
