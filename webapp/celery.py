"""The Celery app, on the embedded broker: kombu's SQLAlchemy transport with a SQLite file of its own."""

import sqlite3
from contextlib import closing

from celery import Celery
from django.conf import settings
from kombu.transport.sqlalchemy import Transport

# The transport hands its options to SQLAlchemy, so this one can only be set on the class.
Transport.polling_interval = 0.05

app = Celery("gridlore")
app.set_default()
app.conf.update(
    broker_url=f"sqla+sqlite:///{settings.BROKER_FILE}",
    broker_transport_options={"connect_args": {"timeout": 30}},
    broker_connection_retry_on_startup=True,
    task_ignore_result=True,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_prefetch_multiplier=1,
)


def prepare_broker() -> None:
    """Create the broker's tables and queue before several processes race to."""
    with closing(sqlite3.connect(settings.BROKER_FILE, timeout=30)) as database:
        database.execute("PRAGMA journal_mode=WAL")
    with app.connection_for_write() as connection:
        app.amqp.queues[app.conf.task_default_queue](connection.default_channel).declare()


def tidy_broker() -> None:
    """The transport never deletes the messages that it has delivered."""
    with closing(sqlite3.connect(settings.BROKER_FILE, timeout=30)) as database, database:
        database.execute("DELETE FROM kombu_message WHERE NOT visible")
