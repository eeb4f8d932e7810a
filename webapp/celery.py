"""The Celery app, on Redis or on the embedded broker: kombu's SQLAlchemy transport with a SQLite file of its own."""

import sqlite3
from contextlib import closing

from celery import Celery
from django.conf import settings

app = Celery("gridlore")
app.set_default()
app.conf.update(
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    task_ignore_result=True,
    # A lost message costs two seconds, until the sweeper sends another. No request should wait longer to send one.
    task_publish_retry_policy={"max_retries": 1, "interval_start": 0},
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_prefetch_multiplier=1,
)
if settings.BROKER_URL:
    app.conf.broker_url = settings.BROKER_URL
    app.conf.broker_transport_options = {"socket_connect_timeout": 1, "socket_timeout": 5, "socket_keepalive": True}
else:
    app.conf.broker_url = f"sqla+sqlite:///{settings.BROKER_FILE}"
    app.conf.broker_transport_options = {"connect_args": {"timeout": 30}}


def poll_briskly() -> None:
    """The embedded transport hands its options to SQLAlchemy, so this one can only be set on the class."""
    if not settings.BROKER_URL:
        from kombu.transport.sqlalchemy import Transport

        Transport.polling_interval = 0.05


def prepare_broker() -> None:
    """Create the embedded broker's tables and queue before several processes race to."""
    if settings.BROKER_URL:
        return
    with closing(sqlite3.connect(settings.BROKER_FILE, timeout=30)) as database:
        database.execute("PRAGMA journal_mode=WAL")
    with app.connection_for_write() as connection:
        app.amqp.queues[app.conf.task_default_queue](connection.default_channel).declare()


def tidy_broker() -> None:
    """The embedded transport never deletes the messages that it has delivered."""
    if not settings.BROKER_URL:
        with closing(sqlite3.connect(settings.BROKER_FILE, timeout=30)) as database, database:
            database.execute("DELETE FROM kombu_message WHERE NOT visible")
