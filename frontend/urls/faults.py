from django.urls import path

from frontend.views import fault_events

urlpatterns = [
    path("faults/", fault_events.all_events, name="fault-events"),
    path("faults/<int:pk>/", fault_events.event_page, name="fault-event"),
    path("faults/<int:pk>/confirm/", fault_events.confirm, name="fault-event-confirm"),
    path("faults/<int:pk>/again/", fault_events.locate_again, name="fault-event-again"),
    path("faults/<int:pk>/delete/", fault_events.delete, name="fault-event-delete"),
    path("faults/<int:pk>/<slug:name>.json", fault_events.figure, name="fault-event-figure"),
    path("models/<int:pk>/locate/", fault_events.new_event, name="fault-event-new"),
    path("models/<int:pk>/simulate-fault/", fault_events.simulate, name="fault-event-simulate"),
    path("models/<int:pk>/fault-map.json", fault_events.locator_map, name="locator-map"),
]
