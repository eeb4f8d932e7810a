"""The database and the file store that the GRIDLORE_* variables choose."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from environ import Env

from webapp import environment


def _require(package: str, variable: str) -> None:
    if find_spec(package) is None:
        raise ImproperlyConfigured(f"GRIDLORE_{variable} needs the extra `server`: pip install 'gridlore[server]'.")


def database(folder: Path) -> dict[str, Any]:
    if not (url := environment.text("DATABASE_URL")):
        return {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": folder / "gridlore.sqlite3",
            "CONN_MAX_AGE": None,
            # With Django's defaults, concurrent writers fail with "database is locked".
            "OPTIONS": {"transaction_mode": "IMMEDIATE", "timeout": 30, "init_command": "PRAGMA journal_mode=WAL"},
        }
    if not url.startswith(("postgres://", "postgresql://")):
        raise ImproperlyConfigured("GRIDLORE_DATABASE_URL must begin with postgres://.")
    _require("psycopg", "DATABASE_URL")
    given: dict[str, Any] = Env.db_url_config(url)
    # Without these, a server that has vanished holds a request or a worker for a quarter of an hour.
    options = {"connect_timeout": 10, "keepalives_idle": 30, "tcp_user_timeout": 60_000} | given.get("OPTIONS", {})
    return given | {"ENGINE": "webapp.postgres", "CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True, "OPTIONS": options}


def broker_url() -> str:
    """Empty for the embedded broker."""
    if url := environment.text("BROKER_URL"):
        if not url.startswith(("redis://", "rediss://")):
            raise ImproperlyConfigured("GRIDLORE_BROKER_URL must begin with redis:// or rediss://.")
        _require("redis", "BROKER_URL")
    return url


def file_store() -> dict[str, Any]:
    if not (bucket := environment.text("S3_BUCKET")):
        return {"BACKEND": "webapp.disk.DurableStorage"}
    _require("storages", "S3_BUCKET")
    options = {
        "bucket_name": bucket,
        "location": environment.text("S3_PREFIX"),
        "endpoint_url": environment.text("S3_ENDPOINT_URL") or None,
        "max_memory_size": 32 * 2**20,  # A larger file is read through the disk.
    }
    return {"BACKEND": "storages.backends.s3.S3Storage", "OPTIONS": options}
