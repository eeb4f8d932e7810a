from django.urls import path
from rest_framework.routers import SimpleRouter

from studies.runs.api import StudyViewSet
from studies.runs.curves_api import CurveViewSet
from studies.runs.meters_api import MetersViewSet
from studies.runs.results_api import StudyResultsViewSet

router = SimpleRouter()
router.register("studies", StudyViewSet, "study")

urlpatterns = [
    *router.urls,
    path("studies/<int:pk>/tables/<slug:name>.csv", StudyViewSet.as_view({"get": "table"}), name="study-table"),
    path(
        "studies/<int:pk>/critical-case.<slug:extension>",
        CurveViewSet.as_view({"get": "critical_case"}),
        name="study-critical-case",
    ),
    path("studies/<int:pk>/curve/<slug:name>.csv", CurveViewSet.as_view({"get": "table"}), name="study-curve"),
    path("studies/<int:pk>/metered-points.csv", MetersViewSet.as_view({"get": "points"}), name="study-meters"),
    *(
        path(f"studies/<int:pk>/{address}", StudyResultsViewSet.as_view({"get": action}), name=f"study-{name}")
        for address, action, name in (
            ("workbook.xlsx", "workbook", "workbook"),
            ("compare/<int:after>/", "comparison", "comparison"),
            ("compare/<int:after>/margins.csv", "comparison_table", "comparison-csv"),
            ("compare/<int:after>/results.csv", "side_by_side", "side-by-side"),
        )
    ),
]
