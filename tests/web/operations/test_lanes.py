from threading import Event
from types import SimpleNamespace

from webapp.lanes import Lanes


def channel(command, path, service):
    request = SimpleNamespace(error=None, command=command, path=path)
    return SimpleNamespace(requests=[request], service=service, cancel=lambda: None)


def test_neither_lane_waits_for_the_others_long_requests():
    page, post = ("GET", "/studies/1/"), ("POST", "/api/v1/monitors/1/snapshots/")
    for slow, quick in ((page, post), (post, page)):
        lanes, ended, served = Lanes(), Event(), Event()
        for _ in range(50):
            lanes.add_task(channel(*slow, ended.wait))
        lanes.add_task(channel(*quick, served.set))
        was_served = served.wait(30)
        ended.set()
        lanes.shutdown()
        assert was_served
