"""The dynamic data that a network can be studied with: added files, those in its upload, or published figures."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import lru_cache
from typing import Any

from engine.errors import InputError, name_some
from engine.grid.formats.archive import extension
from engine.grid.network import Network as Grid
from engine.transient import new_england
from engine.transient.devices.declaration import SOURCES
from engine.transient.dynamics import (
    MAX_SHOWN_PLACES,
    NEW_ENGLAND,
    NEW_ENGLAND_TITLE,
    Dynamics,
    as_given_pct,
    dynamic_files,
    only_dyr,
    only_seq,
    read_dynamics,
    sequence_file,
)
from engine.transient.dyr import MAX_BYTES, DynamicData
from engine.transient.fleet import assemble
from engine.transient.matching import match
from engine.transient.sequence_data import sequence_data
from engine.transient.substitutes import OMIT, guess_role, substitutes_for
from engine.voltage.transfer.bounds import TRANSIENT
from studies.core import files
from studies.dynamics.models import DynamicFile
from studies.models import Network, Study
from studies.networks.services import open_network

CASE = "case"
# The name and the stored name of each of a user's files.
Uploads = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Source:
    key: str
    """What a study's `dynamic_data` holds."""
    title: str
    origin: str
    network: Network
    network_file: str
    uploads: Uploads = ()
    member: str = ""
    """Which of the uploads' DYR files. Empty for them all."""
    added: DynamicFile | None = field(default=None, compare=False)

    def read(self) -> Dynamics:
        return _read(self)


@lru_cache(maxsize=4)
def _read(source: Source) -> Dynamics:
    """Data that have no sequence file of their own take the one that was uploaded with the case."""
    of_case = only_seq(uploaded_with_case(source.network))
    if source.key == NEW_ENGLAND:
        published = read_dynamics(open_network(source.network), NEW_ENGLAND)
        return replace(published, data=replace(published.data, sequence=sequence_file(of_case)))
    found = _stored_files(source.uploads, is_added=source.added is not None)
    contents = {name: content for name, content in only_dyr(found).items() if source.member in ("", name)}
    return Dynamics.of_files(contents | (only_seq(found) or of_case), source.key, source.title, source.origin)


@lru_cache(maxsize=8)
def _stored_files(uploads: Uploads, *, is_added: bool) -> dict[str, bytes]:
    contents = {name: files.read(file, lambda opened: opened.read()) for name, file in uploads}
    # One byte past the limit is enough for the reader to refuse a file.
    return {name: content[: MAX_BYTES + 1] for name, content in dynamic_files(contents, is_added=is_added).items()}


def added_source(added: DynamicFile) -> Source:
    uploads = ((added.upload["name"], added.upload["file"]),)
    origin = f"Added on {added.created_at:%Y-%m-%d}"
    return Source(str(added.pk), added.name, origin, added.network, added.network.file, uploads, added=added)


def _case_uploads(network: Network) -> Uploads:
    kept = (row for row in network.uploads if extension(row["name"]) in ("dyr", "seq", "zip"))
    return tuple((row["name"], row["file"]) for row in kept)


def uploaded_with_case(network: Network) -> dict[str, bytes]:
    """The DYR and sequence files in the network's own upload."""
    return _stored_files(_case_uploads(network), is_added=False)


def sources_of(network: Network) -> list[Source]:
    """The newest first, and the published figures last. The network must have been read."""
    grid = open_network(network)
    found = [added_source(added) for added in network.dynamic_files.order_by("-id")]
    if names := list(only_dyr(uploaded_with_case(network))):
        whole = Source(CASE, name_some(names), "Uploaded with the case", network, network.file, _case_uploads(network))
        found.append(whole)
        # Several files may be parts of one set, or alternatives.
        for number, name in enumerate(names[:20] if len(names) > 1 else [], 1):
            found.append(replace(whole, key=f"{CASE}-{number}", title=name, member=name))
    if new_england.is_new_england(grid):
        found.append(Source(NEW_ENGLAND, NEW_ENGLAND_TITLE, new_england.SOURCE, network, network.file))
    return found


def choose(network: Network, key: str, before: datetime | None = None) -> Source:
    """With no key, the newest that there was at that time. Published figures must be asked for, but for the example."""
    sources = sources_of(network)
    is_example = network.example or network.origin.get("example")
    for source in sources:
        is_later = source.added and before and source.added.created_at > before
        if source.key == key or not (key or is_later or (source.key == NEW_ENGLAND and not is_example)):
            return source
    offered = "; ".join(f"{source.title} (`{source.key}`)" for source in sources)
    missing = f"does not have the dynamic data that were chosen (`{key[:80]}`)"
    problem = missing if key else "has no dynamic data of its own"
    choice = f", or set `dynamic_data` to one of these: {offered}" if sources else ""
    raise InputError(f"“{network}” {problem}. Add a PSS/E DYR file on its page{choice}.")


def simulates(parameters: Mapping[str, Any]) -> bool:
    """Whether a study with these reads dynamic data. Transfer limits do so only for one of their causes."""
    return "dynamic_data" in parameters and TRANSIENT in parameters.get("causes", [TRANSIENT])


def audited_dynamics(network: Network, key: str) -> Dynamics:
    """Those that a model was trained with. Another network has data of its own."""
    return choose(network, key if key in [source.key for source in sources_of(network)] else "").read()


def study_dynamics(study: Study) -> Dynamics:
    return choose(study.required_network, study.parameters["dynamic_data"], study.created_at).read()


@lru_cache(maxsize=64)
def report(source: Source) -> dict[str, Any]:
    """What it holds for the network's running units, and what stands in the way of a study."""
    found: dict[str, Any] = {
        "models": {},
        "unknown": [],
        "warnings": [],
        "error": "",
        "as_given_pct": None,
        "sequence": "",
    }
    try:
        grid = open_network(source.network)
        data = source.read().data
        matched = match(grid, data)
        unknown = [_describe_unknown(model, places) for model, places in matched.unknown.items()]
        found |= {"models": matched.model_counts, "unknown": unknown, "warnings": matched.warnings}
        found |= {"as_given_pct": as_given_pct(grid, matched), "sequence": data.sequence.name if data.sequence else ""}
        # A controller's record may be unreadable, and still be replaced by a typical one or left out.
        sources = {
            model: next(iter(substitutes_for(model))) for model in matched.unknown if guess_role(model) in SOURCES
        }
        fleet = assemble(grid, data, dict.fromkeys(matched.unknown, OMIT) | sources)
        return found | {"warnings": (matched if unknown else fleet).warnings + _sequence_warnings(grid, data)}
    except InputError as error:
        return found | {"error": str(error)}


def _sequence_warnings(grid: Grid, data: DynamicData) -> list[str]:
    try:
        return sequence_data(grid, data.sequence).warnings
    except InputError as error:
        return [f"Single-phase faults cannot be studied. {error}"]


def _describe_unknown(model: str, places: list[str]) -> dict[str, Any]:
    return {
        "model": model,
        "role": guess_role(model),
        "count": len(places),
        "at": places[:MAX_SHOWN_PLACES],
        "substitutes": substitutes_for(model),
    }
