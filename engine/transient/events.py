"""Sequences of events: as users write them, and as the switchings that the simulator takes."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta

from engine.errors import InputError, name_some
from engine.grid.changes import can_be_in_service
from engine.grid.contingencies import INTACT, Contingency, Outage, respell
from engine.grid.elements import Elements
from engine.grid.network import DEAD, Network
from engine.grid.outage_actions import Action, ActionReader
from engine.transient.faults import FAULT_AT_S, Fault
from engine.transient.locations import ALL, position_pct

MAX_EVENTS = 100
# Times are rounded to the microsecond, so that 1 + 0.1 and 1.1 are one instant.
_DECIMALS = 6
_EXAMPLE = '{"time_s": 1, "open": "branch.1-2-1"}'
_NEEDS = {
    "time_s": "a time, from 0 to a million seconds",
    "duration_s": "a duration from a microsecond to a million seconds, or none",
    "r_pu": "a resistance from 0 to a million pu, or none",
    "x_pu": "a reactance from 0 to a million pu, or none",
}


class Switching(NamedTuple):
    """All that happens at one instant."""

    time_s: float
    faults: tuple[Fault, ...] = ()
    """Those that are on from then. Only their places, impedances and phases count."""
    outage: Contingency = INTACT
    closed: tuple[int, ...] = ()
    """The branches that are put in service."""


@dataclass(frozen=True)
class Events:
    switchings: tuple[Switching, ...]
    """In order of time. There is at least one."""
    is_one_fault: bool = False
    """Then the steps after it keep time with the cycles, and a machine that is cut off alone is always shut down."""

    @classmethod
    def of(cls, fault: Fault) -> "Events":
        cleared_s = FAULT_AT_S + fault.duration_s
        tripped = (fault.branch,) if fault.trip and fault.branch is not None else ()
        outage = Contingency("", tripped) if tripped else INTACT
        if fault.also:
            outage = fault.also.after(outage)
        faults = () if fault.bus is None and fault.branch is None else (fault,)
        switchings = [Switching(FAULT_AT_S, faults), Switching(cleared_s, (), outage)]
        if tripped and fault.reclose_s:
            switchings.append(Switching(cleared_s + fault.reclose_s, closed=tripped))
        return cls(tuple(switchings), is_one_fault=True)

    def first_fault(self) -> tuple[int, int]:
        """Which switchings start it and clear it. The first and the last stand in for any that is missing."""
        faulted = [bool(switching.faults) for switching in self.switchings]
        if not any(faulted):
            return 0, int(self.is_one_fault)
        start = faulted.index(True)
        return start, faulted.index(False, start) if False in faulted[start:] else len(faulted) - 1

    def fault_spans(self) -> list[tuple[float, float]]:
        """From when until when some fault is on."""
        spans: list[tuple[float, float]] = []
        is_on = False
        for switching in self.switchings:
            if switching.faults and not is_on:
                spans.append((switching.time_s, math.inf))
            elif is_on and not switching.faults:
                spans[-1] = (spans[-1][0], switching.time_s)
            is_on = bool(switching.faults)
        return spans

    def lasting(self, duration_s: float) -> "Events":
        """With the first fault cleared after this long. What comes later keeps its delay from that clearing."""
        start, end = self.first_fault()
        if not self.switchings[start].faults or self.switchings[end].faults:
            raise InputError("These events have no fault that is cleared, so they have no clearing time.")
        cleared_s = self.switchings[start].time_s + duration_s
        later_s = cleared_s - self.switchings[end].time_s
        moved = [each._replace(time_s=min(each.time_s, cleared_s)) for each in self.switchings[:end]]
        moved += [each._replace(time_s=max(each.time_s + later_s, cleared_s)) for each in self.switchings[end:]]
        return replace(self, switchings=tuple(moved))


NO_EVENTS = Events((Switching(0.0),))


class _Named(msgspec.Struct, forbid_unknown_fields=True):
    elements: tuple[str, ...]
    name: str = ""


class _Event(msgspec.Struct, forbid_unknown_fields=True):
    time_s: Annotated[float, Meta(ge=0, le=1e6)]
    fault: str | None = None
    clear: str | None = None
    open: str | tuple[str, ...] | _Named | None = None
    close: str | tuple[str, ...] | None = None
    duration_s: Annotated[float, Meta(ge=1e-6, le=1e6)] | None = None
    phases: Literal[1, 3] | None = None
    r_pu: Annotated[float, Meta(ge=0, le=1e6)] | None = None
    x_pu: Annotated[float, Meta(ge=0, le=1e6)] | None = None


def read_events(network: Network, written: Sequence[Any], *, horizon_s: float, fault_x_pu: float = 1e-4) -> Events:
    return EventReader(network, horizon_s, fault_x_pu).read(written)


class EventReader:
    """Holds sequences in their JSON form against a network."""

    def __init__(self, network: Network, horizon_s: float, fault_x_pu: float = 1e-4) -> None:
        self.network = network
        self.horizon_s = horizon_s
        self.fault_x_pu = fault_x_pu
        self.elements = Elements(network)
        self.actions = ActionReader(self.elements)

    def read(self, written: Sequence[Any]) -> Events:
        """Raises InputError, which names the event, for one that is malformed or cannot happen at its time."""
        if not isinstance(written, list | tuple):
            raise InputError(f"Events are a list, such as [{_EXAMPLE}].")
        if len(written) > MAX_EVENTS:
            raise InputError(f"A sequence can have {MAX_EVENTS} events, and this one has {len(written):,}.")
        by_time = defaultdict[float, dict[int, _Event]](dict)
        for number, each in enumerate(written, 1):
            with _naming(number):
                event = self._parsed(each)
            by_time[round(event.time_s, _DECIMALS)][number] = event
        walk = _Walk(self)
        switchings = []
        while by_time or walk.next_clearing_s() < self.horizon_s:
            time_s = min([*by_time, walk.next_clearing_s()])
            switchings.append(walk.take(time_s, by_time.pop(time_s, {})))
        return Events(tuple(switchings)) if switchings else NO_EVENTS

    def _parsed(self, written: Any) -> _Event:
        if not isinstance(written, Mapping):
            raise InputError(f"Write it as {_EXAMPLE}.")
        if unknown := [key for key in written if key not in _Event.__struct_fields__]:
            raise InputError(
                f"“{str(unknown[0])[:80]}” means nothing here. Use: {', '.join(_Event.__struct_fields__)}."
            )
        try:
            event = msgspec.convert({key: _plain(value) for key, value in written.items()}, _Event)
        except msgspec.ValidationError as error:
            raise InputError(_malformed(str(error))) from None
        if not (event.fault or event.clear or event.open or event.close):
            raise InputError("It does nothing. Say where it happens (`fault`, `clear`, `open` or `close`).")
        if not event.fault and {event.duration_s, event.phases, event.r_pu, event.x_pu} != {None}:
            raise InputError(
                "Only a fault has a duration, phases or an impedance (`duration_s`, `phases`, `r_pu`, `x_pu`)."
            )
        if event.time_s >= self.horizon_s:
            raise InputError(f"It is at {event.time_s:g} s, but the simulation ends at {self.horizon_s:g} s.")
        return event

    def place(self, written: str) -> Fault:
        """A fault at a bus, or along a branch: in the middle, unless @ gives a percentage."""
        element, at, percent = written.strip().partition("@")
        name = self.elements.find(element)
        if name and name.startswith("bus.") and not at:
            return Fault(0, bus=self.elements.bus(name.removeprefix("bus.")))
        if not (name and name.startswith("branch.")):
            nearest = "" if name else ", ".join(self.elements.nearest(element))
            advice = f"Nearest: {nearest}." if nearest else "Places look like bus.16 or branch.21-22-1@25."
            raise InputError(f"“{written[:200]}” is no bus or branch of the network. {advice}")
        rows = self.elements.all_rows(name)[0]
        if len(rows) > 1:
            parts = name_some(self.network.branch_names[row] for row in rows)
            raise InputError(f"{name} has several parts. Put the fault on one of them ({parts}), or at a bus.")
        share = position_pct(percent) / 100 if at else 0.5
        is_turned = name.casefold() != element.casefold()
        return Fault(0, branch=rows[0], position=round(1 - share if is_turned else share, 9))


def _malformed(complaint: str) -> str:
    for key, needed in _NEEDS.items():
        if complaint.endswith((f"`{key}`", f"`$.{key}`")):
            return f"It needs {needed} (`{key}`)."
    return f"{complaint[:200]}."


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


@contextmanager
def _naming(number: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Event {number}: {error}") from None


class _Walk:
    """Goes through a sequence, and keeps track of what is in service and of the faults that are on."""

    def __init__(self, reader: EventReader) -> None:
        self.reader = reader
        self.network = network = reader.network
        self.closed = network.branches.in_service.copy()
        self.running = network.generators.in_service.copy()
        self.loaded = network.buses.load_mva != 0
        self.faults: dict[str, tuple[Fault, float]] = {}
        """By the name of the bus or branch: the fault, and when it clears itself."""
        self._outage = INTACT
        self._closing: list[int] = []

    def next_clearing_s(self) -> float:
        return min((until_s for _, until_s in self.faults.values()), default=math.inf)

    def take(self, time_s: float, events: Mapping[int, _Event]) -> Switching:
        """The events of one instant, by their numbers. The order in which they were written does not matter."""
        self._outage = INTACT
        self._closing = []
        for key, act in (("clear", self._clear), ("close", self._close), ("open", self._open)):
            for number, event in events.items():
                if getattr(event, key):
                    with _naming(number):
                        act(getattr(event, key))
        self.faults = {name: each for name, each in self.faults.items() if each[1] > time_s and self._is_fed(name)}
        for number, event in events.items():
            if event.fault:
                with _naming(number):
                    self._fault(self.reader.place(event.fault), event, time_s)
        faults = tuple(fault for fault, _ in self.faults.values())
        return Switching(time_s, faults, self._outage, tuple(self._closing))

    def _name(self, fault: Fault) -> str:
        return (
            self.network.branch_names[fault.branch]
            if fault.branch is not None
            else self.network.bus_names[fault.bus or 0]
        )

    def _is_fed(self, name: str) -> bool:
        branches, units = self.reader.elements.all_rows(name)
        return bool(self.closed[list(branches)].any() or self.running[list(units)].any())

    def _fault(self, place: Fault, event: _Event, time_s: float) -> None:
        name = self._name(place)
        if not self._is_fed(name) or self.network.buses.kind[place.near_bus(self.network)] == DEAD:
            raise InputError(f"{name} is out of service at {time_s:g} s, so it cannot be faulted.")
        if name in self.faults:
            raise InputError(f"{name} has a fault already at {time_s:g} s. Clear that one first.")
        x_pu = self.reader.fault_x_pu if event.x_pu is None else max(event.x_pu, 1e-8)
        fault = replace(place, x_pu=x_pu, r_pu=event.r_pu or 0.0, phases=event.phases or 3)
        fault.check(self.network)
        self.faults[name] = fault, round(time_s + (event.duration_s or math.inf), _DECIMALS)

    def _clear(self, written: str) -> None:
        if written.strip().lower() == ALL:
            if not self.faults:
                raise InputError("There is no fault to clear at that time.")
            self.faults = {}
        elif not self.faults.pop(name := self._name(self.reader.place(written)), None):
            raise InputError(f"{name} has no fault to clear at that time.")

    def _close(self, written: str | tuple[str, ...]) -> None:
        outage, actions = respell(Outage.parse(written), self.reader.actions, hint=True)
        if actions or not all(name.startswith("branch.") for name in outage.elements):
            raise InputError("Only branches can be closed. A unit or a load that was lost stays out.")
        for name in outage.elements:
            rows = [row for row in self.reader.elements.all_rows(name)[0] if not self.closed[row]]
            if not rows:
                raise InputError(f"{name} is closed already at that time.")
            if not can_be_in_service(self.network, "branch")[rows].all():
                raise InputError(f"{name} cannot be closed: it reaches a bus that is dead, or in another island.")
            self.closed[rows] = True
            self._closing += rows

    def _open(self, written: str | tuple[str, ...] | _Named) -> None:
        given = Outage(written.elements, written.name) if isinstance(written, _Named) else Outage.parse(written)
        elements = self.reader.elements
        outage, actions = respell(given, self.reader.actions, hint=True)
        rows = [elements.all_rows(name) for name in outage.elements]
        branches = tuple({row for each, _ in rows for row in each if self.closed[row]})
        units = tuple({row for _, each in rows for row in each if self.running[row]})
        loads = tuple(bus for bus in elements.loaded_buses(outage.elements) if self.loaded[bus])
        if not (branches or units or loads or actions):
            raise InputError(f"{outage.name[:200]} is out of service already at that time.")
        if both := set(branches) & set(self._closing):
            raise InputError(f"{self.network.branch_names[min(both)]} is closed and opened at the same instant.")
        self.closed[list(branches)] = False
        self.running[list(units)] = False
        self.loaded[list(loads)] = False
        for action in actions:
            self._note(action)
        self._outage = Contingency(outage.name, branches, units, loads, actions).after(self._outage)

    def _note(self, action: Action) -> None:
        rows = list(action.rows)
        if action.quantity == "close":
            self.closed[rows] = True
        elif action.quantity.startswith("load"):
            self.loaded[action.bus if action.receiver < 0 else action.receiver] = True
