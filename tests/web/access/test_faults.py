"""The routes of fault events and of a locator's maps."""

from django.urls import reverse

from tests.records import record_files
from tests.web.access.callers import Callers
from tests.web.faults import LINE, add_event, as_uploads, known_fault, stored_locator

LISTS = {"fault-events", "api:fault-event-list", "api:fault-event-hit-rate"}
OF_MODEL, OF_EVENT = {"fault-event-new", "locator-map"}, {"fault-event", "api:fault-event-detail"}
DEEDS = {"fault-event-confirm", "fault-event-describe", "fault-event-again", "fault-event-delete"}
ROUTES = {*LISTS, *OF_MODEL, *OF_EVENT, *DEEDS, "fault-event-figure", "fault-event-simulate", "api:fault-event-record"}


def test_each_route_admits_only_those_it_should(ada):
    model, callers, fault = stored_locator(ada), Callers(), known_fault()
    event = add_event(ada, model.pk, name="Secret event")["id"]
    urls = {name: reverse(name, args=[model.pk if name in OF_MODEL else event]) for name in OF_MODEL | OF_EVENT | DEEDS}
    for url in [*(urls[name] for name in OF_MODEL | OF_EVENT), reverse("fault-event-figure", args=[event, "map"])]:
        callers.check("get", url)
    recorded = ada.post("/api/v1/fault-events/", {"model": model.pk, "file": as_uploads(record_files(fault))}).json()
    callers.check("get", reverse("api:fault-event-record", args=[recorded["id"]]))
    for url in map(reverse, LISTS):
        callers.check("get", url, outsider=200)
        assert "Secret" not in callers.outsider.get(url).text
    for method, url, body, ok in (
        ("post", reverse("api:fault-event-list"), {"model": model.pk, "measurements": fault}, 201),
        ("patch", urls["api:fault-event-detail"], {"confirmed_line": LINE}, 200),
        ("delete", urls["api:fault-event-detail"], None, 204),
        ("post", urls["fault-event-new"], fault, 302),
        ("post", reverse("fault-event-simulate", args=[model.pk]), {}, 400),  # This locator has no feeder.
        *(("post", urls[name], {}, 302) for name in DEEDS),
    ):
        callers.check(method, url, body, least="planner", ok=ok)

    type(model).objects.update(published=True)
    page = callers.outsider.get(model.get_absolute_url())
    assert (page.status_code, "Secret event" in page.text) == (200, False)
    assert {callers.outsider.get(urls[name]).status_code for name in OF_MODEL} == {404}
    assert callers.outsider.send("fault-events/", {"model": model.pk, "measurements": fault}).status_code == 403
