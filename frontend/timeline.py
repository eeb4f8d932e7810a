"""A series of assessed snapshots, as spells of one state, for parts/timeline.html."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any

from studies.assessment import BY_URGENCY, in_brief
from studies.monitors.models import STALE

COLUMNS = ("time", "state", "headline", "version")
_MOST_DRAWN = 600
# Where spells are too many to draw, the first of these among neighbours is the one shown.
_URGENCY = (*BY_URGENCY[:-1], STALE, BY_URGENCY[-1])


@dataclass
class Spell:
    first: int
    """The place of its first snapshot in the series, from 1."""
    start: datetime
    end: datetime
    state: str
    headline: str
    version: str
    count: int = 0

    @property
    def seconds(self) -> float:
        return (self.end - self.start).total_seconds()


def timeline(rows: Sequence[Sequence[Any]], fresh_for: timedelta, now: datetime, listed: slice) -> dict[str, Any]:
    """From rows of COLUMNS, oldest first. A snapshot speaks for `fresh_for`, or until the next."""
    spells: list[Spell] = []
    ends = [*(row[0] for row in rows[1:]), max(now, rows[-1][0])]
    for place, ((time, state, headline, version), following) in enumerate(zip(rows, ends, strict=True), 1):
        shown = state, in_brief(state, headline), version
        if not spells or (spells[-1].state, spells[-1].headline, spells[-1].version) != shown:
            spells.append(Spell(place, time, time, *shown))
        spells[-1].end = min(following, time + fresh_for)
        spells[-1].count += 1
        if spells[-1].end < following:
            spells.append(Spell(place, spells[-1].end, following, STALE, "No data", ""))
    return {"bars": _bars(spells), "spells": spells[listed], "total": len(spells), "start": rows[0][0], "end": ends[-1]}


def usual_step(times: Sequence[datetime]) -> timedelta:
    steps = sorted(later - earlier for earlier, later in pairwise(times))
    return steps[len(steps) // 2] if steps else timedelta(seconds=1)


def _bars(spells: list[Spell]) -> list[dict[str, Any]]:
    whole, size = sum(spell.seconds for spell in spells) or 1, 1 + len(spells) // _MOST_DRAWN
    groups = (spells[start : start + size] for start in range(0, len(spells), size))
    return [
        {
            "spell": min(group, key=lambda spell: _URGENCY.index(spell.state)),
            "share": f"{1000 * sum(spell.seconds for spell in group) / whole + 1 / len(spells):.3f}",
        }
        for group in groups
    ]
