from django.urls import path

from frontend.views import manual

urlpatterns = [
    path("manual/", manual.manual_page, name="manual"),
    path("manual/search/", manual.manual_search, name="manual-search"),
    path("manual/<path:path>", manual.manual_page, name="manual-page"),
]
