"""PostgreSQL and Redis as processes of the tests' own, on loopback, each with its own port and folder."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest
import redis

from tests.live import free_port, wait_for

PASSWORD = "only-for-tests"
# Set by `TEST_BACKENDS=server pytest ...`, which runs the same tests on PostgreSQL and Redis.
WANTED = os.environ.get("TEST_BACKENDS") == "server"


def missing(reason):
    """CI installs every program, so there a test fails where it would skip."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    return shutil.which(name) or (debian[-1] if debian else missing(f"needs {name} on the PATH"))


class Backend:
    def __enter__(self):
        self.port, self.folder = free_port(), tempfile.mkdtemp(prefix="gridlore-backend-")
        try:
            self.prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if hasattr(self, "process"):
            self.crash()
        shutil.rmtree(self.folder)

    def prepare(self):
        pass

    def launch(self, *command, **options):
        self.process = subprocess.Popen(
            command, cwd=self.folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
        )
        wait_for(self.answers, 60)


class Postgres(Backend):
    user = "nobody" if os.name == "posix" and os.geteuid() == 0 else None  # It refuses to run as root.

    def prepare(self):
        if self.user:
            shutil.chown(self.folder, self.user)
        command = [
            program("initdb"),
            "-D",
            "data",
            "-U",
            "gridlore",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-locale",
            "--no-sync",
        ]
        subprocess.run(command, cwd=self.folder, user=self.user, check=True, capture_output=True)

    def start(self):
        self.launch(
            program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", user=self.user
        )

    def crash(self):
        """An immediate shutdown, after which it has to recover from its log."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def url(self, name):
        return f"postgres://gridlore:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def answers(self):
        try:
            psycopg.connect(self.url("postgres")).close()
        except psycopg.OperationalError:
            return False
        return True

    def new_database(self, name="gridlore"):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)


class Redis(Backend):
    def __init__(self, options=("--save", "", "--requirepass", PASSWORD)):
        self.options = options

    @property
    def url(self):
        return f"redis://:{PASSWORD}@127.0.0.1:{self.port}/0"

    def start(self):
        self.launch(program("redis-server"), *self.options, "--bind", "127.0.0.1", "--port", str(self.port))

    def crash(self):
        self.process.kill()
        self.process.wait()

    def client(self):
        return redis.Redis.from_url(self.url, retry=None)

    def answers(self):
        try:
            with self.client() as client:
                return client.ping()
        except redis.ConnectionError:
            return False


def chosen_backends(stack):
    """The variables that select them, if they are wanted. They stop when the stack closes."""
    return team_backends(stack) if WANTED else {}


def team_backends(stack):
    database, broker = stack.enter_context(Postgres()), stack.enter_context(Redis())
    return {"GRIDLORE_DATABASE_URL": database.new_database(), "GRIDLORE_BROKER_URL": broker.url}
