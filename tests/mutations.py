"""Damages files, in ways that reach deep into their parsers."""

import io
import json
import re
import zipfile
from contextlib import suppress

from tests.formats import zipped

NUMBERS = b"0 -1 1 2 3 -0.0 0.5 1e308 -1e308 1e999 1e-320 NaN Inf 99999999 18446744073709551617 1,5 1.2.3".split()
WORDS = [
    *(b"", b" ", b"\n", b"\r", b"\t", b"\0", b"\xff", b"\xef\xbb\xbf", b"9" * 5000, b"x" * 300, b"(" * 2000),
    *b"' \" , ; / \\ [ ] { } ( ) < > = : % # & + - . ... null true END Q".split(),
    *(letter.encode() for letter in "²٣İß−\u2028\U0001f600"),
]
VALUES = [None, True, -1, 0, 1, 2, 0.5, 1e308, 2**63, "", "x", "1", [], {}, [[]], [None], {"": None}]
_TOKEN = re.compile(rb"-?\d+(?:\.\d+)?(?:e-?\d+)?|[A-Za-z_]+")


def mutate(data, rng):
    """One to three changes. Those to a zip or to JSON are mostly made inside it, so that it still opens."""
    if data.startswith(b"PK\x03\x04") and rng.random() < 0.8:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        (name,) = rng.choices(list(members), [1 + len(part) * ("theme" not in name) for name, part in members.items()])
        return zipped(members | {name: mutate(members[name], rng)}, zipfile.ZIP_STORED)
    for _ in range(rng.choice((1, 1, 2, 3))):
        structural = data.startswith(b"{") and rng.random() < 0.7
        data = (_in_json if structural else rng.choice((_token, _token, _token, _line, _bytes, _byte)))(data, rng)
    return data


def _token(data, rng):
    old, other = (_TOKEN.search(data, rng.randrange(len(data) + 1)) for _ in range(2))
    if not old or not other:
        return _bytes(data, rng)
    new = rng.choice([rng.choice(NUMBERS), rng.choice(NUMBERS), rng.choice(WORDS), other[0]])
    return data[: old.start()] + new + data[old.end() :]


def _line(data, rng):
    lines = data.splitlines(keepends=True) or [b""]
    at = rng.randrange(len(lines))
    lines[at] = rng.choice([b"", lines[at] * 2, rng.choice(lines), lines[at][: len(lines[at]) // 2] + b"\n"])
    return b"".join(lines)


def _bytes(data, rng):
    at = rng.randrange(len(data) + 1)
    return data[:at] + rng.choice(WORDS) + data[at + rng.choice((0, 0, 1, 1, 5, 50, len(data))) :]


def _byte(data, rng):
    at = rng.randrange(len(data) + 1)
    return data[:at] + rng.randbytes(1) + data[at + 1 :]


def _in_json(data, rng):
    def changed(value):
        if isinstance(value, str) and value.startswith("{"):  # pandapower holds each table as text.
            return _in_json(value.encode(), rng).decode()
        if not (isinstance(value, dict | list) and value) or rng.random() < 0.05:
            return rng.choice(VALUES)
        keys = list(value) if isinstance(value, dict) else range(len(value))
        (key,) = rng.choices(keys, [len(str(value[key])) ** 0.7 + 1 for key in keys])
        if rng.random() < 0.05:
            del value[key]
        else:
            value[key] = changed(value[key])
        return value

    with suppress(ValueError, RecursionError):
        return json.dumps(changed(json.loads(data))).encode()
    return data
