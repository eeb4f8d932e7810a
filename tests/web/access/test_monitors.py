"""The routes of monitors and replays. Any member may look, and planners may change."""

from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from tests.small_model import NORMAL, V1
from tests.web.access.callers import Callers
from tests.web.monitors.conftest import put_in_production

LISTS = {"monitors", "api:monitor-list", "api:replay-list"}
READS = {"monitor", "monitor-history", "api:monitor-detail", "api:monitor-snapshots"}
READS |= {"replay", "api:replay-detail", "api:replay-steps"}
ROUTES = {*LISTS, *READS, "monitor-new", "monitor-settings", "monitor-replay", "monitor-delete", "replay-delete"}


def test_each_route_admits_only_those_it_should(ada):
    put_in_production(ada)
    callers, settings = Callers(), {"name": "Secret", "model": "North/volts@production"}
    ids = {"monitor": ada.send("monitors/", settings).json()["id"]}

    def series():
        return {
            "monitor": ids["monitor"],
            "file": SimpleUploadedFile("Secret.csv", f"time,{V1}\n2020-01-01,1".encode()),
        }

    def url(name):
        return reverse(name, args=[ids[name.removeprefix("api:").partition("-")[0]]])

    ids["replay"] = ada.post(reverse("api:replay-list"), series()).json()["id"]
    for name in READS:
        callers.check("get", url(name))
    for name in LISTS:
        callers.check("get", reverse(name), outsider=200)
        assert ["Secret" in caller.get(reverse(name)).text for caller in (ada, callers.outsider)] == [True, False]
    callers.check("get", reverse("monitor-new"), outsider=200)
    for method, address, body, ok in (
        ("get", url("monitor-settings"), None, 200),
        ("post", url("monitor-settings"), settings, 302),
        ("post", reverse("monitor-new"), settings, 302),
        ("post", url("monitor-replay"), series, 302),
        ("post", url("monitor-delete"), None, 302),
        ("post", url("replay-delete"), None, 302),
        ("post", reverse("api:monitor-list"), settings, 201),
        ("patch", url("api:monitor-detail"), {"keep_days": 1}, 200),
        ("delete", url("api:monitor-detail"), None, 204),
        ("delete", url("api:replay-detail"), None, 204),
        ("post", url("api:monitor-snapshots"), {"snapshots": [{"time": "2020-01-01", "values": NORMAL}]}, 201),
    ):
        callers.check(method, address, body, least="planner", ok=ok)
    callers.check("post", reverse("api:replay-list"), series, least="planner", ok=201, format="multipart")
