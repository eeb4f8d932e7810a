"""`gridlore serve`: the web server on a thread, and the supervisor beside it. `gridlore worker` has only the latter."""

import gc
import signal
import sys
import threading
from importlib import import_module

import waitress
from django.conf import settings
from django.core.wsgi import get_wsgi_application

from frontend.views.people.accounts import sign_in_path
from studies.people.accounts import first_user
from webapp.celery import prepare_broker
from webapp.lanes import Lanes
from webapp.processes import WorkerProcess
from webapp.supervisor import Supervisor

_EVERY_ADDRESS = ("0.0.0.0", "::")  # noqa: S104
_MOST_IN_MEMORY = 32 * 2**20
# A call gives up the GIL at each query. By default it would then wait 5 ms for a thread that is drawing a page.
_SWITCH_SECONDS = 0.0005


def _proxy_options() -> dict[str, str]:
    if not settings.PROXY_ADDRESS:
        return {}
    return {"trusted_proxy": settings.PROXY_ADDRESS, "trusted_proxy_headers": "x-forwarded-for x-forwarded-proto"}


def _stop_on_signal() -> threading.Event:
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    return stopping


def work(workers: list[WorkerProcess]) -> None:
    stopping = _stop_on_signal()
    supervisor = Supervisor(workers)
    prepare_broker()
    supervisor.begin()
    supervisor.run(stopping)


def serve(host: str, port: int, workers: list[WorkerProcess], *, examples: bool) -> None:
    stopping = _stop_on_signal()
    supervisor = Supervisor(workers)
    settings.EXAMPLES = examples
    shown = "localhost" if host in _EVERY_ADDRESS else f"[{host}]" if ":" in host else host
    settings.ALLOWED_HOSTS.append(shown)
    try:
        # A body a little over the limit gets the application's message; one far over it is not read at all.
        limit = max(settings.MAX_UPLOAD_BYTES, settings.MAX_SAMPLE_UPLOAD_BYTES) * 5 // 4
        server = waitress.create_server(
            get_wsgi_application(),
            host=host,
            port=port,
            _dispatcher=Lanes(),
            max_request_body_size=limit,
            # A browser keeps up to six connections open, so the default of 100 would serve 16 people.
            connection_limit=900,
            asyncore_use_poll=True,
            # A short batch of snapshots and its answer stay in memory, and a long one is read in large pieces.
            recv_bytes=2**20,
            inbuf_overflow=_MOST_IN_MEMORY,
            outbuf_overflow=_MOST_IN_MEMORY,
            **_proxy_options(),
        )
    except (OSError, ValueError) as error:
        raise SystemExit(f"Cannot listen on {shown}:{port}: {error}. Choose another with --host or --port.") from None

    prepare_broker()
    supervisor.begin()
    import_module(settings.ROOT_URLCONF)
    # What is loaded by now stays. Looking through it for garbage would hold up a request for half a second.
    gc.freeze()
    sys.setswitchinterval(_SWITCH_SECONDS)
    user = first_user()
    threading.Thread(target=server.run, daemon=True).start()
    address = f"http://{shown}:{port}"
    print(f"Gridlore is at {address}/ with its data in {settings.DATA_DIR}. Ctrl-C stops it.", flush=True)
    if user.needs_password:
        print(f"Sign in as {user} with this one-time link:\n\n    {address}{sign_in_path(user)}\n", flush=True)
    supervisor.run(stopping)
