"""Matches DYR records to a network's units, and finds what cannot be simulated as it stands."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from engine.errors import InputError, name_some
from engine.grid import network as grid
from engine.grid.network import Network
from engine.transient.devices.compensators import TYPICAL_REGULATOR
from engine.transient.devices.declaration import (
    CONVERTER,
    ELECTRICAL,
    EXCITER,
    GOVERNOR,
    MACHINE,
    PLANT,
    SOURCES,
    STABILISER,
)
from engine.transient.devices.stepping import MODELS
from engine.transient.dyr import DynamicData, Record
from engine.transient.substitutes import NO_MODEL, OMIT, TYPICAL, guess_role, stand_in, substitutes_for

# What each controller acts through.
_ACTS_ON = {GOVERNOR: MACHINE, EXCITER: MACHINE, STABILISER: EXCITER, ELECTRICAL: CONVERTER, PLANT: ELECTRICAL}
_DEFAULTS = {kind: model for model in MODELS.values() for kind in model.default_for}


@dataclass
class Matched:
    units: dict[int, dict[str, Record]] = field(default_factory=dict)
    """For each row of the generators that has a machine, its record for each role."""
    unknown: dict[str, list[str]] = field(default_factory=dict)
    """Where each model is used that Gridlore lacks, or that the user replaces."""
    chosen: dict[str, str] = field(default_factory=dict)
    """The substitute for each of those that has one."""
    warnings: list[str] = field(default_factory=list)
    injectors: dict[int, dict[str, Record]] = field(default_factory=dict)
    """As `units`, for the rows that are inverter plants or compensators."""
    substituted: set[int] = field(default_factory=set)
    """The rows with a record that is replaced or left out, or with none for what they are."""

    @property
    def model_counts(self) -> dict[str, int]:
        every = (self.units | self.injectors).values()
        return dict(Counter(sorted(record.model for roles in every for record in roles.values())))

    def require_substitutes(self) -> None:
        lines = [
            _without_model(places) if model == NO_MODEL else _with_choices(model, places)
            for model, places in self.unknown.items()
            if model not in self.chosen
        ]
        if lines:
            heading = "Some devices cannot be simulated. Choose a substitute for each (`substitutes`, as MODEL=CHOICE)."
            raise InputError("\n".join([heading, *lines[:100]]))


def _with_choices(model: str, places: list[str]) -> str:
    choices = " or ".join(f"`{model}={choice}`" for choice in substitutes_for(model))
    return f"{model} at {name_some(places, 10)}: choose {choices}."


def _without_model(places: list[str]) -> str:
    return (
        f"No machine model at {name_some(places, 10)}: choose `NONE=omit` to make these negative loads, as is usual "
        "for wind, solar and small units, or `NONE=GENCLS` to make them typical machines."
    )


def unit_rows(network: Network, kind: int = grid.MACHINE) -> dict[tuple[str, str], int]:
    """The row of each unit of this kind, by its bus and its id in capitals."""
    units = network.generators
    buses = network.buses.id[network.outer_bus[units.bus]]
    keys = zip(buses.tolist(), np.char.upper(units.unit).tolist(), strict=True)
    return {key: row for row, key in enumerate(keys) if units.kind[row] == kind}


def match(network: Network, data: DynamicData, substitutes: Mapping[str, str] | None = None) -> Matched:
    chosen = {model.upper(): _choice(model.upper(), choice) for model, choice in (substitutes or {}).items()}
    rows = unit_rows(network)
    names = network.generator_names
    units = network.generators
    running = units.in_service & (network.buses.kind[units.bus] != grid.DEAD)
    roles: defaultdict[int, dict[str, Record]] = defaultdict(dict)
    unknown: defaultdict[str, list[str]] = defaultdict(list)
    strays = []
    has_source = set()
    substituted = set()

    def place(row: int, record: Record) -> None:
        if record.model not in MODELS or record.model in chosen:
            substituted.add(row)
            unknown[record.model].append(names[row])
            choice = chosen.get(record.model, OMIT)
            if choice == OMIT:
                return
            record = stand_in(record, choice)
        role = MODELS[record.model].role
        rivals = SOURCES if role in SOURCES else (role,)
        if other := next((roles[row][rival] for rival in rivals if rival in roles[row]), None):
            where = f", on lines {other.line} and {record.line}" if min(other.line, record.line) > 0 else ""
            raise InputError(f"{names[row]} has two {role} models, {other.model} and {record.model}{where}.")
        roles[row][role] = record

    # A compensator of the case takes only the record of its own kind.
    takers = {model.name: rows | unit_rows(network, kind) for kind, model in _DEFAULTS.items()}
    for record in data.records:
        row = takers.get(record.model, rows).get((record.bus, record.unit.upper()))
        known = record.model in MODELS
        if row is None and known:
            strays.append(f"gen.{record.bus}-{record.unit}")
        elif row is None:
            unknown[record.model].append(f"bus.{record.bus}")
        elif running[row]:
            place(row, record)
            if (MODELS[record.model].role if known else guess_role(record.model)) in SOURCES:
                has_source.add(row)
    if not has_source and not roles:
        found = f" It has records for {name_some(dict.fromkeys(strays))}." if strays else ""
        raise InputError(f"The dynamic data fit none of this network's running units, such as {names[0]}.{found}")
    for row in rows.values():
        if running[row] and row not in has_source:
            place(row, Record("", NO_MODEL, "", ()))

    compensators = []
    held = []
    for row in np.flatnonzero(running & (units.kind != grid.MACHINE)).tolist():
        if row not in has_source and not data.compensators_regulate:
            held.append(names[row])
        elif row not in has_source:
            model = _DEFAULTS[units.kind[row]]
            roles[row][model.role] = Record("", model.name, "", tuple(model.typical.split()), TYPICAL)
            compensators.append(names[row])

    idle = [name for row in sorted(roles) for name in _drop_idle(roles[row], names[row])]
    notes = {
        "Substitutes were chosen for models that Gridlore has. Take them out to use the records as given:": [
            model for model in unknown if model in MODELS
        ],
        "Records for units that are not in the case are skipped:": strays,
        "These controllers have nothing to act on, and are skipped:": idle,
        f"Static compensators with no record get a typical regulator, with {TYPICAL_REGULATOR}:": compensators,
        "Static compensators with no record keep the susceptance that they had at the start:": held,
    }
    return Matched(
        {row: roles[row] for row in sorted(roles) if MACHINE in roles[row]},
        {model: list(dict.fromkeys(places)) for model, places in unknown.items()},
        {model: chosen[model] for model in unknown if model in chosen},
        data.warnings + [f"{note} {name_some(dict.fromkeys(found))}." for note, found in notes.items() if found],
        {row: roles[row] for row in sorted(roles) if roles[row] and MACHINE not in roles[row]},
        substituted,
    )


def _choice(model: str, choice: str) -> str:
    offered = {name.upper(): name for name in substitutes_for(model)}
    if choice.upper() not in offered:
        raise InputError(f"The substitute for {model[:40]} must be {' or '.join(offered.values())}, not {choice[:40]}.")
    return offered[choice.upper()]


def _drop_idle(roles: dict[str, Record], name: str) -> list[str]:
    """Take out the controllers that have nothing to act through. A classical machine has no field for an exciter."""
    is_classical = MACHINE in roles and roles[MACHINE].model == "GENCLS"
    return [
        f"{roles.pop(role).model} of {name}"
        for role, needed in _ACTS_ON.items()
        if role in roles and (needed not in roles or (role == EXCITER and is_classical))
    ]
