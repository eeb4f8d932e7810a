from django.urls import path

from frontend.views import contingency_lists, study_comparison

urlpatterns = [
    path("contingency-lists/", contingency_lists.all_lists, name="contingency-lists"),
    path("contingency-lists/<int:pk>/", contingency_lists.list_page, name="contingency-list"),
    path("contingency-lists/<int:pk>/outages/", contingency_lists.table, name="contingency-list-table"),
    path("contingency-lists/<int:pk>/edit/", contingency_lists.edit, name="contingency-list-edit"),
    path("contingency-lists/<int:pk>/delete/", contingency_lists.delete, name="contingency-list-delete"),
    path("networks/<int:pk>/new-list/", contingency_lists.new_list, name="contingency-list-new"),
    path("studies/<int:pk>/compare/", study_comparison.choose, name="study-compare"),
    path("studies/<int:pk>/compare/<int:after>/", study_comparison.page, name="study-comparison"),
    path("studies/<int:pk>/compare/<int:after>/margins/", study_comparison.table, name="study-comparison-table"),
    path(
        "studies/<int:pk>/compare/<int:after>/<slug:name>.json", study_comparison.figure, name="study-comparison-figure"
    ),
]
