from django.urls import path

from frontend.views import home, networks, records
from frontend.views.runs import figures, form, pages
from studies.models import Network, SampleSet, Study

urlpatterns = [
    path("", home.home, name="home"),
    path("networks/", networks.network_list, name="networks"),
    path("networks/upload/", networks.upload, name="network-upload"),
    path("networks/<int:pk>/", networks.network_page, name="network"),
    path("networks/<int:pk>/master/", networks.master, name="network-master"),
    path("networks/<int:pk>/diagram.json", networks.diagram, name="network-diagram"),
    path("networks/<int:pk>/new-study/<slug:kind>/", form.new_study, name="study-new"),
    path("sample-sets/<int:pk>/new-study/<slug:kind>/", form.new_study, {"model": SampleSet}, name="samples-study-new"),
    path("studies/", pages.study_list, name="studies"),
    path("studies/<int:pk>/", pages.study_page, name="study"),
    path("studies/<int:pk>/cancel/", pages.cancel, name="study-cancel"),
    path("studies/<int:pk>/figures/<slug:name>.json", figures.figure, name="study-figure"),
]
for prefix, name, model in (("networks", "network", Network), ("studies", "study", Study)):
    urlpatterns += [
        path(f"{prefix}/<int:pk>/progress/", records.progress, {"model": model}, name=f"{name}-progress"),
        path(f"{prefix}/<int:pk>/tables/<slug:name>/", records.table, {"model": model}, name=f"{name}-table"),
        path(f"{prefix}/<int:pk>/delete/", records.delete, {"model": model}, name=f"{name}-delete"),
    ]
