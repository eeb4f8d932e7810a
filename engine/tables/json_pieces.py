"""Where to cut a long JSON text of the form {"name": [{...}, {...}, ...]}, so that it can be parsed piece by piece."""

import re
from collections.abc import Iterator
from typing import IO

import numpy as np

_COMMA = re.compile(rb"\s*,\s*(?=[^\s\]])")
# Inside the outer object and its list.
_DEPTH_OF_ITEMS = 2
# Setting this bit makes a brace of a square bracket.
_AS_BRACE = 0x20


def spans(file: IO[bytes], piece_bytes: int, most_bytes: int) -> Iterator[tuple[int, int | None]]:
    """The start and the end of each piece. The last has no end. The commas between pieces are left out.

    The first piece opens the object and its list, the last closes them, and the others are whole items of the list.
    """
    start = 0
    size = piece_bytes
    while size <= most_bytes:
        file.seek(start)
        if len(block := file.read(size)) < size:
            break
        if comma := _last_comma(block, _DEPTH_OF_ITEMS if start else 0):
            yield start, start + comma.start()
            start += comma.end()
            size = piece_bytes
        else:
            size *= 2
    yield start, None


def _last_comma(block: bytes, depth_before: int) -> re.Match[bytes] | None:
    """Of those that follow an item. The block does not start inside a string."""
    plain = block.replace(b"\\\\", b"__").replace(b'\\"', b"__") if b"\\" in block else block
    marks = np.frombuffer(plain, np.uint8)
    folded = marks | _AS_BRACE
    brackets = np.flatnonzero((folded == ord("{")) | (folded == ord("}")))
    quotes_before = np.searchsorted(np.flatnonzero(marks == ord('"')), brackets)
    brackets = brackets[quotes_before % 2 == 0]
    opens = folded[brackets] == ord("{")
    depths = depth_before + np.where(opens, 1, -1).cumsum()
    ends = brackets[~opens & (depths == _DEPTH_OF_ITEMS)] + 1
    return next(filter(None, (_COMMA.match(block, end) for end in ends[::-1].tolist())), None)
