"""A real server's alarms reach a receiver on loopback, across the receiver's outage and a kill of the server."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import httpx
import psutil

from tests.backends import chosen_backends
from tests.cases import case_path
from tests.live import Api, Server, wait_for
from tests.receiver import Receiver
from tests.small_model import ALERT, EMERGENCY, NORMAL, model_file


def wait_until_serving(server):
    """Monitors need no worker."""

    def answers():
        assert server.process.poll() is None, server.log.read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"{server.url}/healthz", trust_env=False)

    wait_for(answers, pause=0.2)


def kill(server):
    for process in [*psutil.Process(server.process.pid).children(), server.process]:
        process.kill()
    server.process.wait()


def test_a_receiver_gets_each_alarm_across_its_outage_and_our_restart(tmp_path):
    with ExitStack() as stack:
        receiver = stack.enter_context(Receiver())
        settings = chosen_backends(stack) | {"GRIDLORE_WEBHOOK_HOSTS": receiver.host}
        server = Server(tmp_path, "--workers", "1", "--no-examples", settings=settings)
        stack.push(server)
        wait_until_serving(server)
        api = Api(server.url, server.gridlore("token", "ada", "--team", "North", "--role", "approver").strip())

        def create(path, **options):
            response = api.post(path, **options)
            assert response.is_success, response.text
            return response.json()

        def post(*states):
            for values in states:
                create(f"{monitor}snapshots/", json={"snapshots": [{"time": time.time(), "values": values}]})

        file = ("model.json", model_file(tmp_path))
        version = create("versions/import/", files={"file": file}, data={"name": "volts"})
        create(f"promotions/{create('promotions/', json={'version': version['id']})['id']}/approve/", json={})
        made = create("monitors/", json={"name": "North", "model": "volts", "hold_off_s": 0, "stale_after_s": 600})
        monitor = f"monitors/{made['id']}/"
        webhook = create("webhooks/", json={"monitor": made["id"], "url": receiver.url})
        post(NORMAL, ALERT)
        wait_for(lambda: len(receiver.states) == 2, 30)

        # Cases that arrive together lock the same rows. These are too old to change the state.
        case = {"files": {"file": ("now.m", case_path("case14").read_bytes())}, "data": {"time": "2020-01-01 00:00"}}
        with ThreadPoolExecutor(4) as senders:
            list(senders.map(lambda _: create(f"{monitor}cases/", **case), range(16)))

        # The receiver is down, and comes back.
        receiver.stop()
        post(EMERGENCY, NORMAL)
        wait_for(lambda: api.read(f"webhooks/{webhook['id']}/")["error"], 30)
        receiver.start()
        wait_for(lambda: not api.read(f"webhooks/{webhook['id']}/")["waiting"], 40)

        # It is down again, and the server is killed with alarms waiting. The feed never comes back.
        receiver.stop()
        post(ALERT, EMERGENCY)
        wait_for(lambda: api.read(f"webhooks/{webhook['id']}/")["error"], 30)
        api.patch(monitor, json={"stale_after_s": 3}).raise_for_status()
        kill(server)
        receiver.start()
        server.start()
        wait_for(lambda: len(receiver.states) >= 7, 90)

    assert receiver.states == ["clear", "alert", "severe", "clear", "alert", "severe", "stale"]
    assert [body["data"]["sequence"] for body in receiver.taken] == list(range(1, 8))
    assert receiver.signed_with(webhook["secret"]) == [True] * 7
    assert webhook["secret"][6:] not in server.log.read_text()
