"""The steps of a run. Its rows are the state at rest, and then the end of each step."""

import math
from typing import NamedTuple

import numpy as np

from engine.arrays import Floats, Ints
from engine.transient.events import Events

# The step after a switching is taken in these parts, after one of no length, since there is no history to lean on.
_EASING = np.array([0, 0.25, 0.25, 0.5])
# The last of `INSTANTS` are these many cycles after clearing.
_CYCLES = np.array([3.0, 6.0, 9.0])

# Steps are left out evenly to keep a table within about this many rows and numbers.
_MAX_ROWS = 50_000
_MAX_NUMBERS = 3_000_000


class Timeline(NamedTuple):
    steps_s: Floats
    """The length of the step that ends in each row."""
    time_s: Floats
    starts: list[int]
    """The row just after each switching, and then the number of rows."""
    instants: Ints
    """The row of each of `INSTANTS`, or the next one."""

    def stage_of(self, rows: Ints) -> Ints:
        """0 before the first switching, 1 after it, and so on."""
        return np.searchsorted(self.starts, rows, side="right")

    def rows_at(self, moments_s: Floats) -> Ints:
        """The first row at or after each, or else the last."""
        return self.time_s[:-1].searchsorted(moments_s)

    def thinned(self, columns: int) -> Ints:
        """The rows of a table with so many columns. Both sides of each switching are among them."""
        starts = np.array(self.starts)
        stride = math.ceil(starts[-1] / min(_MAX_ROWS, _MAX_NUMBERS / max(columns, 1)))
        return np.unique(np.concatenate([np.arange(0, starts[-1], stride), starts[:-1], starts - 1]))

    def every(self, interval_s: float) -> Ints:
        """Rows about this far apart, counted back from the end of each stage. Within a stage they are even."""
        rows = []
        for start, end in zip(self.starts, self.starts[1:], strict=False):
            stride = max(round(interval_s / max(self.steps_s[end - 1], 1e-9)), 1)
            rows.append(np.arange(end - 1, start + len(_EASING) - 2, -stride)[::-1])
        return np.concatenate(rows)


def timeline(events: Events, step_s: float, frequency_hz: float, horizon_s: float) -> Timeline:
    """No step is longer than `step_s`, and each switching falls between two. Nothing moves before the first."""
    times = [switching.time_s for switching in events.switchings]
    faulted, cleared = events.first_fault()
    between = _count(3 / frequency_hz, step_s)
    in_cycles_s = 3 / frequency_hz / between
    stretches = []
    for at, time_s in enumerate(times):
        is_last = at + 1 == len(times)
        span_s = (horizon_s if is_last else times[at + 1]) - time_s
        if is_last and (events.is_one_fault or span_s <= 0):
            stretches.append((max(round(span_s / in_cycles_s), 3 * between), in_cycles_s))
        else:
            count = _count(span_s, in_cycles_s if events.is_one_fault and at else step_s)
            stretches.append((count, span_s / count))

    starts = [1]
    for count, _ in stretches:
        starts.append(starts[-1] + count + len(_EASING) - 1)
    steps_s = np.empty(starts[-1])
    for start, end, (_, length_s) in zip(starts, starts[1:], stretches, strict=False):
        steps_s[start:end] = length_s
        steps_s[start : start + len(_EASING)] *= _EASING
    steps_s[0] = times[0]
    ends_s = steps_s.cumsum()
    ends_s[0] = 0
    later = ends_s[:-1].searchsorted(times[cleared] - 1e-8 + _CYCLES / frequency_hz)
    return Timeline(steps_s, ends_s, starts, np.array([0, starts[faulted], starts[cleared], *later.tolist()]))


def _count(span_s: float, step_s: float) -> int:
    return max(math.ceil(span_s / step_s - 1e-9), 1)
