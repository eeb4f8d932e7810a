"""What a monitor remembers of its feed: the values that stand until they change, and whether any still move.

Both keep their memory as JSON in `Monitor.feed`.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any

import orjson

from engine.errors import InputError
from engine.measurements.quantities import QUANTITIES
from engine.measurements.readings import Snapshot
from studies.core.durations import duration
from studies.monitors.tags import MAX_TAGS, TagMap

MAX_HELD = 2 * MAX_TAGS
MAX_SENT_NAMES = 200_000
MAX_MERGED = 2_000_000
_STEADY_SNAPSHOTS = 3
_LONGEST_NAME = 500
_LONGEST_TEXT = 200
# What a meter reads, as opposed to what an operator sets.
_METERED = tuple(f".{quantity}" for quantity, (_, _, error) in QUANTITIES.items() if error)


@dataclass(frozen=True)
class Stamped:
    time: datetime
    values: Snapshot
    expired: Sequence[str] = ()
    """The names among the values that were last sent too long ago."""


class HeldValues:
    """Completes snapshots that hold only changes. Values are held as sent, so a new tag map applies to them."""

    def __init__(self, memory: Mapping[str, Any], tag_map: TagMap, keep_s: int, forget_s: int) -> None:
        """A value stands for `keep_s`. It is then reported as expired, until `forget_s` later."""
        self._tag_map = tag_map
        self._keep_s = keep_s
        self._forget_s = forget_s
        self._taken, self._stamp = memory.get("newest", (0.0, 0.0))
        self._held = {tag_map.target(name): (name, value, taken) for name, value, taken in memory.get("held", ())}

    def memory(self) -> dict[str, Any]:
        return {"newest": [self._taken, self._stamp], "held": list(map(list, self._held.values()))}

    def complete(self, snapshots: Sequence[Stamped], now: datetime) -> list[Stamped]:
        """In the order given, though they are merged in the order of their times."""
        oldest_kept = self._taken - self._keep_s - self._forget_s
        self._held = {target: held for target, held in self._held.items() if held[2] >= oldest_kept}
        changes = [self._tag_map.respell(snapshot.values) for snapshot in snapshots]
        self._check_size(changes)
        merged = {}
        for at in sorted(range(len(snapshots)), key=lambda at: snapshots[at].time):
            self._take(snapshots[at].time, changes[at], now)
            merged[at] = self._standing()
        return [merged[at] for at in range(len(snapshots))]

    def _check_size(self, changes: Sequence[Snapshot]) -> None:
        names = set[str]().union(*changes)
        if any(len(name) > _LONGEST_NAME for name in names):
            raise InputError(f"A value's name may have at most {_LONGEST_NAME} characters.")
        count = len(self._held.keys() | map(self._tag_map.target, names))
        if count > MAX_HELD:
            raise InputError(f"A monitor holds at most {MAX_HELD:,} values and flags. Send only those that it needs.")
        if count * len(changes) > MAX_MERGED:
            raise InputError(f"With {count:,} values held, send at most {MAX_MERGED // count:,} snapshots at a time.")

    def _take(self, time: datetime, values: Snapshot, now: datetime) -> None:
        """A late change still holds now, unless a newer value has replaced it. So it joins the newest snapshot."""
        taken = min(time, now).timestamp()
        if taken >= self._taken:
            self._taken = taken
            self._stamp = time.timestamp()
        # Tags come last, since a tag's value stands over one sent by the measurement's own name.
        for name in sorted(values, key=self._tag_map.targets.__contains__):
            target = self._tag_map.target(name)
            if target not in self._held or taken >= self._held[target][2]:
                self._held[target] = (name, _small(values[name]), taken)

    def _standing(self) -> Stamped:
        values = {name: value for name, value, _ in self._held.values()}
        expired = [name for name, _, taken in self._held.values() if self._taken - taken > self._keep_s]
        return Stamped(datetime.fromtimestamp(self._stamp, UTC), values, expired)


def names_sent(memory: Mapping[str, Any], newest: Snapshot) -> list[str]:
    """Those that are held, or else those of the newest snapshot."""
    names = [name for name, _, _ in memory["held"]] if "held" in memory else newest
    return sorted(name for name in names if len(name) <= _LONGEST_NAME)[:MAX_SENT_NAMES]


def _small(value: Any) -> Any:
    """What JSON cannot hold, or is too long to be a reading or a flag, becomes text that is neither."""
    with suppress(ValueError):
        if len(json.dumps(value, allow_nan=False)) <= _LONGEST_TEXT:
            return value
    return "NaN"


class FreezeCheck:
    """One steady reading is ordinary, as at a regulated bus or an idle unit. So only all of them together count."""

    def __init__(self, memory: Mapping[str, Any], after_s: int) -> None:
        self._after_s = after_s
        self._digest, self._since, self._newest, self._count = memory.get("steady", ("", 0.0, 0.0, 0))

    def memory(self) -> dict[str, Any]:
        return {"steady": [self._digest, self._since, self._newest, self._count]}

    def warnings(self, times: Sequence[datetime], readings: Sequence[Snapshot], names: Sequence[str]) -> dict[int, str]:
        """By the place of each snapshot that is frozen."""
        metered = [name for name in names if name.endswith(_METERED)]
        warning = f"The feed may be frozen: no voltage, angle or power has changed in {duration(self._after_s)}."
        frozen = {}
        for at in sorted(range(len(times)), key=times.__getitem__):
            time = times[at].timestamp()
            digest = _digest(list(map(readings[at].get, metered)))
            self._note(time, digest)
            is_steady = digest and digest == self._digest and self._count >= _STEADY_SNAPSHOTS
            if is_steady and time - self._since >= self._after_s:
                frozen[at] = warning
        return frozen

    def _note(self, time: float, digest: str) -> None:
        if time >= self._newest and digest != self._digest:
            self._digest = digest
            self._since = time
            self._count = 1
        elif time > self._newest:
            self._count += 1
        self._newest = max(time, self._newest)


def _digest(values: list[Any]) -> str:
    """Empty if there are too few readings to tell. orjson writes a missing one as null."""
    written = orjson.dumps(values)
    return sha256(written).hexdigest() if len(values) - written.count(b"null") >= 2 else ""
