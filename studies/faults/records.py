"""What an event takes from a relay's record."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from engine.errors import InputError
from engine.feeder.locator.readings import TRANSIENT
from engine.feeder.records import example
from engine.feeder.records.channels import ROLES, Wiring, guess_channels, wired
from engine.feeder.records.event import Event, find_event
from engine.feeder.records.record import Channel, Record

_MAX_DRAWN = 2000
_MAX_LISTED = 200
_CYCLES_AROUND = 8


@dataclass
class Recorded:
    channels: list[dict[str, Any]]
    snapshot: dict[str, float] = field(default_factory=dict)
    """Empty if the record gives no fault to locate. The first warning then says why."""
    warnings: list[str] = field(default_factory=list)
    waveforms: dict[str, Any] | None = None


def take_from(record: Record, choices: Mapping[str, Any], frequency_hz: float) -> Recorded:
    """`choices` may hold a channel's number for each role, and the other fields of a `Wiring`."""
    numbers = {role: choices[role] for role in ROLES if role in choices}
    wiring = Wiring(numbers, **{name: value for name, value in choices.items() if name not in ROLES})
    roles = {number: role for role, number in (guess_channels(record) | numbers).items()}
    found = Recorded(
        [
            {"number": each.number, "name": _text(each.name), "unit": _text(each.unit), "role": roles.get(each.number)}
            for each in record.channels[:_MAX_LISTED]
        ]
    )
    try:
        event = find_event(record, wiring)
    except InputError as error:
        found.warnings = [_text(str(error), 2000)]
        with suppress(InputError):  # The warning has already named what is wrong with the channels.
            found.waveforms = _waveforms(record, wired(record, wiring), None)
        return found
    found.waveforms = _waveforms(record, event.channels, event)
    found.warnings = [_text(warning, 2000) for warning in event.warnings]
    if example.is_example(record):
        found.warnings.append(example.TRUTH)
    if abs(event.frequency_hz / frequency_hz - 1) > 0.08:
        reason = f"No answer: the record is at {event.frequency_hz:.0f} Hz, and this feeder at {frequency_hz:g} Hz."
        found.warnings.insert(0, reason)
    elif not event.needs_ratio:
        found.snapshot = event.snapshot | ({TRANSIENT: event.transient_hz} if event.transient_hz else {})
    return found


def _text(text: str, most: int = 100) -> str:
    return text.replace("\0", "")[:most]


def _waveforms(record: Record, channels: Mapping[str, Channel], event: Event | None) -> dict[str, Any]:
    """The cycles around the fault, or the record's start."""
    margin_s = _CYCLES_AROUND / record.frequency_hz
    start_s, end_s = (event.inception_s - margin_s, event.fault_window_s[1] + margin_s) if event else (0, 6 * margin_s)
    drawn = np.arange(*record.time_s.searchsorted([start_s, end_s]))
    drawn = drawn[:: 1 + len(drawn) // _MAX_DRAWN]
    traces = {
        role: [value if np.isfinite(value) else None for value in channel.values[drawn].round(1).tolist()]
        for role, channel in channels.items()
    }
    windows = {"Before": event.pre_window_s, "Fault": event.fault_window_s} if event else {}
    return {
        "time_ms": (1000 * record.time_s[drawn]).round(3).tolist(),
        "traces": traces,
        "windows_ms": {name: [1000 * float(edge) for edge in window] for name, window in windows.items()},
        "inception_ms": 1000 * float(event.inception_s) if event else None,
        "transient_hz": event.transient_hz if event else None,
    }
