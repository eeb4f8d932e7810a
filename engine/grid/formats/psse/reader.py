"""Drafts a network from a PSS/E case, saved as RAW or as RAWX."""

from collections.abc import Callable
from dataclasses import replace

from engine.grid.formats.draft import Case
from engine.grid.formats.psse import converters, injections
from engine.grid.formats.psse.branches import add_branches, mark_sections
from engine.grid.formats.psse.buses import RawDraft
from engine.grid.formats.psse.checks import check_records
from engine.grid.formats.psse.motors import add_induction_machine
from engine.grid.formats.psse.rawx import from_json
from engine.grid.formats.psse.records import Raw, Record
from engine.grid.formats.psse.substations import open_breakers
from engine.grid.formats.psse.text import from_text

_Adders = dict[str, Callable[[RawDraft, Record], None]]

_AT_BUSES: _Adders = {
    "load": injections.add_load,
    "fixed shunt": injections.add_fixed_shunt,
    "switched shunt": injections.add_switched_shunt,
    "induction machine": add_induction_machine,
    "generator": injections.add_machine,
}
_POWER_ELECTRONICS: _Adders = {
    "two-terminal DC": converters.add_classic_dc,
    "VSC DC line": converters.add_vsc_dc,
    "FACTS device": converters.add_facts,
    "switched shunt": injections.add_svc,
}
_UNUSED = {
    "owner": "Owners' names, and the owners of equipment other than buses.",
    "inter-area transfer": "Scheduled transfers between areas.",
    "multi-terminal DC": "Multi-terminal DC lines that are blocked.",
    "load type": "Load types.",
    "interface": "Interfaces.",
    "substation": "The impedances and ratings of the breakers within a bus.",
}


def read_raw(name: str, text: str) -> Case:
    raw = from_json(name, text) if text.lstrip().startswith("{") else from_text(text)
    check_records(raw)
    draft = RawDraft(raw)
    for message in raw.warnings:
        draft.warn(message)
    for message in raw.skipped:
        draft.skip(message)
    mark_sections(draft, raw)
    open_breakers(draft, raw)
    _add(draft, raw, _AT_BUSES)
    add_branches(draft, raw)
    _add(draft, raw, _POWER_ELECTRONICS)
    injections.keep_solved_svc_voltages(draft)
    draft.ignored += _unused(raw)
    case = draft.finish(raw.format)
    frequency_hz = raw.case["BASFRQ"] if 10 <= raw.case["BASFRQ"] <= 400 else 0.0
    return replace(case, network=replace(case.network, frequency_hz=frequency_hz))


def _add(draft: RawDraft, raw: Raw, adders: _Adders) -> None:
    for section, add in adders.items():
        for record in raw.sections[section]:
            add(draft, record)


def _unused(raw: Raw) -> list[str]:
    sections = raw.sections
    notes = [words for section, words in _UNUSED.items() if sections[section]]
    if any(area["PDES"] for area in sections["area"]):
        notes.append("Area interchange schedules: the slack alone balances the case.")
    if any(unit["STAT"] and (unit["RT"] or unit["XT"]) for unit in sections["generator"]):
        notes.append("Step-up transformers given in generator records, which PSS/E's power flow also ignores.")
    if any(device["J"] for device in sections["FACTS device"]):
        notes.append("Series FACTS devices that are out of service.")
    return [*notes, "Ratings after the second."]
