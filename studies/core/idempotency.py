"""A POST that is repeated with the same `Idempotency-Key` is done once, and gets the first answer again."""

import base64
import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import orjson
from cryptography.fernet import Fernet
from django.conf import settings
from django.core.files.uploadedfile import UploadedFile
from django.db import connection, transaction
from django.http import HttpRequest, HttpResponseBase, QueryDict
from django.utils.encoding import force_bytes
from rest_framework import status
from rest_framework.request import Request
from rest_framework.response import Response

from engine.errors import InputError
from studies.core import files
from studies.models import KeptAnswer

HEADER = "Idempotency-Key"
LONGEST_KEY = 255
KEPT_FOR = timedelta(hours=24)


def credential(request: HttpRequest | Request) -> str:
    """The caller's token, or else their session's key."""
    return str(request.META.get("HTTP_AUTHORIZATION") or request.COOKIES.get(settings.SESSION_COOKIE_NAME, ""))


def _file_digest(upload: "UploadedFile[Any]") -> list[str | None]:
    return [upload.name, files.sha256_of(upload)]


def _fingerprint(request: Request) -> str:
    """Of what the body says, since a client draws a new multipart boundary for each try."""
    body = dict(request.data.lists()) if isinstance(request.data, QueryDict) else request.data
    return hashlib.sha256(json.dumps([request.path, body], sort_keys=True, default=_file_digest).encode()).hexdigest()


@contextmanager
def _locking_at_the_first_write() -> Iterator[None]:
    """A transaction. SQLite would take its one write lock as it begins, so there it begins only when it must.

    That is at the first write or inner transaction, which is where the same request with no key takes the lock.
    """
    put_off: list[str] = []

    def run(execute: Callable[..., Any], sql: str, parameters: Any, many: bool, context: dict[str, Any]) -> Any:
        if sql.startswith("BEGIN"):
            put_off.append(sql)
            return None
        if put_off and not sql.startswith("SELECT"):
            execute(put_off[0], None, False, context)
            put_off.clear()
        return execute(sql, parameters, many, context)

    with connection.execute_wrapper(run), transaction.atomic():
        yield


def answer_once(view: Callable[..., HttpResponseBase], request: Request, *args: Any, **kwargs: Any) -> HttpResponseBase:
    """The operation and its answer commit together, so a crash leaves both or neither. A refusal is not kept.

    Of twins that arrive together, the first to commit wins. The other is undone, and gets the winner's answer.
    """
    key = request.headers[HEADER]
    if not 1 <= len(key) <= LONGEST_KEY:
        raise InputError(f"An {HEADER} has 1 to {LONGEST_KEY} characters.")
    secret = hashlib.sha512(json.dumps([request.user.pk, credential(request), key]).encode()).digest()
    cipher = Fernet(base64.urlsafe_b64encode(secret[:32]))
    new = KeptAnswer(key=secret[32:].hex(), fingerprint=_fingerprint(request))

    def replayed() -> Response | None:
        if (kept := KeptAnswer.objects.filter(key=new.key).first()) is None:
            return None
        if kept.fingerprint != new.fingerprint:
            detail = f"This {HEADER} was used for a different request. Use a new key for each."
            return Response({"detail": detail}, status.HTTP_422_UNPROCESSABLE_ENTITY)
        body = orjson.loads(cipher.decrypt(kept.body) or b"null")
        return Response(body, kept.status, headers={"Idempotent-Replayed": "true"})

    if earlier := replayed():
        return earlier
    try:
        with _locking_at_the_first_write():
            response = view(request, *args, **kwargs)
            if isinstance(response, Response) and status.is_success(response.status_code):
                new.status = response.status_code
                new.body = cipher.encrypt(force_bytes(request.accepted_renderer.render(response.data))).decode()
                new.save(force_insert=True)
            return response
    except Exception:
        # A twin may have taken the key, or a name that both ask for.
        if earlier := replayed():
            return earlier
        raise
