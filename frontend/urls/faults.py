from django.urls import path

from frontend.views import faults

urlpatterns = [
    path("faults/", faults.all_events, name="fault-events"),
    path("faults/<int:pk>/", faults.event_page, name="fault-event"),
    path("faults/<int:pk>/confirm/", faults.confirm, name="fault-event-confirm"),
    path("faults/<int:pk>/describe/", faults.describe, name="fault-event-describe"),
    path("faults/<int:pk>/again/", faults.locate_again, name="fault-event-again"),
    path("faults/<int:pk>/delete/", faults.delete, name="fault-event-delete"),
    path("faults/<int:pk>/<slug:name>.json", faults.figure, name="fault-event-figure"),
    path("models/<int:pk>/locate/", faults.new_event, name="fault-event-new"),
    path("models/<int:pk>/simulate-fault/", faults.simulate, name="fault-event-simulate"),
    path("models/<int:pk>/fault-map.json", faults.locator_map, name="locator-map"),
]
